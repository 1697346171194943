package session

import (
	"cmp"
	"context"
	"fmt"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// maxNotices is how many calls of the user's command can wait. A box decides how many events there are.
const maxNotices = 4

// notifier runs the user's command, outside the box, when the agent stops or a request waits.
type notifier struct {
	waiting chan event.Event
	done    chan error
}

func startNotifier(p *plan.Plan, log *event.Log) *notifier {
	n := &notifier{make(chan event.Event, maxNotices), make(chan error, 1)}
	outside := p.Outside()
	go func() {
		var first error
		for e := range n.waiting {
			text := map[event.Kind]string{event.Stopped: "the agent has stopped", event.Requested: "a request waits: " + e.Text}[e.Kind]
			if e.End != nil {
				text = "the session has ended: " + e.End.String()
			}
			// The text comes from the box, so it is never a part of the command.
			first = cmp.Or(first, outside.Shell(context.Background(), p.Notify,
				"NSBOX_EVENT="+string(e.Kind), "NSBOX_TEXT="+escape.Text(text), "NSBOX_PROJECT="+p.Project.Path))
		}
		n.done <- first
	}()
	log.Watch(func(e event.Event) {
		if (e.Kind == event.Stopped || e.Kind == event.Requested) && len(n.waiting) < maxNotices-1 || e.Kind == event.Ended {
			n.waiting <- e
		}
	})
	return n
}

// close waits for the last call. It comes after the session's end is in the log.
func (n *notifier) close(log *event.Log) {
	log.Watch(nil)
	close(n.waiting)
	if err := <-n.done; err != nil {
		log.Say(fmt.Errorf("your notify command failed: %w", err))
	}
}
