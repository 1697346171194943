//go:build linux

package library

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"os"
	"slices"
	"strings"
	"syscall"
	"testing"
	"testing/iotest"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
)

func TestStreams(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		data := make([]byte, 1<<20)
		_, _ = rand.NewChaCha8([32]byte{1}).Read(data)
		var stdout, stderr bytes.Buffer
		cmd := sh(t, spec, "cat; echo done >&2")
		cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(data), &stdout, &stderr
		rig.Check(t, cmd.Run())
		if !bytes.Equal(stdout.Bytes(), data) || stderr.String() != "done\n" {
			t.Fatalf("got %d bytes and %q", stdout.Len(), &stderr)
		}

		prints(t, sh(t, spec, "echo 1; echo 2 >&2; echo 3; wc -c"), "1\n2\n3\n0")

		cmd = sh(t, spec, "echo input unread")
		cmd.Stdin = bytes.NewReader(data)
		prints(t, cmd, "input unread")

		cmd = sh(t, spec, "cat")
		cmd.Stdin = iotest.ErrReader(io.ErrNoProgress)
		is(t, cmd.Run(), io.ErrNoProgress)
	})
}

func TestExtraFiles(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		cmd := sh(t, spec, `for i in {3..252}; do echo $i >&$i; done`)
		for i := 252; i >= 3; i-- { // so that the caller's numbers cross the command's
			file, err := os.Create(fmt.Sprint(i))
			rig.Check(t, err)
			cmd.ExtraFiles = slices.Insert(cmd.ExtraFiles, 0, file)
		}
		prints(t, cmd, "")
		for i := 3; i <= 252; i++ {
			if got, _ := os.ReadFile(fmt.Sprint(i)); string(got) != fmt.Sprintln(i) {
				t.Fatalf("descriptor %d got %q", i, got)
			}
		}

		box := start(t, spec)
		tooMany := box.Command(t.Context(), "true")
		tooMany.ExtraFiles = append(cmd.ExtraFiles, os.Stdin)
		is(t, tooMany.Run(), syscall.EMFILE)
		closed := box.Command(t.Context(), "true")
		closed.ExtraFiles = cmd.ExtraFiles[:1]
		closed.ExtraFiles[0].Close()
		is(t, closed.Run(), syscall.EBADF)
		prints(t, box.Command(t.Context(), "echo", "still up"), "still up")
	})
}

func TestExitError(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		out, err := sh(t, spec, "echo out; echo why >&2; head -c 200000 /dev/zero >&2; exit 42").Output()
		exit := exitOf(t, err)
		if string(out) != "out\n" || exit.ExitCode() != 42 || exit.Signal() != 0 || !bytes.HasPrefix(exit.Stderr, []byte("why\n")) || len(exit.Stderr) != 64<<10 {
			t.Fatalf("got %q, %v and %d bytes of stderr", out, exit, len(exit.Stderr))
		}
		if exit = exitOf(t, sh(t, spec, "kill -USR1 $$").Run()); exit.Signal() != syscall.SIGUSR1 || exit.ExitCode() != 138 {
			t.Fatalf("got %v, status %d", exit, exit.ExitCode())
		}
	})
}

func TestEnvironmentAndFolder(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		t.Setenv("CALLERS", "secret")
		spec.Env, spec.Hostname = []string{"A=1", "B=\xff\n=", "A=2", "C=old"}, "inside"
		box := start(t, spec)
		cmd := box.Command(t.Context(), "env")
		cmd.Env = []string{"C=new"}
		prints(t, cmd, "B=\xff\n=\nA=2\nC=new")
		prints(t, box.Command(t.Context(), "uname", "-n"), "inside")

		write(t, "sub/where", "#!/bin/sh\npwd")
		for dir, name := range map[string]string{"sub": "./where", spec.Dir + "/sub": "../sub/where"} {
			cmd = box.Command(t.Context(), name)
			cmd.Dir = dir
			prints(t, cmd, spec.Dir+"/sub")
		}
		cmd = box.Command(t.Context(), "where")
		cmd.Env = []string{"PATH=/missing:sub"}
		prints(t, cmd, spec.Dir)
	})
}

func TestSignal(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		const script = `trap 'exit 7' TERM; touch $0; sleep 1000 & wait`
		cmd := nsbox.Command(t.Context(), spec, "bash", "-c", script, "direct")
		rig.Check(t, cmd.Start())
		await(t, "direct")
		rig.Check(t, cmd.Signal(syscall.SIGTERM))

		signals := make(chan os.Signal, 1)
		relayed := nsbox.Command(t.Context(), spec, "bash", "-c", script, "relayed")
		relayed.Signals = signals
		rig.Check(t, relayed.Start())
		await(t, "relayed")
		signals <- syscall.SIGTERM

		for _, c := range []*nsbox.Cmd{cmd, relayed} {
			if exit := exitOf(t, c.Wait()); exit.ExitCode() != 7 {
				t.Fatalf("the handler did not run: %v", exit)
			}
		}
		is(t, cmd.Signal(syscall.SIGTERM), os.ErrProcessDone)
	})
}

func TestMisuseIsAnError(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		output := func(_ []byte, err error) error { return err }
		for want, misuse := range map[string]func(*nsbox.Cmd) error{
			"not started":     func(c *nsbox.Cmd) error { return c.Wait() },
			"was not started": func(c *nsbox.Cmd) error { return c.Signal(os.Kill) },
			"already started": func(c *nsbox.Cmd) error { return errors.Join(c.Run(), c.Start()) },
			"already waited":  func(c *nsbox.Cmd) error { return errors.Join(c.Run(), c.Wait()) },
			"Stdout is":       func(c *nsbox.Cmd) error { c.Stdout = io.Discard; return output(c.Output()) },
			"Stderr is":       func(c *nsbox.Cmd) error { c.Stderr = io.Discard; return output(c.CombinedOutput()) },
			"is nil":          func(c *nsbox.Cmd) error { c.ExtraFiles = []*os.File{nil}; return c.Run() },
			"not NAME=value":  func(c *nsbox.Cmd) error { c.Env = []string{"key"}; return c.Run() },
			"NUL":             func(c *nsbox.Cmd) error { c.Dir = "a\x00b"; return c.Run() },
			"too long":        func(c *nsbox.Cmd) error { c.Env = []string{"A=" + strings.Repeat("x", 1<<20)}; return c.Run() },
		} {
			if err := misuse(box.Command(t.Context(), "true")); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		}
	})
}
