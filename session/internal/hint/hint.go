// Package hint has the type of what nsbox tells the user: a cause, and often a fix.
package hint

import (
	"context"
	"errors"
	"fmt"
	"strings"
)

// Mark starts the fix in the text of a message. Package session documents that form.
const Mark = "\nhint: "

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

func (m Message) Error() string {
	if m.Fix == "" {
		return m.Cause.Error()
	}
	return m.Cause.Error() + Mark + m.Fix
}

func (m Message) Unwrap() error { return m.Cause }

// Of separates any error into its cause and its fix. It goes by the text,
// since the public packages beneath session cannot use this type.
func Of(err error) Message {
	text := err.Error()
	if at := strings.LastIndex(text, Mark); at >= 0 {
		return Message{reworded{text[:at], err}, text[at+len(Mark):]}
	}
	return Message{Cause: err}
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
