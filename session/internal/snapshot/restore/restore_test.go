package restore

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A fixture is a project with a store, and the folder ../outside.
type fixture struct {
	t     *testing.T
	store *store.Store
	walk  record.Options
	root  int
}

func newFixture(t *testing.T) fixture {
	base := must(filepath.EvalSymlinks(t.TempDir()))
	p := &project.Project{Path: base}
	f := fixture{t: t, walk: record.Options{Project: p, State: base + "/state", Risky: func() project.Risky { return project.NewRisky(nil, nil) }}}
	f.sh(`mkdir project outside; echo outside >outside/file`)
	p.Path += "/project"
	f.store, f.root = store.New(f.walk.State, p, store.Options{}), must(p.Open())
	t.Cleanup(func() { unix.Close(f.root) })
	return f
}

func (f fixture) sh(script string) string {
	f.t.Helper()
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Stderr = f.walk.Project.Path, os.Stderr
	return strings.Join(strings.Fields(string(must(cmd.Output()))), " ")
}

// after runs a script, and records the project.
func (f fixture) after(script string) *tree.Node {
	f.sh(script)
	w := record.New(f.walk, record.ToStart)
	w.Store = must(f.store.NewWriter(f.t.Context()))
	defer w.Store.Close()
	now := must(w.Walk(f.t.Context(), f.root, nil))
	must(w.Store.Commit(f.t.Context(), store.Session{}, now)).Release()
	return now
}

func (f fixture) restore(old, now *tree.Node) (Outcome, error) {
	return Changes(f.t.Context(), f.store, f.root, 1, compare.Trees(f.walk.Project, f.walk.Risky, old, now, nil))
}

func TestEachKindReplacesEachOther(t *testing.T) {
	t.Parallel()
	kinds := []string{`:`, `echo 1 >x`, `echo 2 >x; chmod 500 x`, `mkdir x; echo 3 >x/file`, `ln -s ../outside x`, `mkfifo x`, `echo 4 >x; ln x y`}
	const picture = `find . ../outside -printf '%p %y %m %l\n' -type f -printf '%n\n' -exec cat {} \; | sort`
	f := newFixture(t)
	for _, first := range kinds {
		for _, second := range append(kinds, `ln ../outside/file x`) {
			old, want := f.after(`rm -rf x y; `+first), f.sh(picture)
			must(f.restore(old, f.after(`rm -rf x y; `+second)))
			if got := f.sh(picture); got != want {
				t.Errorf("from %q back to %q gave %q, want %q", second, first, got, want)
			}
		}
	}
}

func TestModeGoesBackInPlaceUnlessTheFileHasOtherNames(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := f.after(`echo 1 >own; cp ../outside/file shared; chmod 644 own shared`)
	now := f.after(`ln -f ../outside/file shared; chmod 600 own shared`)
	inode := f.sh(`stat -c %i own`)
	must(f.restore(old, now))
	if got, want := f.sh(`stat -c %i own; stat -c %a own shared ../outside/file`), inode+" 644 644 600"; got != want {
		t.Errorf("got %q, want %q", got, want)
	}
}

func TestWhatChangedSinceItWasStoredStays(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := f.after(`echo old | tee late mode other`)
	now := f.after(`echo new | tee late other added; chmod 600 mode`)
	f.sh(`echo unsaved | tee -a late added; ln mode ../outside/mode`)
	outcome, err := f.restore(old, now)
	if !errors.Is(err, project.ErrChanged) || outcome.Restored != 1 {
		t.Errorf("got %+v, %v", outcome, err)
	}
	if got := f.sh(`cat added late other; stat -c %a ../outside/mode`); got != "new unsaved new unsaved old 600" {
		t.Errorf("got %q", got)
	}
}

// What another project could see at some moment is also what a kill at that moment would leave it.
func TestSharedFileIsNeverCutShort(t *testing.T) {
	t.Parallel()
	f := newFixture(t)
	old := f.after(`seq 900000 >../outside/file; ln ../outside/file shared`)
	want, links := f.sh(`cksum <shared`), WatchOutside(f.root, old)
	defer links.Close()
	now := f.after(`printf edit | dd of=shared conv=notrunc status=none; echo more >>shared`)
	done, shortest := make(chan struct{}), make(chan int64)
	go func() {
		for size := old.Find("shared").Size; ; {
			select {
			case <-done:
				shortest <- size
				return
			default:
				size = min(size, must(os.Stat(f.walk.Project.Path+"/../outside/file")).Size())
			}
		}
	}()
	first := must(f.store.Records())[0]
	_, err := links.Separate(t.Context(), f.store, first, first.Start(), now)
	close(done)
	if size := <-shortest; err != nil || size < old.Find("shared").Size {
		t.Errorf("the file outside had only %d bytes; %v", size, err)
	}
	if got := f.sh(`cksum <../outside/file; tail -1 shared`); got != want+" more" {
		t.Errorf("got %q, want %q and the edit", got, want)
	}
}
