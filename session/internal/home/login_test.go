package home

import (
	"os"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"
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
	stop := w.start().Watch()
	w.Dir = w.at("state/other/home")
	stopOther := w.start().Watch()
	w.write(boxLogin, token2, 0)
	w.await(hostLogin, token2)
	w.await("state/other/home/a/auth", token2)
	w.must(stop())
	w.must(stopOther())
	w.want(hostLogin, token2)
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
					w.must(p.Watch()())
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
	w.must(p.Watch()())
	w.want(hostLogin, token1)
	if info, err := os.Stat(w.at(hostLogin)); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}

	w.vacate(hostLogin)
	w.must(w.start().Watch()())
	if _, err := os.Stat(w.at(hostLogin)); err == nil {
		t.Error("the box undid the host's logout")
	}
}

func TestUnsavedLoginIsReportedAndKept(t *testing.T) {
	w := loggedIn(t)
	p := w.start()
	w.write(boxLogin, token2, 0)
	w.must(os.Chmod(w.at("real/a"), 0o500))
	if p.Watch()() == nil {
		t.Error("no error")
	}
	w.must(os.Chmod(w.at("real/a"), 0o700))
	w.start()
	w.want(hostLogin, token2)
}
