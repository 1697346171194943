//go:build linux

package containment

import (
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"runtime"
	"strconv"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// probes are what a shell cannot do. The test binary runs one as "probe NAME ARG...".
var probes = map[string]func(args []string) error{
	"type": func(args []string) error {
		for _, char := range []byte(args[0] + "\n") {
			if _, _, errno := unix.Syscall(unix.SYS_IOCTL, 0, unix.TIOCSTI, uintptr(unsafe.Pointer(&char))); errno != 0 {
				return errno
			}
		}
		return nil
	},
	"take-terminal": func([]string) error {
		signal.Ignore(unix.SIGTTOU)
		return unix.IoctlSetPointerInt(1, unix.TIOCSPGRP, unix.Getpgrp())
	},
	"connect": func(args []string) error {
		_, err := net.Dial(args[0], args[1])
		return err
	},
	"talk-to-self": func(args []string) error {
		listener, err := net.Listen("unix", args[0])
		if err == nil {
			_, err = net.Dial("unix", listener.Addr().String())
		}
		return err
	},
	"trace": func(args []string) error { return unix.PtraceSeize(number(args[0])) },
	"memfd": func([]string) error {
		_, err := unix.MemfdCreate("probe", 0)
		return err
	},

	// with-key runs a command with a new session keyring, which read-key reads.
	"with-key": func(args []string) error {
		runtime.LockOSThread()
		_, joinErr := unix.KeyctlInt(unix.KEYCTL_JOIN_SESSION_KEYRING, 0, 0, 0, 0)
		if joinErr != nil {
			return joinErr
		}
		if _, err := unix.AddKey("user", "probe", []byte(secret), unix.KEY_SPEC_SESSION_KEYRING); err != nil {
			return err
		}
		return become(args)
	},
	"read-key": func([]string) error {
		key, err := unix.KeyctlSearch(unix.KEY_SPEC_SESSION_KEYRING, "user", "probe", 0)
		if err != nil {
			return err
		}
		content := make([]byte, len(secret))
		_, err = unix.KeyctlBuffer(unix.KEYCTL_READ, key, content, 0)
		fmt.Printf("%s", content)
		return err
	},

	// parent is a plain Go program that waits for a command.
	"parent": func(args []string) error {
		cmd := exec.Command(args[0], args[1:]...)
		cmd.Stdout, cmd.Stderr = os.Stdout, os.Stderr
		return cmd.Run()
	},

	// signal-parent sends every signal to each thread of a parent that is PID 1.
	"signal-parent": func([]string) error {
		threads, err := os.ReadDir("/proc/1/task")
		if err != nil || os.Getppid() != 1 {
			return errors.Join(err, errors.New("this needs a PID 1 for a parent"))
		}
		for sig := unix.Signal(1); sig <= 64; sig++ {
			// Landlock refuses some of these. Go takes a queued signal for a fault.
			_ = unix.Kill(1, sig)
			queued := unix.Siginfo{Signo: int32(sig), Code: -1}
			for _, thread := range threads {
				_, _, _ = unix.Syscall6(unix.SYS_RT_TGSIGQUEUEINFO, 1, uintptr(number(thread.Name())), uintptr(sig), uintptr(unsafe.Pointer(&queued)), 0, 0)
			}
		}
		time.Sleep(300 * time.Millisecond) // a crash is not instant
		return nil
	},
}

func number(text string) int {
	n, err := strconv.Atoi(text)
	if err != nil {
		panic(err)
	}
	return n
}

func become(command []string) error {
	path, err := exec.LookPath(command[0])
	if err != nil {
		return err
	}
	return unix.Exec(path, command, os.Environ())
}
