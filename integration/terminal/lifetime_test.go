//go:build linux

package terminal

import (
	"bufio"
	"bytes"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// started returns a command that has printed its first line, and the rest of its output.
func started(w *rig.World, name string, args ...string) (*exec.Cmd, io.Reader) {
	w.T.Helper()
	cmd := w.Command(name, args...)
	stdout, err := cmd.StdoutPipe()
	rig.Check(w.T, err)
	rig.Check(w.T, cmd.Start())
	lines := bufio.NewReader(stdout)
	_, err = lines.ReadString('\n')
	rig.Check(w.T, err)
	return cmd, lines
}

// daemons returns a script that leaves three processes which only SIGKILL ends,
// and a function that finds them.
func daemons(w *rig.World) (script string, find func() (pids []int)) {
	mark := fmt.Sprint(1_000_000 + w.UID)
	script = "trap '' HUP TERM; for i in 1 2 3; do setsid sleep " + mark + " >/dev/null 2>&1 & done; "
	return script, func() (pids []int) {
		files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
		for _, file := range files {
			var pid int
			if content, _ := os.ReadFile(file); bytes.Equal(content, []byte("sleep\x00"+mark+"\x00")) {
				_, _ = fmt.Sscanf(file, "/proc/%d", &pid)
				pids = append(pids, pid)
			}
		}
		return pids
	}
}

func TestNoProcessOutlivesTheBox(t *testing.T) {
	for _, end := range []string{"without a box", "normal return", "return while nsbox is stopped", "SIGKILL"} {
		t.Run(end, func(t *testing.T) {
			w := rig.New(t)
			script, find := daemons(w)
			args := []string{rig.Binary, "run", "--", "sh", "-c", script + "echo up; until test -e done; do sleep 0.01; done"}
			if end == "without a box" {
				args = args[3:]
			}
			cmd, _ := started(w, args[0], args[1:]...)
			rig.Eventually(t, "three daemons", func() bool { return len(find()) == 3 })
			if end == "SIGKILL" {
				rig.Check(t, cmd.Process.Kill())
				rig.Eventually(t, "the box to die", func() bool { return len(find()) == 0 })
			}
			if end == "return while nsbox is stopped" {
				rig.Check(t, cmd.Process.Signal(syscall.SIGSTOP))
				w.Write("done", "")
				rig.Eventually(t, "the box to die", func() bool { return len(find()) == 0 })
				rig.Check(t, cmd.Process.Signal(syscall.SIGCONT))
			}
			w.Write("done", "")
			_ = cmd.Wait()
			left := find()
			for _, pid := range left {
				_ = syscall.Kill(pid, syscall.SIGKILL)
			}
			if (len(left) == 3) != (end == "without a box") || len(left)%3 != 0 {
				t.Errorf("these are left: %v", left)
			}
		})
	}
}

func TestSignalsReachTheHandler(t *testing.T) {
	for name, sig := range map[string]syscall.Signal{"TERM": syscall.SIGTERM, "HUP": syscall.SIGHUP, "INT": syscall.SIGINT, "USR1": syscall.SIGUSR1} {
		t.Run(name, func(t *testing.T) {
			script := "trap 'echo handled; exit 9' " + name + "; echo up; while :; do sleep 0.01; done"
			cmd, rest := started(rig.New(t), rig.Binary, "run", "--", "sh", "-c", script)
			rig.Check(t, cmd.Process.Signal(sig))
			out, _ := io.ReadAll(rest)
			if _ = cmd.Wait(); string(out) != "handled\n" || cmd.ProcessState.ExitCode() != 9 {
				t.Errorf("%q, %v", out, cmd.ProcessState)
			}
		})
	}
}

func TestStatusAfterASignal(t *testing.T) {
	w := rig.New(t)
	w.Box("kill -TERM $$").Exits(128 + 15).Quiet()
	w.Box("kill -KILL $$").Exits(128 + 9).Quiet()
	w.Box("kill -INT $$").Exits(128 + 2).Quiet()
}

func TestKillZeroStaysInTheBox(t *testing.T) {
	w := rig.New(t)
	w.Sh("sh -c 'kill 0' | cat; echo survived").Omits("survived")
	w.Sh("nsbox run -- sh -c 'kill 0' | cat; echo survived").Prints("survived")
}

func TestCommandsStartWithTheCallersSignals(t *testing.T) {
	w := rig.New(t)
	for _, before := range []string{"", "nohup "} {
		// The first 28: glibc and Go take some real-time signals for themselves.
		const show = `sed -En 's/^(Sig(Ign|Blk)).*(.{7})$/\1 \3/p' /proc/self/status`
		w.Sh(before + "nsbox run -- " + show).Prints(strings.TrimSpace(w.Sh(before + show).OK().Says("SigIgn").Stdout))
	}
}

func TestClosingTheTerminalEndsTheBox(t *testing.T) {
	s := newScreen(t)
	script, find := daemons(s.World)
	s.Write("start", strings.Replace(script, "done; ", "done; trap - HUP; ", 1)+"echo [hangup ends me]; exec sleep 1000")
	s.enter("nsbox run -- sh start", "[hangup ends me]")
	rig.Eventually(t, "three daemons", func() bool { return len(find()) == 3 })
	rig.Check(t, s.master.Close())
	rig.Eventually(t, "the box to die", func() bool { return len(find()) == 0 })
}
