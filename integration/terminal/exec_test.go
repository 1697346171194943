//go:build linux

package terminal

import (
	"strings"
	"syscall"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// secondScreen is a terminal beside a box that is running.
func secondScreen(t *testing.T) (*screen, *rig.Background) {
	t.Helper()
	t.Parallel()
	s := newScreen(t)
	return s, s.Background("--env", "PS1=inner> ")
}

func TestExecKeysAndResize(t *testing.T) {
	s, _ := secondScreen(t)
	s.enter("nsbox exec $P cooked", "[ready]")
	s.press(ctrlC)
	s.expect("[SIGINT #1 200x50]")
	rig.Check(t, pty.Setsize(s.master, &pty.Winsize{Cols: 91, Rows: 17}))
	s.expect("[SIGWINCH #1 91x17]")
	s.press("aq\n")
	s.expect("[key a]", prompt)
	s.lacks("SIGINT #2")

	s.enter("nsbox exec $P raw", "[ready]")
	s.press("b")
	s.expect("[key b]")
	s.press("q")
	s.expect(prompt)
	if !s.echoes() {
		t.Error("the terminal was left raw")
	}
}

func TestExecInterrupt(t *testing.T) {
	s, box := secondScreen(t)
	for _, rest := range []string{"", " | cat", " </dev/null"} {
		s.enter("nsbox exec sh -c 'echo up; exec sleep 600'"+rest, "up")
		s.press(ctrlC)
		s.expect(prompt)
		s.enter("echo ${PIPESTATUS[0]}", "130", prompt)
	}
	box.End().OK()
}

func TestExecShellHasJobControl(t *testing.T) {
	s, _ := secondScreen(t)
	s.enter("nsbox exec bash --norc --noediting", "inner> ")
	s.enter("tty", "/dev/pts/0", "inner> ")
	s.enter("$PWD/tests probe cooked", "[ready]")
	s.press(ctrlZ)
	s.expect("Stopped", "inner> ")
	s.enter("fg", "[SIGCONT #1")
	s.press("q\n")
	s.expect("inner> ")
	s.press(ctrlZ) // the inner shell ignores it, and so does exec
	s.enter("exit 9", prompt)
	s.enter("echo $?", "9", prompt)
	s.lacks("no job control")
}

func TestExecIsAJobOfTheOuterShell(t *testing.T) {
	s, box := secondScreen(t)
	const state = "grep -hs ^State $(grep -ls '^Name:.tests' /proc/[0-9]*/status)"
	for _, rest := range []string{"", " | cat"} {
		s.enter("nsbox exec $P cooked"+rest, "[ready]")
		s.press(ctrlZ)
		s.expect("Stopped", prompt)
		rig.Eventually(t, "the command to stop", func() bool { return strings.Contains(box.Exec(state).Stdout, "stopped") })
		if !s.echoes() {
			t.Error("the shell got a raw terminal")
		}
		s.enter("fg", "[SIGCONT #1")
		s.press("xq\n")
		s.expect("[key x]", prompt)
	}
	s.enter("nsbox exec sh -c 'echo be''hind' & wait $!; echo status $?", "behind", "status 0")
}

func TestExecLeavesAPagerTheKeyboard(t *testing.T) {
	s, _ := secondScreen(t)
	s.enter("nsbox exec sh -c 'until test -e done; do sleep .05; done' | { $P raw </dev/tty; stty sane </dev/tty; touch done; }", "[ready]")
	for _, key := range "abcdefgh" {
		s.press(string(key))
		s.expect("[key " + string(key) + "]")
	}
	s.press("q")
	s.expect(prompt)
	s.enter("nsbox exec sh -c 'echo go >&2; wc -l' | cat", "go")
	s.press("one\ntwo\n\x04")
	s.expect("two\r\n2\r\n", prompt)
}

func TestBoxNeverHoldsTheSecondTerminal(t *testing.T) {
	s, _ := secondScreen(t)
	// This lists the device and inode of every open file of every process that it can see.
	s.Write("held", "#!/bin/sh\nstat -Lc %d:%i /proc/[0-9]*/fd/* >list 2>/dev/null; true\n")
	const check = `; test -s list && grep -cxF "$(stat -Lc %d:%i $(tty) /dev/tty)" list | sed 's/^0$/free/; s/^[1-9].*/taken/'`
	s.enter("nsbox run ./held"+check, "taken", prompt)
	for _, rest := range []string{"", "| cat", "</dev/null", "</dev/tty >/dev/tty", ">/dev/null 2>$(tty)", "3<>/dev/tty 4>&1", "0<&- 2>&-"} {
		s.enter("rm list; nsbox exec ./held "+rest+check, "free", prompt)
	}
}

func TestExecOutlastsASuspendedBox(t *testing.T) {
	s, box := secondScreen(t)
	s.enter("nsbox exec $P raw", "[ready]")
	rig.Check(t, box.Cmd.Process.Signal(syscall.SIGSTOP))
	s.expect("is suspended")
	rig.Check(t, box.Cmd.Process.Signal(syscall.SIGCONT))
	rig.Eventually(t, "a raw terminal", func() bool { return !s.echoes() })
	s.press("a")
	s.expect("[key a]")

	rig.Check(t, box.Cmd.Process.Signal(syscall.SIGSTOP))
	s.expect("is suspended")
	s.press(ctrlC)
	s.expect(prompt)
}
