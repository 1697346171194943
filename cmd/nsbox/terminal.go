package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strings"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/session/escape"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

func printNotice(notice string) { fmt.Fprintln(os.Stderr, "nsbox:", escape.Message(notice)) }

// newProgress returns a display that rewrites one line on a terminal, and
// otherwise says once that a walk is under way.
func newProgress() func(files, bytes int64, done bool) {
	told := false
	return func(files, bytes int64, done bool) {
		switch terminal := isTerminal(os.Stderr); {
		case terminal && done:
			fmt.Fprint(os.Stderr, "\r\x1b[K")
		case terminal:
			fmt.Fprintf(os.Stderr, "\r\x1b[Knsbox: snapshot: %d files, %d MiB read (Ctrl-C stops)", files, bytes>>20)
		case !done && !told:
			told = true
			fmt.Fprintf(os.Stderr, "nsbox: snapshot: %d files, %d MiB read so far\n", files, bytes>>20)
		}
	}
}

// confirm returns nil if the user answers yes.
func confirm(question string) error {
	fmt.Fprint(os.Stderr, question, " [y/N] ")
	answer, err := bufio.NewReader(os.Stdin).ReadString('\n')
	if err != nil || !isTerminal(os.Stdin) {
		fmt.Fprintln(os.Stderr)
	}
	if answer = strings.ToLower(strings.TrimSpace(answer)); answer != "y" && answer != "yes" {
		return errors.New("nothing was changed\nhint: answer y, or add --yes")
	}
	return nil
}
