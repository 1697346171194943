package bwrap

import (
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"
	"syscall"
	"unicode"
)

// The priorities of syslog.
const (
	levelError   = "<3>"
	levelWarning = "<4>"
)

// report prints one line. A path in it cannot drive the terminal.
func report(level string, withLevel bool, text string) {
	var line strings.Builder
	if withLevel {
		line.WriteString(level)
	}
	line.WriteString("bwrap: ")
	for _, r := range text {
		if unicode.IsControl(r) {
			line.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			line.WriteRune(r)
		}
	}
	fmt.Fprintln(os.Stderr, line.String())
}

// describe words the errno at the end of err as libc does: with a capital.
func describe(err error) string {
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		cause := errno.Error()
		if text, ok := strings.CutSuffix(err.Error(), cause); ok {
			return text + strings.ToUpper(cause[:1]) + cause[1:]
		}
	}
	return err.Error()
}

// failed returns nil for nil, and otherwise what was being done and the bare errno.
func failed(err error, format string, args ...any) error {
	if err == nil {
		return nil
	}
	if errno, ok := errors.AsType[syscall.Errno](err); ok {
		err = errno
	}
	return fmt.Errorf("%s: %w", fmt.Sprintf(format, args...), err)
}

// refusal is a failure without an errno, in bubblewrap's words.
type refusal string

func (r refusal) Error() string { return string(r) }
