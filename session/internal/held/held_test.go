package held

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"
)

func FuzzRecord(f *testing.F) {
	f.Add(string((&record{entries: entries{".mcp.json": {mode: 0o100644, data: "00"}}, tips: []string{"a"}}).encode()))
	f.Fuzz(func(t *testing.T, text string) {
		first, err := decode(text)
		if err != nil {
			return
		}
		if second, err := decode(string(first.encode())); err != nil || !first.equal(second) {
			t.Fatalf("%q does not survive being written: %v", text, err)
		}
	})
}

func TestMarkersTellRunningFromKilledAndAreReused(t *testing.T) {
	p := Project{State: t.TempDir(), Path: t.TempDir()}
	begin := func() *Session {
		s, err := new(p).Begin(t.Context(), Options{Getenv: func(string) string { return "" }})
		if err != nil {
			t.Fatal(err)
		}
		return s
	}
	end := func(s *Session) {
		r, err := s.Review(t.Context())
		if err != nil || r.End() != nil {
			t.Fatal(r, err)
		}
		r.Close()
	}
	files := func() []string {
		all, _ := filepath.Glob(p.file("session-*"))
		return all
	}
	want := func(running, killed, inAll int) {
		t.Helper()
		if got := p.readMarkers(); got.running != running || len(got.killed) != killed || len(files()) != inAll {
			t.Fatalf("got %+v of %q", got, files())
		}
	}
	first, second := begin(), begin()
	want(2, 0, 2)
	first.Abandon()
	want(1, 1, 2)
	end(second)
	want(0, 1, 2)
	end(p.Killed())
	want(0, 0, 2)

	// A copy of the state folder has other times, and a tool that tidies up may remove a free marker.
	for _, when := range []time.Time{time.Now(), time.Unix(0, 0)} {
		first, second = begin(), begin()
		end(first)
		if err := errors.Join(setAlive(first.marker, when), setAlive(second.marker, when)); err != nil {
			t.Fatal(err)
		}
		want(1, 0, 2)
		if err := os.Remove(first.marker); err != nil {
			t.Fatal(err)
		}
		want(1, 0, 1)
		end(second)
	}
}

func FuzzFindInTree(f *testing.F) {
	f.Add("100644 a\x0001234567890123456789", "a")
	f.Fuzz(func(t *testing.T, tree, name string) {
		if mode, id := findInTree(tree, name, 20); mode != "" && len(id) != 40 {
			t.Fatalf("the ID is %q", id)
		}
	})
}

// BenchmarkSession is what a session that changes nothing pays, at its start and its end together.
func BenchmarkSession(b *testing.B) {
	p := &Project{State: b.TempDir(), Path: b.TempDir()}
	script := `git init -q; mkdir -p .claude/commands .vscode .husky/_; touch .mcp.json .vscode/tasks.json .claude/commands/{1..10}.md .husky/_/{1..15}
		mkdir -p d{1..15}/e{1..10}/f{1..10}; touch {1..20}.c d{1..15}/{1..20}.c; git -c user.name=T -c user.email=t@example.com commit -qm x --allow-empty`
	setup := exec.CommandContext(b.Context(), "bash", "-ec", script)
	setup.Dir, setup.Env = p.Path, []string{"PATH=" + os.Getenv("PATH")}
	if out, err := setup.CombinedOutput(); err != nil {
		b.Fatal(err, string(out))
	}
	time.Sleep(2 * fineTick)
	for _, deep := range []bool{false, true} {
		b.Run(fmt.Sprint("deep=", deep), func(b *testing.B) {
			for b.Loop() {
				s, err := p.Begin(b.Context(), Options{Deep: deep, Getenv: func(string) string { return filepath.Join(p.State, "none") }})
				if err != nil {
					b.Fatal(err)
				}
				r, err := s.Review(b.Context())
				if err != nil || len(r.Changes) > 0 || r.End() != nil {
					b.Fatal(r, err)
				}
				r.Close()
			}
		})
	}
}

func FuzzUpdatesOf(f *testing.F) {
	f.Add("0 " + strings.Repeat("a", 40) + " T <t> 5 +0000\tfetch: fast-forward\n")
	f.Fuzz(func(t *testing.T, log string) {
		for _, u := range updatesOf("", log, 5) {
			if u.second < 5 || len(u.to) < 40 {
				t.Errorf("got %v", u)
			}
		}
	})
}
