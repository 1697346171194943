//go:build linux

package library

import (
	"context"
	"os"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

// ticking grows the file "ticks" for as long as it runs.
const ticking = `while :; do echo >>ticks; sleep 0.002; done`

// python does the same after its first argument has run.
const python = `exec python3 -c '
import ctypes, os, subprocess, sys, threading, time
libc = ctypes.CDLL(None)
def tick():
    while True:
        with open("ticks", "a") as f: f.write("x")
        time.sleep(0.002)
def every_millisecond(signal):
    timer = ctypes.c_void_p()
    assert libc.timer_create(1, (ctypes.c_int*16)(0, 0, signal), ctypes.byref(timer)) == 0
    assert libc.timer_settime(timer, 0, (ctypes.c_long*4)(0, 10**6, 0, 10**6), None) == 0
exec(sys.argv[1])
tick()' `

func ticks() int64 {
	info, err := os.Stat("ticks")
	if err != nil {
		return 0
	}
	return info.Size()
}

func runs(t *testing.T) {
	t.Helper()
	before := ticks()
	rig.Eventually(t, "another tick", func() bool { return ticks() > before })
}

func standsStill(t *testing.T) {
	t.Helper()
	before := ticks()
	time.Sleep(40 * time.Millisecond) // load can only hide a fault
	if after := ticks(); after != before {
		t.Fatalf("%d ticks in a box that should stand still", after-before)
	}
}

func pause(t *testing.T, box *nsbox.Box) (resume func()) {
	t.Helper()
	resume, err := box.Pause(t.Context())
	rig.Check(t, err)
	return resume
}

func TestPause(t *testing.T) {
	rig.Need(t, "python3", "strace", "unshare")
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		for name, script := range map[string]string{
			"setsid":       "setsid sh -c '" + ticking + "' & wait",
			"sibling":      "(" + ticking + ") & while kill -CONT -1; do sleep 0.001; done",
			"forks":        `echo 'echo >>ticks; sleep 0.001; sh hop &' >hop; sh hop; sleep 1000`,
			"nested":       "unshare -Upf sh -c '" + ticking + "'",
			"debugged":     "strace -fo /dev/null sh -c '" + ticking + "'",
			"timer":        python + "'every_millisecond(18)'",
			"threads":      python + "'for _ in range(8): threading.Thread(target=tick).start()'",
			"not dumpable": python + "'libc.prctl(4, 0)'",
			"in vfork": python + `'os.mkfifo("/tmp/f"); threading.Thread(target=tick).start()
actions = ctypes.create_string_buffer(128); libc.posix_spawn_file_actions_addopen(actions, 9, b"/tmp/f", 0, 0)
libc.posix_spawn(None, b"/bin/true", actions, None, (ctypes.c_char_p*2)(b"true"), None)'`,
		} {
			t.Log(name)
			cmd := sh(t, spec, script)
			rig.Check(t, cmd.Start())
			for range 3 {
				runs(t)
				resume := pause(t, cmd.Box())
				standsStill(t)
				resume()
			}
			runs(t)
			pause(t, cmd.Box())
			cmd.Box().Close()
			is(t, cmd.Wait(), nsbox.ErrClosed)
		}
	})
}

func TestPausesNestAndLeaveStopsAlone(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		cmd := sh(t, spec, `sleep 1000 & kill -STOP $!; echo $! >stopped; trap 'touch continued' CONT; `+ticking)
		if cmd.Box() != nil {
			t.Fatal("a box before the start")
		}
		rig.Check(t, cmd.Start())
		box := cmd.Box()
		runs(t)
		first, second := pause(t, box), pause(t, box)
		later := make(chan error)
		go func() { later <- box.Command(t.Context(), "sh", "-c", "echo >>ticks").Run() }()
		first()
		first()
		standsStill(t)
		second()
		rig.Check(t, <-later)
		runs(t)
		prints(t, box.Command(t.Context(), "sh", "-c", "test ! -e continued && cut -d' ' -f3 /proc/$(cat stopped)/stat"), "T")

		ctx, cancel := context.WithCancel(t.Context())
		cancel()
		_, err := box.Pause(ctx)
		is(t, err, context.Canceled)
		rig.Check(t, cmd.Signal(unix.SIGKILL))
		if exit := exitOf(t, cmd.Wait()); exit.Signal() != unix.SIGKILL {
			t.Fatal(exit)
		}
		_, err = box.Pause(t.Context())
		is(t, err, nsbox.ErrClosed)
	})
}

func TestPauseWithoutPtraceFails(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, rig.Refuse(unix.EPERM, rig.Native(unix.SYS_PTRACE)))
		cmd := sh(t, spec, ticking)
		rig.Check(t, cmd.Start())
		defer cmd.Box().Close()
		_, err := cmd.Box().Pause(t.Context())
		is(t, err, unix.EPERM)
		runs(t)
	})
}

func TestShutdown(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		// The daemon outlasts the command, and still gets to finish.
		cmd := sh(t, spec, `setsid sh -c 'trap "sleep 0.1; touch saved; exit" TERM; `+ticking+`' & wait`)
		rig.Check(t, cmd.Start())
		runs(t)
		cmd.Box().Shutdown(time.Hour)
		_, err := os.Stat("saved")
		if rig.Check(t, err); exitOf(t, cmd.Wait()).Signal() != unix.SIGTERM {
			t.Fatal("the command did not end by SIGTERM")
		}

		stubborn := sh(t, spec, "trap '' TERM; "+ticking)
		rig.Check(t, stubborn.Start())
		runs(t)
		stubborn.Box().Shutdown(time.Millisecond)
		if exitOf(t, stubborn.Wait()).Signal() != unix.SIGKILL {
			t.Fatal("the command did not end by SIGKILL")
		}
		start(t, spec).Shutdown(time.Hour) // an empty box does not wait
	})
}
