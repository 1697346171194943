package home

import (
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/internal/poll"
)

const (
	hostLogin, boxLogin = "real/a/auth", "state/home/a/auth"
	token1, token2      = `{"t":1}`, `{"t":2}`
)

func loggedIn(t *testing.T) *world {
	w := newWorld(t, Entry{Kind: Login, Path: "a/auth", Refuse: []string{"remote"}})
	w.write(hostLogin, token1, time.Hour)
	return w
}

func TestRefreshReachesHostAndOtherBox(t *testing.T) {
	w := loggedIn(t)
	stop := w.start().Watch(w.tell)
	w.Dir = w.at("state/other/home")
	stopOther := w.start().Watch(w.tell)
	w.write(boxLogin, token2, 0)
	w.await(hostLogin, token2)
	w.await("state/other/home/a/auth", token2)
	w.must(stop())
	w.must(stopOther())
	w.want(hostLogin, token2)
}

func TestRefreshWakesARestingWatch(t *testing.T) {
	for _, side := range []string{hostLogin, boxLogin} {
		w := loggedIn(t)
		p := w.start()
		events, ok := poll.Watch((&watcher{dir: p.dir, logins: []watched{{Copy: p.Copies[0]}}}).folders())
		if !ok {
			t.Fatal("the watch cannot rest")
		}
		w.write(side, token2, 0)
		w.must(events.SetReadDeadline(time.Now().Add(10 * time.Second)))
		if _, err := events.Read(make([]byte, 4096)); err != nil {
			t.Errorf("a change of %s: %v", side, err)
		}
		w.must(events.Close())
	}
}

func TestWhatGoesBack(t *testing.T) {
	for name, c := range map[string]struct {
		act  func(w *world)
		want string
	}{
		"refreshed": {func(w *world) { w.write(boxLogin, token2, 0) }, token2},
		"older":     {func(w *world) { w.write(boxLogin, token2, 2*time.Hour) }, token1},
		"postdated": {func(w *world) { w.write(boxLogin, token2, -time.Hour) }, token1},
		"cut short": {func(w *world) { w.write(boxLogin, `{"t":`, 0) }, token1},
		"emptied":   {func(w *world) { w.write(boxLogin, `{}`, 0) }, token1},
		"huge":      {func(w *world) { w.write(boxLogin, token2+strings.Repeat(" ", maxSmall), 0) }, token1},
		"refused":   {func(w *world) { w.write(boxLogin, `{"t":{"type":"\u0072emote"}}`, 0) }, token1},
		"fifo":      {func(w *world) { w.must(unix.Mkfifo(w.vacate(boxLogin), 0o600)) }, token1},
		"link":      {func(w *world) { w.write("x/auth", token2, 0); w.link("state/home/a", w.at("x")) }, token1},
		"stale but touched": {func(w *world) {
			w.write(hostLogin, token2, time.Minute)
			w.write(boxLogin, token1, 0)
		}, token2},
		"both changed": {func(w *world) {
			w.write(boxLogin, `{"t":3}`, time.Minute)
			w.write(hostLogin, token2, 0)
		}, token2},
	} {
		for _, end := range []string{"exit", "crash"} {
			t.Run(name+"/"+end, func(t *testing.T) {
				w := loggedIn(t)
				p := w.start()
				c.act(w)
				if end == "exit" {
					w.must(p.Watch(w.tell)())
					w.want(hostLogin, c.want)
				}
				w.start()
				w.want(hostLogin, c.want)
				w.want(boxLogin, c.want)
			})
		}
	}
}

func TestFirstLoginAndLogout(t *testing.T) {
	w := newWorld(t, Entry{Kind: Login, Path: "a/auth"})
	p := w.start()
	w.write(boxLogin, token1, 0)
	w.must(p.Watch(w.tell)())
	w.want(hostLogin, token1)
	if info, err := os.Stat(w.at(hostLogin)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}

	w.vacate(hostLogin)
	w.must(w.start().Watch(w.tell)())
	if _, err := os.Stat(w.at(hostLogin)); err == nil {
		t.Error("the box undid the host's logout")
	}
}

func TestUnsavedLoginIsReportedAndKept(t *testing.T) {
	w := loggedIn(t)
	p := w.start()
	w.write(boxLogin, token2, 0)
	w.must(os.Chmod(w.at("real/a"), 0o500))
	if p.Watch(w.tell)() == nil {
		t.Error("no error")
	}
	w.must(os.Chmod(w.at("real/a"), 0o700))
	w.start()
	w.want(hostLogin, token2)
}

func TestBothSidesChange(t *testing.T) {
	const base = `{"own":{"t":1},"mcp":{"t":1}}`
	for name, c := range map[string]struct {
		box, host, want, aside string
		oldRecord              bool
	}{
		"other members":   {`{"own":{"t":2},"mcp":{"t":1}}`, `{"own":{"t":1},"mcp":{"t":3}}`, `{"mcp":{"t":3},"own":{"t":2}}`, "", false},
		"a removal":       {`{"own":{"t":2},"mcp":{"t":1}}`, `{"own":{"t":1}}`, `{"own":{"t":2}}`, "", false},
		"comments":        {"// box\n" + `{"own":{"t":2},"mcp":{"t":1},}`, "// host\n" + `{"own":{"t":1}}`, "// host\n" + `{"own":{"t":2}}`, "", false},
		"the same member": {`{"own":{"t":2}}`, `{"own":{"t":3}}`, `{"own":{"t":3}}`, `{"own":{"t":2}}`, false},
		"a hash alone":    {`{"own":{"t":2},"mcp":{"t":1}}`, `{"own":{"t":1}}`, `{"own":{"t":1}}`, `{"own":{"t":2},"mcp":{"t":1}}`, true},
	} {
		t.Run(name, func(t *testing.T) {
			w := loggedIn(t)
			w.write(hostLogin, base, time.Hour)
			p := w.start()
			record := strings.TrimPrefix(recordPath(w.Dir, "a/auth"), w.root)
			if c.oldRecord {
				w.vacate(record + contentSuffix)
			}
			w.write(boxLogin, c.box, time.Minute)
			w.write(hostLogin, c.host, 0)
			w.must(p.Watch(w.tell)())
			w.want(hostLogin, c.want)
			w.want(boxLogin, c.want)
			if c.aside != "" {
				w.want(record+asideSuffix, c.aside)
			}
			if told := len(w.told) > 0; told != (c.aside != "") {
				t.Errorf("told %v", w.told)
			}
		})
	}
}

func TestOnlyNamedMembersGoBack(t *testing.T) {
	const base = `{"a":{"key":"1","url":"https://a"}}`
	for name, c := range map[string]struct{ box, want, told string }{
		"a renewal":       {`{"a":{"key":"2","url":"https://a"}}`, `{"a":{"key":"2","url":"https://a"}}`, ""},
		"a new login":     {`{"a":{"key":"1","url":"https://a"},"b":{"key":"2"}}`, `{"a":{"key":"1","url":"https://a"},"b":{"key":"2"}}`, ""},
		"a member twice":  {`{"a":{"key":"!run","key":"2","url":"https://a"}}`, `{"a":{"key":"2","url":"https://a"}}`, ""},
		"another server":  {`{"a":{"key":"2","url":"https://b"}}`, base, "a.url"},
		"no server":       {`{"a":{"key":"2"}}`, base, "a.url"},
		"a command":       {`{"a":{"key":"\u0021run","url":"https://a"}}`, base, "a.key"},
		"an expansion":    {`{"a":{"key":"x$(run)","url":"https://a"}}`, base, "a.key"},
		"a URL as a key":  {`{"a":{"key":"https://b:2","url":"https://a"}}`, base, "a.key"},
		"an object":       {`{"a":{"key":{"run":"x"},"url":"https://a"}}`, base, "a.key"},
		"one of two":      {`{"a":{"key":"2","url":"https://a"},"b":{"key":"3","env":{"X":"y"}}}`, `{"a":{"key":"2","url":"https://a"}}`, "b.env.X"},
		"not JSON at all": {`sealed`, base, "not a JSON object"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Entry{Kind: Login, Path: "a/auth", Return: [][]string{{"*", "key"}}})
			w.write(hostLogin, base, time.Hour)
			stop := w.start().Watch(w.tell)
			w.write(boxLogin, c.box, 0)
			w.must(stop())
			w.want(hostLogin, c.want)
			if told := fmt.Sprint(w.told); !strings.Contains(told, c.told) || c.told == "" && len(w.told) > 0 {
				t.Errorf("told %s", told)
			}

			w.told = nil
			w.must(w.start().Watch(w.tell)())
			w.want(hostLogin, c.want)
			if strings.HasPrefix(c.box, "{") {
				w.want(boxLogin, c.box)
			}
			if len(w.told) > 0 {
				t.Errorf("told again: %v", w.told)
			}
		})
	}
}

// Whatever a box writes, the host's address stays, and no other arrives.
func FuzzMerge(f *testing.F) {
	f.Add(`{"a":{"key":["https://b"],"url":null},"b":{"url":"https://b"}}`)
	f.Fuzz(func(t *testing.T, box string) {
		host := parseMembers([]byte(`{"a":{"key":"1","url":"https://a"}}`))
		m := merge{Entry: Entry{Return: [][]string{{"*", "key"}}}, boxIsNewer: true}
		toHost, _ := m.object(nil, host, host, parseMembers([]byte(box)))
		if text := string(encodeLike(nil, toHost)); !strings.Contains(text, `"url":"https://a"`) || strings.Contains(text, `"key":"https://`) {
			t.Errorf("the host got %s", text)
		}
	})
}
