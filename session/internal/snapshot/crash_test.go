package snapshot

import (
	"bufio"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func TestMain(m *testing.M) {
	unix.Umask(0o022)
	job := os.Getenv("SNAPSHOT_TEST_JOB")
	if job == "" {
		os.Exit(m.Run())
	}
	fmt.Println("ready")
	if err := doJob(job, New(os.Args[1], os.Args[2], Options{KeepSessions: 1})); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	syscall.Exit(0) // os.Exit waits a second under the race detector
}

func doJob(job string, s *Store) (err error) {
	ctx := context.Background()
	switch job {
	case "snapshot":
		_, err = s.Begin(ctx, "killed")
	case "turns":
		err = takeTurns(ctx, s)
	case "gc":
		_, err = s.GC(ctx)
	case "undo":
		var plan *Plan
		if plan, err = s.PlanUndo(ctx, Query{}); err == nil {
			_, err = plan.Apply(ctx)
		}
	}
	return err
}

// killAtRandom calls round several times. The first run of the job is whole, and is timed to aim the others' kills.
func killAtRandom(t *testing.T, job string, round func(f *fixture, run func())) {
	rng := rand.New(rand.NewPCG(1, 2))
	whole, killed := time.Duration(0), 0
	for i := 0; killed < 8; i++ {
		if i == 100 {
			t.Fatalf("only %d kills came in time", killed)
		}
		f := newFixture(t, Options{})
		round(f, func() {
			cmd := exec.Command("/proc/self/exe", f.state, f.project.Path)
			cmd.Env, cmd.Stderr = []string{"SNAPSHOT_TEST_JOB=" + job}, os.Stderr
			out, err := cmd.StdoutPipe()
			f.ok(err)
			f.ok(cmd.Start())
			_, err = bufio.NewReader(out).ReadString('\n')
			f.ok(err)
			start := time.Now()
			if whole > 0 {
				defer time.AfterFunc(time.Duration(rng.Int64N(int64(whole))), func() { _ = cmd.Process.Kill() }).Stop()
			}
			if err := cmd.Wait(); cmd.ProcessState.ExitCode() == -1 {
				killed++
			} else {
				f.ok(err)
				whole = time.Since(start)
			}
		})
	}
}

func (f *fixture) fill(version string) {
	for i := range 40 {
		f.write(fmt.Sprintf("d%d/f%d", i%5, i), fmt.Sprint(version, i))
	}
	f.write(version+"/only", noise(version, 150_000))
}

// noise is content that cannot be compressed.
func noise(seed string, size int) string {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8(sha256.Sum256([]byte(seed))).Read(data) // it cannot fail
	return string(data)
}

// stores reports whether the store has some content.
func (f *fixture) stores(content string) bool {
	return f.Verify(f.t.Context(), sha256.Sum256([]byte(content))) == nil
}

// checkStore verifies all that each session needs.
func (f *fixture) checkStore() {
	f.t.Helper()
	records, err := f.Records()
	f.ok(err)
	for _, r := range records {
		for _, c := range r.Checkpoints() {
			root, err := f.ReadCheckpoint(r, c)
			f.ok(err)
			for _, n := range root.Where((*tree.Node).HasContent) {
				f.ok(f.Verify(f.t.Context(), n.Sum))
			}
		}
	}
}

func TestKillDuringSnapshot(t *testing.T) {
	killAtRandom(t, "snapshot", func(f *fixture, run func()) {
		f.fill("one")
		want := f.picture(f.project.Path)
		run()
		f.checkStore()
		f.session(func() { f.sh("rm -r *") })
		f.undo(0)
		f.expect(f.project.Path, want)
	})
}

func TestKillDuringUndo(t *testing.T) {
	killAtRandom(t, "undo", func(f *fixture, run func()) {
		f.fill("one")
		before := f.picture(f.project.Path)
		f.session(func() { f.sh("rm -r one"); f.fill("two") })
		after := f.picture(f.project.Path)
		run()
		f.checkStore()
		if last := f.latest(); last.ID == 1 || last.Ended.IsZero() {
			f.undo(0)
		}
		f.expect(f.project.Path, before)
		f.undo(2)
		f.expect(f.project.Path, after)
	})
}

func TestKillDuringGC(t *testing.T) {
	killAtRandom(t, "gc", func(f *fixture, run func()) {
		f.fill("one")
		f.session(func() { f.fill("two") })
		want := f.picture(f.project.Path)
		f.session(func() { f.fill("three") })
		run()
		f.checkStore()
		f.ok(doJob("gc", New(f.state, f.project.Path, Options{KeepSessions: 1})))
		equal(t, "dropped and kept content", []bool{f.stores("one7"), f.stores("two7")}, []bool{false, true})
		f.undo(0)
		f.expect(f.project.Path, want)
	})
}

func TestFullDisk(t *testing.T) {
	if rerun(t, &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Geteuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getegid(), Size: 1}},
	}) {
		return
	}
	f := newFixture(t, Options{})
	for _, dir := range []string{f.state, f.project.Path} {
		f.ok(os.MkdirAll(dir, 0o700))
		if err := unix.Mount("tmpfs", dir, "tmpfs", 0, "size=2m"); err != nil {
			unavailable(t, err)
		}
		t.Cleanup(func() { f.ok(unix.Unmount(dir, unix.MNT_DETACH)) })
	}
	fillUp := func(path string, spare int64) {
		wantError(t, os.WriteFile(path, make([]byte, 3<<20), 0o600), "no space")
		info, err := os.Stat(path)
		f.ok(err)
		f.ok(os.Truncate(path, info.Size()-spare))
	}
	f.fill("one")
	before := f.picture(f.project.Path)
	for _, spare := range []int64{0, 4096, 100_000} {
		fillUp(f.state+"/filler", spare)
		_, err := f.Begin(t.Context(), "test")
		wantError(t, err, "no space left", "\nhint: make room with nsbox gc", "--no-snapshot")
		equal(t, "sessions", f.ids(), nil)
	}
	f.ok(os.Remove(f.state + "/filler"))

	// Turns stop while a quarter of the disk is free.
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	for i := 0; err == nil; i++ {
		f.write("flood", noise(fmt.Sprint(i), 300_000))
		_, err = run.Checkpoint(t.Context(), "flood")
	}
	wantError(t, err, "keeps the disk from filling up")
	_, err = run.Finish(t.Context())
	f.ok(err)
	wantError(t, run.Notes[0], "its end is not")
	f.ok(os.WriteFile(f.state+"/filler", make([]byte, 450_000), 0o600))
	f.sh("rm -r flood ../state/*")

	f.session(func() { f.sh("rm -r one"); f.fill("two"); fillUp(f.state+"/filler", 0) })
	after := f.picture(f.project.Path)
	_, err = f.tryUndo(0)
	wantError(t, err, "nothing was undone", "no space left", "\nhint: ")
	f.expect(f.project.Path, after)
	_, err = f.GC(t.Context())
	f.ok(err)
	f.ok(os.Remove(f.state + "/filler"))

	f.sh("rm -r two; mkdir node_modules")
	fillUp(f.in("node_modules/filler"), 0)
	_, err = f.tryUndo(0)
	wantError(t, err, "one/only", "no space left", "run the same undo again")
	f.sh("rm -r node_modules")
	f.undo(0)
	f.expect(f.project.Path, before)
}

func TestDamagedObject(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("a", "old a", "b", "old b", "c", "old c")
	settle()
	f.session(func() { f.write("a", "new a", "b", "new b") })
	f.sh("sed -i 's/old [ac]/bit-r/g' ../state/snapshots/*/packs/*")

	d := f.diff(0)
	_, err := d.Hunks(&d.Changes[0])
	rest, _ := d.Hunks(&d.Changes[1])
	equal(t, "diff fails, and shows the rest", errors.Is(err, store.ErrDamaged) && strings.Contains(rest, "+new b"), true)
	_, err = f.tryUndo(0)
	wantError(t, err, `"a"`, "damaged", "\nhint: ")
	equal(t, "content", f.read("a")+f.read("b"), "new aold b")

	f.session(func() { f.sh("rm c") }) // the stat cache would have vouched for c
	f.undo(0)
	equal(t, "mended", f.read("c"), "old c")
}

func TestDamagedManifest(t *testing.T) {
	f := newFixture(t, Options{})
	f.write("a", "1")
	f.session(func() {})
	f.sh("cd " + f.Dir() + "; truncate -s 5 packs/*")
	_, err := f.tryUndo(0)
	wantError(t, err, "session 1", "damaged", "--session")
	collected, err := f.GC(t.Context())
	f.ok(err)
	equal(t, "damaged", collected.Damaged, []int{1})
	f.session(func() { f.sh("rm a") })
	f.undo(0)
	equal(t, "content", f.read("a"), "1")
}

func TestSessionsAtOnce(t *testing.T) {
	f := newFixture(t, Options{KeepSessions: 1, KeepSize: 1})
	f.fill("one")
	before := f.picture(f.project.Path)
	runs, errs := make([]*Run, 8), make([]error, 16)
	var wg sync.WaitGroup
	for i := range runs {
		wg.Go(func() { runs[i], errs[i] = f.Begin(t.Context(), "test") })
		wg.Go(func() { _, errs[8+i] = f.GC(t.Context()) })
	}
	wg.Wait()
	f.ok(errors.Join(errs...))
	equal(t, "sessions", f.ids(), []int{8, 7, 6, 5, 4, 3, 2, 1})
	f.fill("two")
	f.session(func() { f.fill("three") })
	sessions, _ := f.Sessions()
	equal(t, "running", []bool{sessions[0].Running, sessions[8].Running}, []bool{false, true})
	f.undo(1)
	f.expect(f.project.Path, before)
	f.sh("rm one/only")
	for _, run := range runs {
		summary, err := run.Finish(t.Context())
		f.ok(err)
		equal(t, "counts", summary.Counts, store.Counts{Deleted: 1})
	}
	f.checkStore()
}
