package session

import (
	"context"
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/journal"
)

// maxNews bounds the events that an agent hears of at once.
const maxNews = 20

// serveChannel answers the box's own questions. It needs the box's entry.
func (r *run) serveChannel(context.Context) (cleanUp, error) {
	if r.entry == nil || r.Host.Program == "" {
		return nil, nil
	}
	listener, err := r.entry.ListenChannel()
	if err != nil {
		return nil, fmt.Errorf("cannot open the box's channel: %w", err)
	}
	told := 0 // the last event that the agent has heard of
	go guest.Serve(listener, func(question guest.Request) string {
		switch question.Op {
		case guest.WhySSH:
			return r.missing.add(question.Text)
		case guest.WhyToken:
			return r.missing.addToken(r.GitHub != nil)
		case guest.Start:
			return r.current().Brief()
		case guest.Turn, guest.News:
			if question.Op == guest.Turn {
				r.turns.mark(question.Text)
			}
			for _, line := range r.entry.News() {
				r.journal.Add(journal.Event{Kind: journal.Restored, Text: line})
			}
			events := r.journal.Since(told)
			if len(events) > 0 {
				told = events[len(events)-1].Number
			}
			return r.news(events[max(0, len(events)-maxNews):])
		}
		return explain.Inside(r.current(), question).String()
	})
	return func(context.Context) { listener.Close() }, nil
}

// news tells an agent what happened, with the line to ask the user for.
func (r *run) news(events []journal.Event) string {
	var text strings.Builder
	for _, e := range events {
		headline, details, _ := strings.Cut(e.Text, "\n")
		text.WriteString("nsbox: " + escape.Text(headline) + ".")
		if e.Waiting {
			text.WriteString(" If the work needs it, ask the user to run this in another terminal, and then retry: " + r.AllowCommand(allowArguments(e)))
		}
		text.WriteString("\n")
		for line := range strings.Lines(details) {
			text.WriteString("  " + escape.Text(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return text.String()
}

// allowArguments returns what nsbox allow needs to answer an event. With
// nothing, it asks the user about each one that waits.
func allowArguments(e journal.Event) string {
	switch e.Option {
	case "":
		return ""
	case config.AllowHost.Name:
		return hostpath.Quote(e.Value)
	}
	return "--" + e.Option + " " + hostpath.Quote(e.Value)
}
