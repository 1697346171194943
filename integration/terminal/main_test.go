//go:build linux

// Package terminal tests job control and signals, on a real pty.
package terminal

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 3 && os.Args[1] == "probe" {
		probe(os.Args[2] == "raw")
		return
	}
	rig.Main(m)
}

// probe reports each signal and each key, until it reads a q. In raw mode it
// handles Ctrl-Z itself, as editors and agents do.
func probe(raw bool) {
	signals := make(chan os.Signal, 16)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM, syscall.SIGWINCH, syscall.SIGCONT, syscall.SIGUSR1, syscall.SIGHUP)
	var cooked *term.State
	if raw {
		cooked, _ = term.MakeRaw(0)
	}
	go func() {
		count := map[os.Signal]int{}
		for sig := range signals {
			if raw && sig == syscall.SIGCONT {
				_, _ = term.MakeRaw(0)
			}
			count[sig]++
			width, height, _ := term.GetSize(0)
			fmt.Printf("[%s #%d %dx%d]\r\n", unix.SignalName(sig.(syscall.Signal)), count[sig], width, height)
		}
	}()
	fmt.Print("[ready]\r\n")
	for keys := bufio.NewReader(os.Stdin); ; {
		switch key, err := keys.ReadByte(); {
		case err != nil || key == 'q':
			return // leaving the terminal raw, like a crash
		case key == 0x1a:
			_ = term.Restore(0, cooked)
			_ = syscall.Kill(0, syscall.SIGTSTP)
		case key != '\n':
			fmt.Printf("[key %c]\r\n", key)
		}
	}
}
