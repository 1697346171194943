//go:build linux

package library

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"runtime/debug"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// holdings counts what a box could leak. A box's processes cannot outlive its
// init, which is a child of this process.
type holdings struct {
	descriptors, goroutines, mounts int
	children                        bool
}

func count(t *testing.T) holdings {
	fds, err := os.ReadDir("/proc/self/fd")
	rig.Check(t, err)
	table, err := os.ReadFile("/proc/self/mountinfo")
	rig.Check(t, err)
	err = unix.Waitid(unix.P_ALL, 0, new(unix.Siginfo), unix.WEXITED|unix.WNOHANG|unix.WNOWAIT, nil)
	return holdings{len(fds), runtime.NumGoroutine(), strings.Count(string(table), "\n"), !errors.Is(err, unix.ECHILD)}
}

// leavesNothing returns the check to make once all boxes have ended.
func leavesNothing(t *testing.T) (check func()) {
	debug.SetGCPercent(-1) // a finalizer would hide a leaked file
	debug.SetMemoryLimit(1 << 30)
	count(t) // starts the runtime's poller
	before := count(t)
	return func() {
		t.Helper()
		for deadline := time.Now().Add(time.Minute); ; time.Sleep(10 * time.Millisecond) {
			// Mounts can also go: the host need only replace /etc/passwd.
			now := count(t)
			if !now.children && now.descriptors <= before.descriptors && now.goroutines <= before.goroutines && now.mounts <= before.mounts {
				return
			}
			if time.Now().After(deadline) {
				t.Fatalf("held %+v before, and %+v after", before, now)
			}
		}
	}
}

// load runs boxes, some at a time, and cancels half of them at a random moment.
func load(t *testing.T, spec nsbox.Spec, boxes, atOnce int) {
	defer leavesNothing(t)()
	var wg sync.WaitGroup
	for worker := range atOnce {
		wg.Go(func() {
			random := rand.New(rand.NewPCG(8, uint64(worker)))
			usual := 10 * time.Millisecond
			for i := worker; i < boxes && !t.Failed(); i += atOnce {
				patience, script := time.Hour, "cat"
				if random.IntN(2) == 0 {
					patience, script = time.Duration(random.Int64N(2*int64(usual))), "sleep 1000 & sleep 1000"
				}
				ctx, cancel := context.WithTimeout(t.Context(), patience)
				began := time.Now()
				out, err := runOne(ctx, spec, random.IntN(2) == 0, script, fmt.Sprint(i))
				cancel()
				if script == "cat" {
					usual = time.Since(began)
				}
				if script == "cat" && (err != nil || out != fmt.Sprint(i)) || script != "cat" && !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("box %d, %q: got %q, %v", i, script, out, err)
				}
			}
		})
	}
	wg.Wait()
}

func runOne(ctx context.Context, spec nsbox.Spec, lasting bool, script, input string) (string, error) {
	cmd := nsbox.Command(ctx, spec, "sh", "-c", script)
	if lasting {
		box, err := nsbox.Start(ctx, spec)
		if err != nil {
			return "", err
		}
		defer box.Close()
		cmd = box.Command(ctx, "sh", "-c", script)
	}
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.Output()
	return string(out), err
}

func TestSmallLoad(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		if testing.Short() {
			load(t, spec, 20, 4)
		} else {
			load(t, spec, rig.Size(60, 200), 20)
		}
	})
}

func TestFailedStartsLeakNothing(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		defer leavesNothing(t)()
		for _, cmd := range []*nsbox.Cmd{
			nsbox.Command(t.Context(), spec, "missing"),
			nsbox.Command(t.Context(), with(spec, mounts.Bind("/missing", "/x")), "true"),
			nsbox.Command(t.Context(), spec, "true", "\x00"),
		} {
			cmd.Stdin = silent()
			if _, err := cmd.Output(); err == nil {
				t.Fatal("the command started")
			}
		}
	})
}

func TestInitLeaksNothing(t *testing.T) {
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		for range 70 { // one descriptor each would exhaust init's
			rig.Check(t, box.Command(t.Context(), "true").Run())
			is(t, box.Command(t.Context(), "missing").Run(), nsbox.ErrExec)
		}
	}, "prlimit", "--nofile=64")
}
