package snapshot

import (
	"fmt"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/record"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/state"
)

func TestDatabaseCostsWhatChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{KeepSessions: 2})
	versions := []string{noise("db", 8<<20)}
	f.write("db", versions[0])
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	before := state.DiskUse(f.Dir())
	f.sh("printf row | dd of=db bs=1 seek=3000000 conv=notrunc status=none; echo more >>db")
	versions = append(versions, f.read("db"))
	_, err = run.Finish(t.Context())
	f.ok(err)
	if added := state.DiskUse(f.Dir()) - before; added > 400_000 && len(f.files("objects/*.list")) > 0 { // a reflink counts whole
		t.Errorf("two small writes add %d bytes", added)
	}
	_, err = f.GC(t.Context())
	f.ok(err)
	equal(t, "versions are right", strings.Join(f.versions(f.latest(), "db"), "") == strings.Join(versions, ""), true)

	f.sh("rm db")
	for i := range 3 {
		f.session(func() { f.write("a", fmt.Sprint(i)) })
	}
	collected, err := f.GC(t.Context())
	f.ok(err)
	equal(t, "its chunks are freed", collected.Size < 1<<20, true)
}

func TestMemoryIsFlatInAFilesSize(t *testing.T) {
	f := newFixture(t, Options{})
	f.sh("truncate -s 101M data; echo end >>data")
	var before, after runtime.MemStats
	runtime.ReadMemStats(&before)
	f.session(func() { f.sh("rm data") })
	f.undo(0)
	runtime.ReadMemStats(&after)
	equal(t, "what is back", f.sh("wc -c <data; tail -c 4 data"), "105906180\nend")
	if allocated := after.TotalAlloc - before.TotalAlloc; allocated > 60<<20 {
		t.Errorf("%d MiB were allocated", allocated>>20)
	}
}

func TestProjectsShareContentWhileOneIsCollected(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	fill := func(f *fixture) {
		for i := range 40 {
			f.write(fmt.Sprint("node_modules/", i), noise(fmt.Sprint(i), 100_000))
		}
		f.write("data", noise("data", 4<<20))
	}
	other := func(name string) *fixture {
		g := &fixture{Store: New(f.state, f.base+"/"+name, Options{}), t: t}
		fill(g)
		return g
	}
	fill(f)
	f.session(func() {})
	second, third := other("second"), other("third")
	second.session(func() {})
	var one, both int
	_, err := fmt.Sscan(f.sh("du -sk "+f.Dir()+" | cut -f1; du -sk ../state | cut -f1"), &one, &both)
	f.ok(err)
	if both > one*11/10 {
		t.Errorf("one project takes %d KiB, and two take %d", one, both)
	}

	want := third.picture(third.project.Path)
	var wg sync.WaitGroup
	var removed [2]error
	wg.Go(func() { removed = [2]error{f.Remove(t.Context()), second.Remove(t.Context())} })
	third.session(func() { third.sh("rm -r *") })
	wg.Wait()
	equal(t, "removals", removed, [2]error{})
	third.undo(0)
	third.expect(third.project.Path, want)
}

func TestWriteThroughAMapping(t *testing.T) {
	for _, parent := range []string{"", "/dev/shm"} {
		f := newFixtureIn(t, parent, Options{})
		f.write("mapped", "0")
		file, err := os.OpenFile(f.in("mapped"), os.O_RDWR, 0)
		f.ok(err)
		memory, err := unix.Mmap(int(file.Fd()), 0, 1, unix.PROT_READ|unix.PROT_WRITE, unix.MAP_SHARED)
		f.ok(err)
		file.Close()
		memory[0] = '1'
		settle()
		f.session(func() {})
		memory[0] = '2' // unless the page was written out, this moves no time
		f.ok(unix.Munmap(memory))
		settle()
		f.session(func() { f.sh("rm mapped") })
		f.undo(0)
		equal(t, "content in "+parent, f.read("mapped"), "2")
	}
}

func TestWhatASessionInstalledIsReadOnce(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.session(func() { f.write("node_modules/a/index.js", "installed"); settle() })
	root, err := f.project.Open()
	f.ok(err)
	defer unix.Close(root)
	w := record.New(f.walk, record.ToStart)
	w.Store, err = f.NewWriter(t.Context())
	f.ok(err)
	defer w.Store.Close()
	now, err := w.Walk(t.Context(), root, w.Store.Cache())
	f.ok(err)
	equal(t, "bytes read", w.BytesRead.Load(), 0)
	equal(t, "recorded", now.Find("node_modules/a/index.js").HasContent(), true)
}

func TestChangesInACacheAreNamed(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write("target/CACHEDIR.TAG", cacheTag, "target/results.csv", "secret result", "target/debug/a", "1", "target/debug/b", "1")
	lost := func(script string) (paths []string) {
		for _, o := range f.session(func() { f.sh(script) }).Lost {
			equal(t, "reason", o.Reason, tree.Rebuildable)
			paths = append(paths, o.Path)
		}
		return paths
	}
	equal(t, "untouched", lost("cat target/results.csv"), nil)
	equal(t, "stored", f.stores("secret result"), false)
	equal(t, "named", lost("touch junk target/debug/new; echo 22 >target/debug/a; rm target/results.csv"),
		[]string{"target/results.csv", "target/debug/a", "target/debug/new"})
	f.undo(0)
	equal(t, "what is left", f.sh("ls"), "target")
	many := lost("cd target; seq 100 | xargs touch; rm debug/b")
	equal(t, "of many", []any{len(many), many[0], many[50]}, []any{51, "target/debug/b", "target"})
}
