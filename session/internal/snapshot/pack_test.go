package snapshot

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
)

func (f *fixture) files(pattern string) []string {
	names, err := filepath.Glob(f.Dir() + "/" + pattern)
	f.ok(err)
	return names
}

func TestCheckpointCostsWhatChanged(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	for i := range 3000 {
		f.write(fmt.Sprint("flat/", i), fmt.Sprint(i))
	}
	settle()
	f.session(func() {})
	before := state.DiskUse(f.Dir())
	f.session(func() { f.write("flat/1500a", "new") })
	if added := state.DiskUse(f.Dir()) - before; added > 64_000 || before < 250_000 {
		t.Errorf("one file adds %d bytes to %d", added, before)
	}
}

// Readers take no lock, so packs are merged and rewritten under them.
func TestReadingWhilePacksAreRewritten(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{KeepSessions: 1})
	f.write("kept", "kept", "a", "0")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	defer run.pin.Release()
	other := New(f.state, f.project.Path, Options{})
	for i := range 30 {
		var wg sync.WaitGroup
		var readErr error
		wg.Go(func() { _, readErr = other.ReadTree(run.pin.Record) })
		f.session(func() { f.write("a", fmt.Sprint(i+1)) })
		wg.Wait()
		f.ok(readErr)
		equal(t, "versions", (&fixture{Store: other, t: t}).versions(run.pin.Record, "kept"), []string{"kept"})
	}
	equal(t, "small packs are merged", len(f.files("packs/*")) <= 12, true)
	equal(t, "before gc", f.stores("7"), true)
	_, err = f.GC(t.Context())
	f.ok(err)
	equal(t, "after gc", f.stores("7"), false)
	f.checkStore()
}

func TestEachDamagedByteIsFound(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	want := strings.Repeat("compressible ", 20)
	f.write("d/a", want)
	settle()
	f.session(func() {})
	r, name := f.latest(), f.files("packs/*")[0]
	pack, err := os.OpenFile(name, os.O_RDWR, 0)
	f.ok(err)
	defer pack.Close()
	sound, err := os.ReadFile(name)
	f.ok(err)
	for i, b := range sound {
		_, err := pack.WriteAt([]byte{b ^ 0x40}, int64(i))
		f.ok(err)
		f.Forget()
		var got []byte
		root, err := f.ReadTree(r)
		if err == nil {
			got, err = f.Stored(root).Read("d/a", root.Find("d/a"))
		}
		if !errors.Is(err, store.ErrDamaged) && string(got) != want {
			t.Fatalf("byte %d: got %q, %v", i, got, err)
		}
		_, err = pack.WriteAt([]byte{b}, int64(i))
		f.ok(err)
	}
}

func TestDamagedLargeFileIsMended(t *testing.T) {
	t.Parallel()
	for _, damage := range []string{"truncate -s 100", "truncate -s 0", "sed -i 1s/^/junk/", "rm"} {
		f := newFixture(t, Options{})
		want := strings.Repeat("text", 500_000)
		f.write("a", want)
		settle()
		f.session(func() {})
		f.sh(damage + " " + f.files("objects/*")[0])
		equal(t, "sound after "+damage, f.stores(want), false)
		f.session(func() { f.sh("rm a") })
		f.undo(0)
		equal(t, "mended", f.read("a") == want, true)
	}
}

func TestKillDuringTurns(t *testing.T) {
	killAtRandom(t, "turns", func(f *fixture, run func()) {
		f.fill("one")
		want := f.picture(f.project.Path)
		f.session(func() { f.sh("rm -r one") })
		hold, err := f.Pin(f.latest())
		f.ok(err)
		defer hold.Release()
		run()
		f.checkStore()
		f.undo(1)
		f.expect(f.project.Path, want)
	})
}

// takeTurns runs a session with enough turns that their packs are merged.
func takeTurns(ctx context.Context, s *Store) error {
	run, err := s.Begin(ctx, "killed")
	for i := 0; i < 14 && err == nil; i++ {
		if err = os.WriteFile(s.project.Path+"/turn", fmt.Append(nil, i), 0o644); err == nil {
			_, err = run.Checkpoint(ctx, "turn")
		}
	}
	if err == nil {
		_, err = run.Finish(ctx)
	}
	return err
}
