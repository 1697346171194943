// Package hint has the type of what nsbox tells the user: a cause, and often a
// fix. An error's text is its cause alone, and [Of] finds its fix.
package hint

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
)

// Message is an error, or a notice, with what to do about it.
type Message struct {
	Cause error
	Fix   string // may be empty
}

// Errorf returns a message whose cause is formatted as by [fmt.Errorf].
func Errorf(format string, args ...any) Message { return Message{Cause: fmt.Errorf(format, args...)} }

// Hint returns m with a fix, which is formatted as by [fmt.Sprintf].
func (m Message) Hint(format string, args ...any) Message {
	m.Fix = fmt.Sprintf(format, args...)
	return m
}

func (m Message) Error() string { return m.Cause.Error() }
func (m Message) Unwrap() error { return m.Cause }

// Of returns err with its fix, which is that of the outermost message in it that has one.
// For errors that were joined, it has the fix of each, on lines of their own.
func Of(err error) Message { return Message{err, strings.Join(addFixes(nil, err), "\n")} }

// fix also lets addFixes see through a pointer to a message, and through a type that embeds one.
func (m Message) fix() string { return m.Fix }

func addFixes(fixes []string, err error) []string {
	if m, ok := err.(interface{ fix() string }); ok && m.fix() != "" {
		if slices.Contains(fixes, m.fix()) {
			return fixes
		}
		return append(fixes, m.fix())
	}
	if joined, ok := err.(interface{ Unwrap() []error }); ok {
		for _, inner := range joined.Unwrap() {
			fixes = addFixes(fixes, inner)
		}
	} else if inner := errors.Unwrap(err); inner != nil {
		return addFixes(fixes, inner)
	}
	return fixes
}

// Mark is what [Text] puts between a cause and its fix.
const Mark = "\nhint: "

// Text returns the cause of err and, on a line of its own, its fix.
func Text(err error) string { return join(err, Mark) }

// Line is [Text] for a place that has room for only one line.
func Line(err error) string { return join(err, "; ") }

func join(err error, between string) string {
	if fix := Of(err).Fix; fix != "" {
		return err.Error() + between + fix
	}
	return err.Error()
}

// Default adds a fix to an error that has none, and is no cancellation.
func Default(err error, fix string) error {
	if errors.Is(err, context.Canceled) || Of(err).Fix != "" {
		return err
	}
	return Message{err, fix}
}

// Reword returns a message with another text that still matches err in [errors.Is].
func Reword(err error, text string) Message { return Message{Cause: reworded{text, err}} }

type reworded struct {
	text string
	err  error
}

func (r reworded) Error() string { return r.text }
func (r reworded) Unwrap() error { return r.err }
