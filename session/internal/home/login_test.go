package home

import (
	"cmp"
	"encoding/base64"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/poll"
)

const (
	hostLogin, boxLogin = "real/a/auth", "state/home/a/auth"
	token1, token2      = `{"token":1}`, `{"token":2}`
)

func loggedIn(t *testing.T) *world {
	w := newWorld(t, Entry{Kind: Login, Path: "a/auth"})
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

func TestRefreshWakesTheWatch(t *testing.T) {
	for _, side := range []string{hostLogin, boxLogin} {
		w := loggedIn(t)
		p := w.start()
		logins, woken := &watcher{dir: p.dir, logins: []watched{{Copy: p.Copies[0]}}}, make(chan bool, 100)
		check := logins.changes.Add(poll.Never, nil, func(*poll.Check) time.Duration {
			woken <- true
			return poll.Never
		})
		if !logins.watchFiles(check) {
			t.Fatal("the files cannot be watched")
		}
		w.write(side, token2, 0)
		select {
		case <-woken:
		case <-time.After(10 * time.Second):
			t.Errorf("a change of %s went unnoticed", side)
		}
		logins.changes.Close()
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
		"cut short": {func(w *world) { w.write(boxLogin, `{"token":`, 0) }, token1},
		"emptied":   {func(w *world) { w.write(boxLogin, `{}`, 0) }, token1},
		"huge":      {func(w *world) { w.write(boxLogin, token2+strings.Repeat(" ", maxSmall), 0) }, token1},
		"an object": {func(w *world) { w.write(boxLogin, `{"token":{"type":"remote"}}`, 0) }, token1},
		"fifo":      {func(w *world) { w.must(unix.Mkfifo(w.vacate(boxLogin), 0o600)) }, token1},
		"link":      {func(w *world) { w.write("x/auth", token2, 0); w.link("state/home/a", w.at("x")) }, token1},
		"stale but touched": {func(w *world) {
			w.write(hostLogin, token2, time.Minute)
			w.write(boxLogin, token1, 0)
		}, token2},
		"both changed": {func(w *world) {
			w.write(boxLogin, `{"token":3}`, time.Minute)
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

func TestHostWithoutALoginGetsNone(t *testing.T) {
	w := newWorld(t, Entry{Kind: Login, Path: "a/auth"})
	stop := w.start().Watch(w.tell)
	w.write(boxLogin, token1, 0)
	w.must(stop())
	w.must(w.start().Watch(w.tell)())
	w.want(boxLogin, token1)
	if _, err := os.Stat(w.at(hostLogin)); err == nil || len(w.told) != 1 {
		t.Errorf("the host has the box's login, or the user was told %v", w.told)
	}
}

func TestEarlierLoginIsKept(t *testing.T) {
	w := loggedIn(t)
	for i := 2; i < 2*maxEarlier; i++ {
		p := w.start()
		w.write(boxLogin, fmt.Sprintf(`{"token":%d}`, i), 0)
		w.must(p.Watch(w.tell)())
	}
	w.want(hostLogin, fmt.Sprintf(`{"token":%d}`, 2*maxEarlier-1))
	kept, _ := filepath.Glob(recordPath(w.Dir, "a/auth") + earlierSuffix + "*")
	w.want(strings.TrimPrefix(kept[0], w.root), token1)
	if info, err := os.Stat(w.at(hostLogin)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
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
	const base = `{"own":{"token":1},"mcp":{"token":1}}`
	for name, c := range map[string]struct{ box, host, want string }{
		"other members":   {`{"own":{"token":2},"mcp":{"token":1}}`, `{"own":{"token":1},"mcp":{"token":3}}`, `{"mcp":{"token":3},"own":{"token":2}}`},
		"a removal":       {`{"own":{"token":2},"mcp":{"token":1}}`, `{"own":{"token":1}}`, `{"own":{"token":2}}`},
		"comments":        {"// box\n" + `{"own":{"token":2},"mcp":{"token":1},}`, "// host\n" + `{"own":{"token":1}}`, "// host\n" + `{"own":{"token":2}}`},
		"the same member": {`{"own":{"token":2}}`, `{"own":{"token":3}}`, `{"own":{"token":3}}`},
	} {
		t.Run(name, func(t *testing.T) {
			w := loggedIn(t)
			w.write(hostLogin, base, time.Hour)
			p := w.start()
			w.write(boxLogin, c.box, time.Minute)
			w.write(hostLogin, c.host, 0)
			w.must(p.Watch(w.tell)())
			w.want(hostLogin, c.want)
			w.want(boxLogin, c.want)
			if c.want == c.host {
				w.want(strings.TrimPrefix(recordPath(w.Dir, "a/auth"), w.root)+asideSuffix, c.box)
			}
		})
	}
}

func jwt(subject, id string) string {
	return "e30." + base64.RawURLEncoding.EncodeToString(fmt.Appendf(nil, `{"sub":%q,"jti":%q}`, subject, id)) + ".x"
}

func TestOnlyRenewalsGoBack(t *testing.T) {
	const (
		oauth = `{"a":{"access":"1","account":"me","expires":1},"b":{"key":"1"}}`
		codex = `{"OPENAI_API_KEY":%s,"last_refresh":%q,"tokens":{"id_token":%q}}`
		crush = `{"p":{"api_key":%q,"oauth":{"access_token":%q}}}`
	)
	renewed := strings.Replace(oauth, `"1"`, `"2"`, 1)
	mine := fmt.Sprintf(codex, "null", "1", jwt("me", "1"))
	for name, c := range map[string]struct{ host, box, want string }{ // an empty want is the host's file
		"a renewal":            {oauth, renewed, renewed},
		"a member twice":       {oauth, strings.Replace(renewed, `"access"`, `"access":"!run","access"`, 1), renewed},
		"beside a logout":      {oauth, `{"a":{"access":"2","account":"me","expires":1}}`, renewed},
		"beside a new note":    {oauth, strings.Replace(renewed, `"account"`, `"plan":"pro","account"`, 1), renewed},
		"a logout":             {oauth, `{"b":{"key":"1"}}`, ""},
		"of all":               {oauth, `{}`, ""},
		"an empty token":       {oauth, strings.Replace(oauth, `"1"`, `""`, 1), ""},
		"another account":      {oauth, strings.Replace(renewed, "me", "you", 1), ""},
		"another server":       {oauth, strings.Replace(renewed, `"account"`, `"url":"b.test","account"`, 1), ""},
		"another key":          {oauth, strings.Replace(oauth, `"key":"1"`, `"key":"2"`, 1), ""},
		"a token beside a key": {oauth, strings.Replace(oauth, `"key"`, `"access":"2","key"`, 1), ""},
		"one more login":       {oauth, strings.Replace(oauth, `"b"`, `"c":{"access":"3"},"b"`, 1), ""},
		"a later expiry alone": {oauth, strings.Replace(oauth, `:1}`, `:9}`, 1), ""},
		"a command":            {oauth, strings.Replace(oauth, `"1"`, `"\u0021run"`, 1), ""},
		"an expansion":         {oauth, strings.Replace(oauth, `"1"`, `"x$(run)"`, 1), ""},
		"a URL":                {oauth, strings.Replace(oauth, `"1"`, `"https://b:2"`, 1), ""},
		"not JSON at all":      {oauth, "sealed", ""},
		"the same owner":       {mine, fmt.Sprintf(codex, "null", "2", jwt("me", "2")), fmt.Sprintf(codex, "null", "2", jwt("me", "2"))},
		"another owner":        {mine, fmt.Sprintf(codex, "null", "2", jwt("you", "2")), ""},
		"no owner":             {mine, fmt.Sprintf(codex, "null", "2", "opaque"), ""},
		"an API key":           {mine, `{"OPENAI_API_KEY":"sk"}`, ""},
		"a repeated token":     {fmt.Sprintf(crush, "1", "1"), fmt.Sprintf(crush, "2", "2"), fmt.Sprintf(crush, "2", "2")},
		"a key beside it":      {fmt.Sprintf(crush, "1", "1"), fmt.Sprintf(crush, "sk", "2"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			w := loggedIn(t)
			w.write(hostLogin, c.host, time.Hour)
			stop := w.start().Watch(w.tell)
			w.write(boxLogin, c.box, 0)
			w.must(stop())
			w.want(hostLogin, cmp.Or(c.want, c.host))
			if wantTold := c.want == "" || strings.HasPrefix(name, "beside"); wantTold != strings.Contains(fmt.Sprint(w.told), "does not go back") {
				t.Errorf("told %v", w.told)
			}

			w.told = nil
			w.must(w.start().Watch(w.tell)())
			w.want(hostLogin, cmp.Or(c.want, c.host))
			if name != "one more login" {
				w.want(boxLogin, cmp.Or(c.want, c.host))
			}
			if len(w.told) > 0 {
				t.Errorf("told again: %v", w.told)
			}
		})
	}
}

func TestLoginOfAnAccountThatIsNotedElsewhere(t *testing.T) {
	for account, want := range map[string]string{"me": token2, "you": token1} {
		w := newWorld(t, Entry{Kind: Fresh, Path: "notes.json"}, Entry{Kind: Login, Path: "a/auth", Account: []string{"notes.json", "account", "id"}})
		w.write("real/notes.json", `{"account":{"id":"me"}}`, time.Hour)
		w.write(hostLogin, token1, time.Hour)
		w.start()
		w.write("state/home/notes.json", `{"account":{"id":"`+account+`"}}`, 0)
		w.write(boxLogin, token2, 0)
		w.start()
		w.start()
		w.want(hostLogin, want)
	}
}

// Whatever a box writes, the host's file keeps its members, its account and its key.
func FuzzRenew(f *testing.F) {
	f.Add(`{"a":{"access":["https://b"],"url":null},"b":{"url":"https://b"}}`)
	f.Fuzz(func(t *testing.T, box string) {
		const text = `{"a":{"access":"1","url":"https://a"},"key":"1"}`
		host := parseMembers([]byte(text))
		new(Entry).renew(nil, parseMembers([]byte(text)), host, parseMembers([]byte(box)))
		a, _ := host["a"].(members)
		if access, _ := a["access"].(string); host["key"] != "1" || a["url"] != "https://a" || access == "" || strings.Contains(access, "://") {
			t.Errorf("the host got %v", host)
		}
	})
}
