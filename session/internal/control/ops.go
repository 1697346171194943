package control

import "github.com/nsbox/nsbox/session/internal/journal"

// Op names an operation, and ties together the types of its request and reply.
// To add one, declare it here and give it a handler in session/serve.go.
type Op[Request, Reply any] string

// None is a request or a reply that says nothing.
type None struct{}

// The operations.
const (
	// News returns the events after the one with the given number.
	News Op[int, []journal.Event] = "news"
)
