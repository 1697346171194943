package repo

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/event"
)

// RefMoved returns the event for a ref that a box has moved. A value is an object name, or the name
// of another ref. It is empty where the ref does not exist.
func RefMoved(gitDir, name, from, to string) event.Event {
	spell := func(value string) string {
		if strings.HasPrefix(value, "refs/") {
			return "ref: " + value
		}
		return value
	}
	return event.Event{Kind: event.RefMoved, Subject: name, Ref: &event.Ref{Repository: gitDir, From: spell(from), To: spell(to)}}
}
