package home

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

func TestSeedAndFresh(t *testing.T) {
	w := newWorld(t, Entry{Kind: Seed, Path: "a/seed"}, Entry{Kind: Fresh, Path: "fresh"})
	w.write("real/a/seed", "host", time.Hour)
	w.write("real/fresh", "host", time.Hour)
	w.start()
	before := stampOf(w.at("state/home/fresh"))
	w.start()
	if stampOf(w.at("state/home/fresh")) != before {
		t.Error("an unchanged file was copied again")
	}
	if info, err := os.Stat(w.at("state/home/a/seed")); err != nil || info.Mode() != 0o600 {
		t.Errorf("got %v, %v", info, err)
	}

	w.write("state/home/a/seed", "mine", time.Minute)
	w.write("state/home/fresh", "mine", time.Minute)
	w.start()
	w.want("state/home/a/seed", "mine")
	w.want("state/home/fresh", "host")
	w.want("real/a/seed", "host")

	w.write("real/a/seed", "newer", 0)
	w.start()
	w.want("state/home/a/seed", "newer")

	w.write("state/home/a/seed", "postdated", -time.Hour)
	w.start()
	w.want("state/home/a/seed", "newer")
}

func TestFiftyStartsRepairJunk(t *testing.T) {
	for name, plant := range map[string]func(w *world, path string){
		"link to file":   func(w *world, path string) { w.link(path, w.at("victim/f")) },
		"link to folder": func(w *world, path string) { w.link(path, w.at("victim")) },
		"fifo":           func(w *world, path string) { w.must(unix.Mkfifo(w.vacate(path), 0)) },
		"huge file":      func(w *world, path string) { w.write(path, "", 0); w.must(os.Truncate(w.at(path), 1<<36)) },
		"closed folder":  func(w *world, path string) { w.must(os.Mkdir(w.vacate(path), 0)) },
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, Entry{Kind: Fresh, Path: "fresh"}, Entry{Kind: Seed, Path: "a/seed"}, Entry{Kind: Login, Path: "login"},
				Entry{Kind: Read, Path: "rc"}, Entry{Kind: Share, Path: "b/chats"})
			for _, path := range []string{"victim/f", "real/fresh", "real/a/seed", "real/login", "real/rc"} {
				w.write(path, "host", time.Hour)
			}
			for _, path := range []string{"fresh", "a", "login", "rc", "b", "src", "ln"} {
				plant(w, "state/home/"+path)
			}
			w.must(os.Chmod(w.Dir, 0))
			var starts sync.WaitGroup
			for range 50 {
				starts.Go(func() {
					p, err := w.Plan()
					if err == nil {
						err = p.Prepare(t.Context(), append(p.Mounts, mounts.Tmpfs("/home/u/src"), mounts.Bind(w.root, "/home/u/src/p"), mounts.Symlink("x", "/home/u/ln")))
					}
					if err != nil {
						t.Error(err)
					}
				})
			}
			starts.Wait()
			for _, path := range []string{"victim/f", "real/login", "state/home/fresh", "state/home/a/seed", "state/home/login"} {
				w.want(path, "host")
			}
			for path, want := range map[string]os.FileMode{"rc": 0, "b": os.ModeDir, "b/chats": os.ModeDir, "src": os.ModeDir, "ln": os.ModeSymlink} {
				if info, err := os.Lstat(w.at("state/home/" + path)); err != nil || info.Mode().Type() != want {
					t.Errorf("%s: %v, %v", path, info, err)
				}
			}
			for path, want := range map[string]int{"victim": 1, "state/home/src": 0, "real/b/chats": 0} {
				if got, err := os.ReadDir(w.at(path)); err != nil || len(got) != want {
					t.Errorf("%s holds %v, %v", path, got, err)
				}
			}
		})
	}
}

func TestAnswersLast(t *testing.T) {
	w := newWorld(t,
		Entry{Kind: Fresh, Path: "a.json", Keep: [][]string{{"p", "/x.y", "trust"}, {"p", "/x.y", "none"}, {"keys"}, {"theme"}, {"q", "none"}}},
		Entry{Kind: Seed, Path: "b.toml", Keep: [][]string{{"p", "/x"}, {"p", "/y"}}})
	w.write("real/a.json", `{"keys":["h"],"p":{"/x.y":{"trust":false}},"theme":"host"}`, 0)
	w.write("state/home/a.json", `{"keys":["b"],"p":{"/x.y":{"trust":true,"hook":1}},"theme":"box","hook":1,"q":{}}`, 0)
	w.write("real/b.toml", "[p.\"/y\"]\nt = 0", 0)
	w.write("state/home/b.toml", "[p.\"/x\"]\nt = 1\n[p.\"/y\"]\nt = 2\n[hook]\n", time.Hour)
	for range 2 {
		w.start()
		w.want("state/home/a.json", `{"keys":["b","h"],"p":{"/x.y":{"trust":true}},"theme":"host"}`)
		w.want("state/home/b.toml", "[p.\"/y\"]\nt = 0\n[p.\"/x\"]\nt = 1")
	}
}

func FuzzAnswers(f *testing.F) {
	f.Add([]byte(`{"a":{"b":["x"]}}`), []byte(`{"a":{"b":["y"]},"c":true}`))
	f.Add([]byte("x = 1"), []byte("[a.\"b\"]\nc = 1"))
	f.Fuzz(func(t *testing.T, host, box []byte) {
		paths := [][]string{{"a", "b"}, {"c"}}
		if got := keepAnswers(host, box, paths); json.Valid(host) && !json.Valid(got) {
			t.Fatalf("broke the JSON: %q", got)
		}
		if got := keepTables(host, box, paths); string(got[:len(host)]) != string(host) {
			t.Fatalf("changed the host's part: %q", got)
		}
	})
}

func BenchmarkEverydayStart(b *testing.B) {
	w := newWorld(b, Entry{Kind: Fresh, Path: ".gitconfig"}, Entry{Kind: Seed, Path: "a/seed"}, Entry{Kind: Share, Path: "a/chats"}, Entry{Kind: Read, Path: "missing"})
	w.write("real/.gitconfig", "[user]\nname = x", time.Hour)
	w.write("real/a/seed", "{}", time.Hour)
	for b.Loop() {
		w.start()
	}
}

func TestPrepareStopsWaitingWhenCancelled(t *testing.T) {
	w := newWorld(t, Entry{Kind: Fresh, Path: "rc"})
	w.write("real/rc", "x", 0)
	w.link("state/home/rc", "elsewhere") // its repair needs the lock
	holder, err := safefs.Open(safefs.Cwd, w.at("state"), safefs.ForListing)
	w.must(errors.Join(err, safefs.Lock(t.Context(), holder)))
	p, err := w.Plan()
	w.must(err)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	if err := p.Prepare(ctx, p.Mounts); !errors.Is(err, context.Canceled) {
		t.Errorf("got %v", err)
	}
	safefs.Release(holder)
	w.start()
	w.want("state/home/rc", "x")
}

func TestSeedThatBothSidesChanged(t *testing.T) {
	w := newWorld(t, Entry{Kind: Seed, Path: "auth"}, Entry{Kind: Seed, Path: "unused"}, Entry{Kind: Seed, Path: "hooks", HostWins: true})
	names := []string{"auth", "hooks"}
	for _, name := range append(names, "unused") {
		w.write("real/"+name, "first", time.Hour)
	}
	w.start()
	for _, name := range names {
		w.write("real/"+name, "host", 2*time.Minute)
		w.write("state/home/"+name, "renewed", time.Minute)
	}
	w.start()
	w.want("state/home/auth", "renewed")
	w.want("state/home/hooks", "host")

	w.write("state/home/hooks", "changed", 0)
	for _, name := range append(names, "unused") {
		w.vacate("real/" + name)
	}
	w.start()
	w.want("state/home/auth", "renewed")
	for _, name := range []string{"hooks", "unused"} {
		if _, err := os.Lstat(w.at("state/home/" + name)); err == nil {
			t.Errorf("%s outlived the host's", name)
		}
	}
}

func largeState(t testing.TB) (w *world, write func(token string)) {
	rules := settings.Rules{State: true, ByFolder: [][]string{{"projects"}}, Project: []string{"/mine"}}
	w = newWorld(t, Entry{Kind: Fresh, Path: "state.json", Rules: &rules})
	history := strings.Repeat(`{"display": "a prompt of long ago, with some more words in it", "pastedContents": {}},`, 35_000)
	return w, func(token string) {
		w.write("real/state.json", `{"env":{"TOKEN":"`+token+`"},"projects":{"/mine":{"a":1},"/other":{"history":[`+history+`{}]}}}`, time.Hour)
	}
}

func TestExcerptFollowsTheFileTheAnswersAndTheProject(t *testing.T) {
	w, write := largeState(t)
	want := func(env, projects string, reads bool) {
		t.Helper()
		if p := w.start(); len(p.excerpts) > 0 != reads {
			t.Errorf("the large file was read: %v", !reads)
		}
		w.want("state/home/state.json", `{"env":{`+env+`},"projects":{`+projects+`}}`)
	}
	write("one")
	want("", `"/mine":{"a":1}`, true)
	want("", `"/mine":{"a":1}`, false)
	w.Allowed = func(Secret) bool { return true }
	want(`"TOKEN":"one"`, `"/mine":{"a":1}`, false)
	write("two")
	want(`"TOKEN":"two"`, `"/mine":{"a":1}`, true)
	w.Entries[0].Rules.Project = []string{"/third"}
	want(`"TOKEN":"two"`, "", true)
}

func BenchmarkLargeState(b *testing.B) {
	w, write := largeState(b)
	write("one")
	for b.Loop() {
		w.start()
	}
}
