// Package hint has the type of what nsbox tells the user: a cause, and often a
// fix. An error's text is its cause alone, and [Of] finds its fix.
package hint

import (
	"context"
	"errors"
	"fmt"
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

// Of returns err with the fix of the outermost message in it that has one.
func Of(err error) Message {
	for inner := err; ; {
		m, found := errors.AsType[Message](inner)
		if !found || m.Fix != "" {
			return Message{err, m.Fix}
		}
		inner = m.Cause
	}
}

// Mark is what [Text] puts between a cause and its fix.
const Mark = "\nhint: "

// Text returns the cause of err and, on a line of its own, its fix.
func Text(err error) string {
	if fix := Of(err).Fix; fix != "" {
		return err.Error() + Mark + fix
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
