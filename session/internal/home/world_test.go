package home

import (
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/mounts"
)

// world is a real home, a project and a sandbox home, side by side.
type world struct {
	testing.TB
	root string
	told []error // by watches
	Config
}

func newWorld(t testing.TB, entries ...Entry) *world {
	// Root passes every permission check, which would hide the repairs.
	if os.Geteuid() == 0 {
		seteuid(t, 65534)
		t.Cleanup(func() { seteuid(t, 0) })
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	w := &world{TB: t, root: root}
	w.must(err)
	w.Config = Config{
		Real: w.at("real"), Dir: w.at("state/home"), Target: "/home/u", Entries: entries,
		Writable: []string{w.at("project")}, Private: []string{w.at("state")},
	}
	return w
}

func seteuid(t testing.TB, uid int) {
	if err := syscall.Seteuid(uid); err != nil {
		t.Fatal(err)
	}
}

func (w *world) at(path string) string { return filepath.Join(w.root, path) }

func (w *world) must(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

// vacate returns a free path whose folder exists.
func (w *world) vacate(path string) string {
	w.must(os.MkdirAll(filepath.Dir(w.at(path)), 0o700))
	w.must(os.RemoveAll(w.at(path)))
	return w.at(path)
}

func (w *world) write(path, content string, age time.Duration) {
	w.must(os.WriteFile(w.vacate(path), []byte(content), 0o644))
	w.must(os.Chtimes(w.at(path), time.Time{}, time.Now().Add(-age)))
}

func (w *world) link(path, target string) { w.must(os.Symlink(target, w.vacate(path))) }

func (w *world) want(path, content string) {
	w.Helper()
	if got, err := os.ReadFile(w.at(path)); err != nil || string(got) != content {
		w.Errorf("%s holds %.200q, %v; want %q", path, got, err, content)
	}
}

func (w *world) await(path, content string) {
	w.Helper()
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline); time.Sleep(10 * time.Millisecond) {
		if got, _ := os.ReadFile(w.at(path)); string(got) == content {
			return
		}
	}
	w.want(path, content)
}

func (w *world) start(more ...mounts.Mount) *Plan {
	w.Helper()
	p, err := w.Plan()
	w.must(err)
	w.must(p.Prepare(w.Context(), append(p.Mounts, more...)))
	return p
}

// wantMounts checks the source of each mount but the home, by target.
func (w *world) wantMounts(p *Plan, want map[string]string) {
	w.Helper()
	for _, m := range p.Mounts[1:] {
		if m.Source != w.at(want[m.Target]) || !m.NoFollow {
			w.Errorf("unexpected mount %+v", m)
		}
	}
	if len(p.Mounts)-1 != len(want) {
		w.Errorf("got mounts %+v, skipped %+v; want %v", p.Mounts[1:], p.Skipped, want)
	}
}

func (w *world) tell(notices ...error) { w.told = append(w.told, notices...) }
