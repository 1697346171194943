package session

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/turns"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxNews bounds the events that an agent hears of at once.
const maxNews = 20

// channel answers the box's own questions, and its agent's hooks.
type channel struct {
	live    *liveBox
	chats   *chatCopy
	missing *missingKeys
	git     *repositories
	turns   *turns.Tracker
	watch   *watch

	unheard event.Reader // finds the events that the agent has yet to hear of
}

func newChannel(live *liveBox, chats *chatCopy, missing *missingKeys, git *repositories, turns *turns.Tracker, watch *watch) *channel {
	return &channel{live, chats, missing, git, turns, watch, live.follow(event.Refused, event.Granted, event.Restored, event.Covered, event.Killed)}
}

func (c *channel) serve(context.Context) (cleanUp, error) {
	if c.live.entry == nil || c.live.plan().Host.Program == "" {
		return nil, nil
	}
	listener, err := c.live.entry.ListenChannel()
	if err != nil {
		return nil, fmt.Errorf("cannot open the box's channel: %w", err)
	}
	go guest.Serve(listener, c.answer)
	return func(context.Context) { listener.Close() }, nil
}

// answer gets one question at a time.
func (c *channel) answer(question guest.Request) (reply string) {
	p := c.live.plan()
	switch question.Op {
	case guest.WhyPath, guest.WhyHost, guest.WhyProgram, guest.WhyVariable:
		return explain.Inside(p, question).String()
	case guest.WhySSH:
		return c.missing.addHost(question.Text)
	case guest.WhyToken:
		return c.missing.addToken(p.GitHub != nil)
	case guest.Fetch:
		if err := mirror(context.Background(), p); err != nil {
			return "the project's branches cannot be read, so these may be old"
		}
	case guest.Start:
		c.turns.Greet()
		return p.Brief()
	case guest.Chat:
		c.chats.name(question.Text)
	case guest.Turn:
		c.live.log.Add(event.Event{Kind: event.Turn, Text: firstLine(question.Text)})
		c.watch.catchUp()
		c.turns.Prompt(question.Text)
		c.live.changeIfRunning(func(box *nsbox.Box) {
			c.git.copies.catchUp(c.live.running, func() (func(), error) { return box.Pause(c.live.running) })
		})
		fallthrough
	case guest.News:
		c.git.copies.afterTool()
		return c.news()
	case guest.Call:
		c.turns.Call(question.Text)
	case guest.Done:
		c.turns.Done(strings.Fields(question.Text))
	case guest.Stop:
		c.turns.Stop()
		c.live.log.Add(event.Event{Kind: event.Stopped})
	}
	return ""
}

// news tells the agent what has happened to its box since it last heard, and which command to ask the user for.
func (c *channel) news() string {
	p := c.live.plan()
	events, _ := c.unheard.Next() // the user hears at exit if the record has failed
	events = slices.DeleteFunc(events, func(e event.Event) bool { return e.Expected })
	waiting := sync.OnceValues(p.RequestStore().Waiting)
	var text strings.Builder
	for _, e := range events[max(0, len(events)-maxNews):] {
		headline, details, _ := strings.Cut(hint.Text(e.Message()), "\n")
		text.WriteString("nsbox: " + escape.Text(headline) + ".")
		if list, _ := waiting(); requests.StateIn(list, e.Request) == requests.Waiting {
			text.WriteString(" If the work needs it, ask the user to run this in another terminal, and then retry: " + p.AllowCommand(allowArguments(e.Grant)))
		}
		text.WriteString("\n")
		for line := range strings.Lines(details) {
			text.WriteString("  " + escape.Text(strings.TrimSuffix(line, "\n")) + "\n")
		}
	}
	return text.String()
}

// allowArguments returns what nsbox allow needs to give a grant. With
// nothing, it asks the user about each request that waits.
func allowArguments(grant *event.Option) string {
	switch {
	case grant == nil:
		return ""
	case grant.Name == config.AllowHost.Name:
		return hostpath.Quote(string(grant.Value))
	}
	return planOption(*grant).String()
}

// optionOf returns the option that a yes to a request gives.
func optionOf(r requests.Request) plan.Option { return plan.Option{Name: r.Option, Value: r.Value} }

func planOption(o event.Option) plan.Option { return plan.Option{Name: o.Name, Value: string(o.Value)} }

func eventOption(o plan.Option) *event.Option {
	return &event.Option{Name: o.Name, Value: words.Exact(o.Value)}
}

// firstLine returns enough of a prompt to know it by.
func firstLine(prompt string) string {
	line, _, _ := strings.Cut(strings.TrimSpace(prompt), "\n")
	return strings.ToValidUTF8(line[:min(len(line), 80)], "")
}
