package main

import (
	"bufio"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"unicode/utf8"

	"golang.org/x/term"
)

func isTerminal(file *os.File) bool { return term.IsTerminal(int(file.Fd())) }

// escape keeps text from the project or the network from driving the terminal.
func escape(text string) string {
	var out strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if strconv.IsPrint(r) && (r != utf8.RuneError || size > 1) {
			out.WriteRune(r)
		} else {
			out.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		}
		text = text[size:]
	}
	return out.String()
}

func escapeLines(text string) string {
	lines := strings.Split(text, "\n")
	for i, line := range lines {
		lines[i] = escape(line)
	}
	return strings.Join(lines, "\n")
}

// printNotice writes a cause as one line, and then its hint. The last hint is
// ours, whatever a file's name in the cause imitates.
func printNotice(notice string) {
	const mark = "\nhint: "
	hint := ""
	if at := strings.LastIndex(notice, mark); at >= 0 {
		notice, hint = notice[:at], escapeLines(notice[at:])
	}
	fmt.Fprintf(os.Stderr, "nsbox: %s%s\n", escape(notice), hint)
}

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
