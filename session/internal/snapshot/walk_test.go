package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func TestStatCache(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("a", "1")
	settle()
	f.session(func() {})
	last := f.latest()
	old, err := f.ReadTree(last)
	f.ok(err)
	root, err := f.project.Open()
	f.ok(err)
	defer unix.Close(root)
	bytesRead := func() int64 {
		w := record.New(f.walk, record.ToCompare)
		_, err := w.Walk(t.Context(), root, old)
		f.ok(err)
		return w.BytesRead.Load()
	}
	equal(t, "read of an unchanged project", bytesRead(), 0)
	f.sh("touch a")
	equal(t, "read after a touch", bytesRead(), 1)
	equal(t, "a touch is no change", f.diff(0).Empty(), true)
	equal(t, "same size and time", f.session(func() { f.sh("cp -p a ../t; printf 2 >a; touch -r ../t a") }).Counts, store.Counts{Changed: 1})
}

func TestSwapsDuringTheWalk(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("dir/secret", "inside", "file", "inside")
	f.sh("ln -s ../outside dirlink; ln -s ../outside/secret filelink; mkfifo pipe; mkdir other")
	ctx, stop := context.WithCancel(t.Context())
	var wg sync.WaitGroup
	defer wg.Wait()
	defer stop()
	wg.Go(func() {
		for ctx.Err() == nil {
			for _, pair := range [][2]string{{"dir", "dirlink"}, {"file", "filelink"}, {"file", "pipe"}, {"other", "pipe"}} {
				_ = unix.Renameat2(unix.AT_FDCWD, f.in(pair[0]), unix.AT_FDCWD, f.in(pair[1]), unix.RENAME_EXCHANGE)
			}
		}
	})
	stored := func() string { return f.sh("cat ../state/snapshots/*/packs/*") }
	for range 50 {
		f.session(func() {})
		d := f.diff(0)
		for _, ch := range d.Changes {
			hunks, _ := d.Hunks(&ch)
			equal(t, "diff shows the outside file", strings.Contains(hunks, "+outside\n"), false)
		}
	}
	equal(t, "inside stored", strings.Contains(stored(), "inside"), true)
	equal(t, "outside stored", strings.Contains(stored(), "outside\n") || f.stores("outside\n"), false)
}

func TestDeepNesting(t *testing.T) {
	f := newFixture(t, Options{})
	root, err := os.OpenRoot(f.project.Path)
	f.ok(err)
	defer root.Close()
	step := strings.Repeat("d", 50) + "/"
	file := strings.Repeat(step, 200) + "file" // longer than PATH_MAX
	f.ok(root.MkdirAll(strings.Repeat(step, tree.MaxDepth+5), 0o755))
	f.ok(root.WriteFile(file, []byte("1\n"), 0o644))
	f.session(func() { f.ok(root.WriteFile(file, []byte("2\n"), 0o644)) })
	d := f.diff(0)
	equal(t, "reason", d.LeftOut[0].Reason, tree.TooDeep)
	f.ok(d.CountLines(t.Context()))
	equal(t, "insertions", d.Changes[0].Insertions, 1)
	f.undo(0)
	data, err := root.ReadFile(file)
	f.ok(err)
	equal(t, "content", string(data), "1\n")
}

func TestStateAndSocketsAreLeftOut(t *testing.T) {
	f := newFixture(t, Options{})
	f.Store = New(f.in("state"), f.project.Path, Options{})
	f.ok(unix.Mknod(f.in("socket"), unix.S_IFSOCK|0o600, 0))
	equal(t, "empty", f.session(func() {}).Empty(), true)
	equal(t, "left out", f.diff(0).LeftOut, []tree.Omission{{Path: "socket", Reason: tree.Special}, {Path: "state", Reason: tree.StateFolder}})
}

func TestProgressAndCancellation(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	var calls []record.Progress
	f := newFixture(t, Options{Progress: func(p record.Progress) { calls = append(calls, p); cancel() }})
	f.sh("seq 500 | xargs truncate -s 90M")
	_, err := f.Begin(ctx, "test")
	equal(t, "cancelled", errors.Is(err, context.Canceled), true)
	equal(t, "first call", calls[0].Files == 500 && calls[0].Bytes > 0 && !calls[0].Done, true)
	equal(t, "last call", calls[len(calls)-1].Done, true)
	equal(t, "sessions", f.ids(), nil)
}

func TestManyFiles(t *testing.T) {
	f := newFixture(t, Options{})
	for i := range 2000 + 100 {
		f.write(fmt.Sprintf("%d/%d", i%7, i), fmt.Sprint(i))
	}
	f.write("holes", "x"+strings.Repeat("\x00", 3*tree.ChunkSize))
	before := f.picture(f.project.Path)
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	f.Forget() // as after a second
	f.sh("rm -r 3 holes")
	summary, err := run.Finish(t.Context())
	f.ok(err)
	equal(t, "counts", summary.Counts, store.Counts{Deleted: 301})
	f.undo(0)
	f.expect(f.project.Path, before)
}

func TestUnwritableStoreLeavesNothingOut(t *testing.T) {
	if ranUnprivileged(t) {
		return
	}
	f := newFixture(t, Options{})
	f.session(func() {})
	f.write("a", "1")
	f.ok(os.Chmod(f.Dir(), 0o500))
	_, err := f.Begin(t.Context(), "test")
	wantError(t, err, `"a": cannot store it`, "permission denied", "--no-snapshot")
}

// A walk takes the names in a folder from the old tree while the folder's ctime stays.
func TestNewNamesAreFoundInAFolderThatLooksTheSame(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write("d/a", "1", "other/b", "2")
	for _, step := range []struct {
		script string
		want   store.Counts
	}{
		{"touch d/new", store.Counts{Added: 1}},
		{"mv d/new d/renamed", store.Counts{Added: 1, Deleted: 1}},
		{"ln other/b d/linked", store.Counts{Added: 1}},
		{"mv d ../old; cp -a ../old d; touch d/more", store.Counts{Added: 1}},
		{"touch d/brief; rm d/brief", store.Counts{}},
	} {
		settle()
		got := f.session(func() { f.sh("touch -r d ../time; " + step.script + "; touch -r ../time d"); settle() })
		equal(t, step.script, got.Counts, step.want)
	}
	end, _ := f.latest().Final()
	start, err := f.ReadTree(f.latest())
	f.ok(err)
	after, err := f.ReadCheckpoint(f.latest(), end)
	f.ok(err)
	equal(t, "a name that came and went is stored", after.Find("d").Meta, start.Find("d").Meta)
}
