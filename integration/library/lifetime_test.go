//go:build linux

package library

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// hold gives cmd a pipe. released reports whether every process that has it is dead.
func hold(t *testing.T, cmd *nsbox.Cmd) (released func() bool) {
	r, w, err := os.Pipe()
	rig.Check(t, err)
	cmd.ExtraFiles = []*os.File{w}
	return func() bool {
		w.Close()
		n, _ := unix.Poll([]unix.PollFd{{Fd: int32(r.Fd()), Events: unix.POLLIN}}, 0)
		return n == 1
	}
}

// silent returns a reader that blocks.
func silent() io.Reader {
	r, _ := io.Pipe()
	return r
}

func TestCancel(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		const script = `trap '' TERM; sleep 1000 & echo begun; touch $0; wait`
		ctx, cancel := context.WithCancel(t.Context())
		own, shared := nsbox.Command(ctx, spec, "bash", "-c", script, "0"), box.Command(ctx, "bash", "-c", script, "1")
		var outputs [2]bytes.Buffer
		var released [2]func() bool
		for i, cmd := range []*nsbox.Cmd{own, shared} {
			cmd.Stdin, cmd.Stdout, released[i] = silent(), &outputs[i], hold(t, cmd)
			rig.Check(t, cmd.Start())
			await(t, fmt.Sprint(i))
		}
		cancel()
		for i, cmd := range []*nsbox.Cmd{own, shared} {
			err := cmd.Wait()
			is(t, err, context.Canceled)
			if exitOf(t, err).Signal() != unix.SIGKILL || outputs[i].String() != "begun\n" {
				t.Fatalf("got %v and %q", err, &outputs[i])
			}
			rig.Eventually(t, "the end of the process group", released[i])
		}
		is(t, box.Command(ctx, "true").Run(), context.Canceled)
		is(t, nsbox.Command(ctx, spec, "true").Run(), context.Canceled)
		prints(t, box.Command(t.Context(), "echo", "still up"), "still up")
	})
}

func TestEndOfABox(t *testing.T) {
	const daemon = "setsid sleep 1000 </dev/null &>/dev/null &"
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		own := sh(t, spec, daemon)
		released := hold(t, own)
		if rig.Check(t, own.Run()); !released() {
			t.Fatal("a daemon outlived its command's box")
		}

		for _, how := range []string{"Close", "cancel"} {
			ctx, cancel := context.WithCancel(t.Context())
			box, err := nsbox.Start(ctx, spec)
			rig.Check(t, err)
			first := box.Command(t.Context(), "bash", "-c", daemon)
			released = hold(t, first)
			if rig.Check(t, first.Run()); released() {
				t.Fatal("a daemon died while its box was up")
			}
			running := box.Command(t.Context(), "sleep", "1000")
			running.Stdin = silent()
			rig.Check(t, running.Start())
			if how == "Close" {
				box.Close()
			} else {
				cancel()
			}
			is(t, running.Wait(), nsbox.ErrClosed)
			if !released() {
				t.Fatalf("a daemon outlived %s", how)
			}
			is(t, box.Command(t.Context(), "true").Run(), nsbox.ErrClosed)
			rig.Check(t, box.Close())
			cancel()
		}
	})
}

func TestBoxOutlivesTheThreadThatStartedIt(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		var box *nsbox.Box
		var err error
		thread := os.Getpid()
		for thread == os.Getpid() { // the main thread never ends
			var wg sync.WaitGroup
			wg.Go(func() {
				runtime.LockOSThread()
				thread = unix.Gettid()
				box, err = nsbox.Start(t.Context(), spec)
			})
			wg.Wait()
		}
		rig.Check(t, err)
		rig.Eventually(t, "the thread's end", func() bool { return unix.Tgkill(os.Getpid(), thread, 0) != nil })
		prints(t, box.Command(t.Context(), "echo", "up"), "up")
	})
}

func TestCloseWhileTheBoxStopsEverything(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		stopper := box.Command(t.Context(), "bash", "-c", `test $PPID = 1 || exit; : >ready; while :; do kill -STOP -1; done`)
		rig.Check(t, stopper.Start())
		await(t, "ready")
		time.AfterFunc(200*time.Millisecond, func() { box.Close() })
		is(t, box.Command(t.Context(), "sleep", "1000").Run(), nsbox.ErrClosed)
		is(t, stopper.Wait(), nsbox.ErrClosed)
	})
}

func TestConcurrentCommands(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		const count = 40
		// Each waits, in the box's own /tmp, for the one after it.
		prints(t, box.Command(t.Context(), "bash", "-c", fmt.Sprintf("mkfifo /tmp/{0..%d}", count)), "")
		var wg sync.WaitGroup
		for i := range count {
			wg.Go(func() {
				script := fmt.Sprintf(`(($0 == 0)) || echo >/tmp/$0; (($0 == %d)) || read </tmp/$(($0 + 1)); cat; exit $(($0 + 1))`, count-1)
				cmd := box.Command(t.Context(), "bash", "-c", script, fmt.Sprint(i))
				cmd.Stdin = strings.NewReader(fmt.Sprint(i))
				if out, err := cmd.Output(); string(out) != fmt.Sprint(i) || fmt.Sprint(err) != fmt.Sprint("exit status ", i+1) {
					t.Errorf("command %d: got %q, %v", i, out, err)
				}
			})
		}
		wg.Wait()
	})
}

func TestOrphansAreReaped(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		prints(t, sh(t, spec, `pid=$(sleep 0.1 >/dev/null & echo $!); while test -e /proc/$pid; do sleep 0.05; done; echo reaped`), "reaped")
	})
}

func TestMountsMadeAheadReachOnlyTheirOwnBox(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		defer leavesNothing(t)()
		with := func(m mounts.Mount) nsbox.Spec {
			changed := spec
			changed.Mounts = append([]mounts.Mount{m}, spec.Mounts...)
			return changed
		}
		run := func(ahead, actual nsbox.Spec) error {
			spare := nsbox.NewSpare(nsbox.NetNone)
			defer spare.Close()
			spare.MountAhead(ahead, 3)
			return spare.Command(t.Context(), actual, "test", "-e", "/early").Run()
		}
		early, broken := with(mounts.File("/early", "")), with(mounts.ReadOnly("/missing", "/early"))
		rig.Check(t, run(early, early))
		if _, ran := errors.AsType[*nsbox.ExitError](run(early, spec)); !ran {
			t.Error("a box has a mount that was made ahead for another spec")
		}
		if err := run(broken, broken); !errors.Is(err, fs.ErrNotExist) {
			t.Errorf("got %v for a mount that failed ahead", err)
		}
	})
}

func TestFuseServerThatGivesUpFailsTheStart(t *testing.T) {
	withFuse := func(t testing.TB) *rig.World {
		w := rig.New(t)
		w.NeedFuse()
		return w
	}
	as(t, withFuse, func(t *testing.T, spec nsbox.Spec) {
		served := make(chan error, 1)
		spec.Mounts = append(spec.Mounts, mounts.Mount{Kind: mounts.KindFuse, Target: "/served"})
		spec.ServeFuse = func(_ mounts.Mount, device *os.File) { served <- device.Close() }
		spare := nsbox.NewSpare(nsbox.NetNone)
		defer spare.Close()
		spare.MountAhead(spec, len(spec.Mounts))
		time.Sleep(200 * time.Millisecond) // a spare that made this mount now would have no server to call
		ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
		defer cancel()
		err := spare.Command(ctx, spec, "true").Run()
		if failed, ok := errors.AsType[*nsbox.Error](err); !ok || failed.Path != "/served" {
			t.Fatalf("got %v", err)
		}
		rig.Check(t, <-served)
	})
}

func TestSpare(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		defer leavesNothing(t)()
		host, err := os.Readlink("/proc/self/ns/net")
		rig.Check(t, err)
		for _, made := range []nsbox.NetMode{nsbox.NetNone, nsbox.NetPublic, nsbox.NetHost} {
			for _, spec.Network.Mode = range []nsbox.NetMode{nsbox.NetNone, nsbox.NetHost} {
				spare := nsbox.NewSpare(made)
				for range 2 {
					out, err := spare.Command(t.Context(), spec, "readlink", "/proc/self/ns/net").Output()
					if err != nil || (string(out) == host+"\n") != (spec.Network.Mode == nsbox.NetHost) {
						t.Fatalf("a spare for mode %d, in mode %d: got %q, %v", made, spec.Network.Mode, out, err)
					}
				}
				spare.Close()
			}
		}
	})
}
