//go:build linux

package library

import (
	"fmt"
	"os"
	"os/signal"
	"regexp"
	"syscall"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

// onTerminal gives this process a controlling terminal as its input, with a line typed ahead.
func onTerminal(t *testing.T) {
	keyboard, terminal, err := pty.Open()
	rig.Check(t, err)
	t.Cleanup(func() { keyboard.Close() })
	defer terminal.Close()
	rig.Check(t, unix.Dup3(int(terminal.Fd()), 0, 0))
	rig.Check(t, unix.IoctlSetInt(0, unix.TIOCSCTTY, 0))
	_, err = keyboard.WriteString("typed\n")
	rig.Check(t, err)
	rig.Eventually(t, "the typed line", func() bool {
		unread, err := unix.IoctlGetInt(0, unix.TIOCINQ)
		return err == nil && unread > 0
	})
}

var umaskAndSignals = regexp.MustCompile(`(?m)^(Umask|SigIgn|SigCgt):.*`)

// processState describes what all the goroutines of a program share.
func processState(t *testing.T) string {
	status, err := os.ReadFile("/proc/self/status")
	rig.Check(t, err)
	modes, err := unix.IoctlGetTermios(0, unix.TCGETS)
	rig.Check(t, err)
	foreground, err := unix.IoctlGetUint32(0, unix.TIOCGPGRP)
	rig.Check(t, err)
	unread, err := unix.IoctlGetUint32(0, unix.TIOCINQ)
	rig.Check(t, err)
	dir, err := os.Getwd()
	rig.Check(t, err)
	return fmt.Sprintf("%q, modes %v, foreground %d, %d bytes unread, in %s with %q",
		umaskAndSignals.FindAll(status, -1), *modes, foreground, unread, dir, os.Environ())
}

func TestSessionLeavesTheProcessAlone(t *testing.T) {
	as(t, withAgent, func(t *testing.T, _ nsbox.Spec) {
		j := newJob(t, "job", `trap 'echo signalled' INT TERM; touch ready; cat; test ! -t 0; : </dev/tty || echo no terminal`)
		onTerminal(t)
		unix.Umask(0o027)
		// To ask for an ignored signal would show in SigIgn.
		signal.Ignore(syscall.SIGHUP, syscall.SIGQUIT, syscall.SIGTSTP, syscall.SIGWINCH, syscall.SIGPIPE)
		mine := make(chan os.Signal, 1)
		signal.Notify(mine, syscall.SIGINT, syscall.SIGTERM)
		getsItsSignals := func() {
			for _, sig := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM} {
				rig.Check(t, syscall.Kill(os.Getpid(), sig))
				rig.Eventually(t, sig.String(), func() bool { return len(mine) > 0 })
				<-mine
			}
		}
		before := processState(t)
		unchangedUntil := func(what string, done func() bool) {
			rig.Eventually(t, what, func() bool {
				over := done()
				if now := processState(t); now != before {
					t.Fatalf("the process had %s\nand has %s", before, now)
				}
				return over
			})
		}

		j.start(t.Context())
		unchangedUntil("the command", func() bool { _, err := os.Stat(j.path("ready")); return err == nil || len(j.ended) > 0 })
		getsItsSignals()
		rig.Check(t, j.input.Close())
		unchangedUntil("the session's end", func() bool { return len(j.ended) > 0 })
		if err := <-j.ended; err != nil || j.stdout.String() != "no terminal\n" {
			t.Fatalf("%v\nstdout: %s\nstderr: %s", err, &j.stdout, &j.stderr)
		}
		getsItsSignals()
	})
}
