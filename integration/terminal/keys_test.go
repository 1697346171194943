//go:build linux

package terminal

import (
	"fmt"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// With a pipe the supervisor keeps the terminal, and forwards its signals.
var plumbing = map[string]string{"foreground": "", "piped": " | (trap '' INT; cat)"}

func TestOneInterruptForEachCtrlC(t *testing.T) {
	for name, pipe := range plumbing {
		t.Run(name, func(t *testing.T) {
			s := newScreen(t)
			s.enter("nsbox run -- $P cooked"+pipe, "[ready]")
			for n := 1; n <= 5; n++ {
				s.press(ctrlC)
				s.expect(fmt.Sprintf("[SIGINT #%d ", n))
				s.enter("x", "[key x]")
			}
			s.enter("q", prompt)
			s.lacks("SIGINT #6")
		})
	}
}

func TestCtrlCBeforeAnyReadOfAPipedCommand(t *testing.T) {
	s := newScreen(t)
	s.enter(`nsbox run -- sh -c 'trap "echo [got]; exit" INT; echo [up]; while :; do sleep 0.05; done' | (trap '' INT; cat)`, "[up]")
	s.press(ctrlC)
	s.expect("[got]", prompt)
}

func TestCtrlZAndFg(t *testing.T) {
	for name, command := range map[string]string{
		"cooked":        "nsbox run -- $P cooked",
		"raw":           "nsbox run -- $P raw",
		"piped":         "nsbox run -- $P cooked | cat",
		"from a script": "sh -c 'nsbox run -- $P raw; true'",
	} {
		t.Run(name, func(t *testing.T) {
			s := newScreen(t)
			s.enter(command, "[ready]")
			for range 2 {
				s.press("a\n")
				s.expect("[key a]")
				s.press(ctrlZ)
				s.expect("Stopped", prompt)
				s.enter("echo $((6*7))", "42", prompt)
				s.enter("fg", "[SIGCONT")
			}
			s.press("q\n")
			s.expect(prompt)
		})
	}
}

func TestBackgroundJobStopsToRead(t *testing.T) {
	s := newScreen(t)
	s.enter("set -b; nsbox run -- sh -c 'read x; echo [$x]' &", "Stopped")
	s.enter("fg", "read x")
	s.enter("hello", "[hello]", prompt)
}

func TestResize(t *testing.T) {
	for name, pipe := range plumbing {
		t.Run(name, func(t *testing.T) {
			s := newScreen(t)
			s.enter("nsbox run -- $P cooked"+pipe, "[ready]")
			rig.Check(t, pty.Setsize(s.master, &pty.Winsize{Cols: 91, Rows: 33}))
			s.expect("[SIGWINCH #1 91x33]")
			s.enter("q", prompt)
		})
	}
}

func TestShellWithJobControl(t *testing.T) {
	s := newScreen(t)
	s.enter("nsbox run --env PS1='inner> ' --env P -- bash --norc --noediting", "inner> ")
	s.enter("tty", "/dev/console", "inner> ")
	s.enter("$P cooked", "[ready]")
	s.press(ctrlZ)
	s.expect("Stopped", "inner> ")
	s.enter("fg", "[SIGCONT")
	s.press(ctrlC)
	s.expect("[SIGINT #1")
	s.enter("q", "inner> ")
	s.enter("exit 7", prompt)
	s.enter("echo [$?]", "[7]")
	s.lacks("no job control")
}

func TestPagerKeepsTheKeyboard(t *testing.T) {
	rig.Need(t, "less")
	s := newScreen(t)
	s.enter("nsbox run -- seq -f 'line %g.' 1000000 | less", "line 49.")
	s.press(" ")
	s.expect("line 98.")
	s.press("q")
	s.expect(prompt)
	s.lacks("Stopped")
}

func TestPipedCommandCanAskForAPassword(t *testing.T) {
	s := newScreen(t)
	s.enter("nsbox run -- sh -c 'echo [ask]; read x </dev/tty; echo [$x]' </dev/null | cat", "[ask]")
	s.enter("hunter2", "[hunter2]", prompt)
}

func TestTerminalModesAreRestored(t *testing.T) {
	for command, want := range map[string]bool{"$P raw": false, "nsbox run -- $P raw": true} {
		s := newScreen(t)
		s.enter(command, "[ready]")
		s.press("q")
		s.expect(prompt)
		if got := s.echoes(); got != want {
			t.Errorf("after %s, echo is %v", command, got)
		}
	}
}

func TestCtrlCEndsAShellLoop(t *testing.T) {
	const loop = `for i in 1 2; do nsbox run -- sh -c "echo [round $i]; exec sleep 1000"; done`
	for name, command := range map[string]string{"typed": loop, "in a script": "bash -c '" + loop + "'"} {
		t.Run(name, func(t *testing.T) {
			s := newScreen(t)
			s.enter(command, "[round 1]")
			s.press(ctrlC)
			s.expect(prompt)
			s.enter("echo [$?]", "[130]")
			s.lacks("[round 2]")
		})
	}
}
