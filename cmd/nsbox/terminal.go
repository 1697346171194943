package main

import (
	"bufio"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"sync"
	"syscall"

	"golang.org/x/sys/unix"
	"golang.org/x/term"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func useColor() bool {
	return isTerminal(os.Stdout) && os.Getenv("NO_COLOR") == "" && os.Getenv("TERM") != "dumb"
}

// printNotice prints an error or a notice, with its fix, on standard error.
func printNotice(notice error) { fmt.Fprintln(os.Stderr, "nsbox:", escape.Error(notice)) }

// printNotices prints each notice that is not nil.
func printNotices(notices ...error) {
	for _, notice := range notices {
		if notice != nil {
			printNotice(notice)
		}
	}
}

// newProgress returns a display that rewrites one line on a terminal, and
// otherwise says once that a walk is under way.
func newProgress(what string) func(files, bytes int64, done bool) {
	told := false
	return func(files, bytes int64, done bool) {
		switch terminal := isTerminal(os.Stderr); {
		case terminal && done:
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(os.Stderr, "\r\x1b[Knsbox: %s: %d files, %d MiB read (Ctrl-C stops)", what, files, bytes>>20)
		case !done && !told:
			told = true
			fmt.Fprintf(os.Stderr, "nsbox: %s: %d files, %d MiB read so far\n", what, files, bytes>>20)
		}
	}
}

// answers is shared by all questions, so that the buffer of one does not swallow the answer to the next.
var answers = sync.OnceValue(func() *bufio.Reader { return bufio.NewReader(os.Stdin) })

// ask reports whether the user answers yes. It fails if there is no answer to read.
func ask(question string) (yes bool, err error) {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, err := answers().ReadString('\n')
	if err != nil || !isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr)
	}
	if err != nil && answer == "" {
		return false, hint.Errorf("no answer was given").Hint("run this in a terminal, and answer y or n")
	}
	answer = strings.ToLower(strings.TrimSpace(answer))
	return answer == "y" || answer == "yes", nil
}

// confirm returns nil if the user answers yes, or has given --yes.
func (call *invocation) confirm(question string) error {
	if call.on("yes") {
		return nil
	}
	if yes, _ := ask(question); !yes { // no answer is a no
		return hint.Errorf("nothing was changed").Hint("answer y, or add --yes")
	}
	return nil
}

// readFreshLine asks a question, and reads a line that was typed after it. What was typed ahead,
// or what a box made the terminal send, is no answer. Ctrl-C and a hang-up give an error.
func readFreshLine(question string) (string, error) {
	ending := make(chan os.Signal, 1)
	signal.Notify(ending, syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP)
	defer signal.Stop(ending)
	stdin := int(os.Stdin.Fd())
	if err := unix.IoctlSetInt(stdin, unix.TCFLSH, unix.TCIFLUSH); err != nil {
		return "", err
	}
	fmt.Fprint(os.Stderr, question) // it is asked after the flush, which would otherwise drop a quick answer
	// A blocking read could not be cancelled by a signal, and would later take the first keys meant for the command.
	for len(ending) == 0 {
		if ready, _ := unix.Poll([]unix.PollFd{{Fd: int32(stdin), Events: unix.POLLIN}}, 50); ready > 0 {
			return answers().ReadString('\n')
		}
	}
	fmt.Fprintln(os.Stderr)
	return "", session.Interrupted{Signal: (<-ending).(syscall.Signal)}
}
