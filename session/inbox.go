package session

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"

	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxOnScreen bounds the requests that are asked about at once. The others keep waiting.
const maxOnScreen = 20

// inbox is a session's way to the project's requests, and to the user's answers. Any goroutine may add to it.
type inbox struct {
	store     requests.Store
	ask       func([]requests.Request) ([]bool, error) // nil if nobody can answer
	log       *event.Log
	findAgain string          // the options with which nsbox allow finds the project
	asked     map[string]bool // the IDs that the user has seen, which the exit does not ask about again
	asking    atomic.Bool     // a question is on the screen

	mu   sync.Mutex
	made map[string]bool // the IDs of this session's requests
}

func newInbox(in *plan.Inputs, ask func([]requests.Request) ([]bool, error), log *event.Log) *inbox {
	return &inbox{store: in.RequestStore(), ask: ask, log: log, findAgain: in.OptionsToFindProject(), asked: map[string]bool{}, made: map[string]bool{}}
}

// of returns the inbox for the requests of a folder. If that is not the project, each question names it.
func (b *inbox) of(folder *plan.Inputs) *inbox {
	if folder.Project.Path == b.store.Project {
		return b
	}
	other := newInbox(folder, nil, b.log)
	if b.ask != nil {
		other.ask = func(list []requests.Request) ([]bool, error) {
			list = slices.Clone(list)
			for i := range list {
				list[i].Text = fmt.Sprintf("in %q, %s", folder.Project.Path, list[i].Text)
			}
			return b.show(list)
		}
	}
	return other
}

// show puts a question on the screen, and waits for the answers.
func (b *inbox) show(list []requests.Request) ([]bool, error) {
	b.asking.Store(true)
	defer b.asking.Store(false)
	return b.ask(list)
}

// add stores a request, and reports whether it waits for an answer.
func (b *inbox) add(ctx context.Context, r requests.Request) (waits bool) {
	state, err := b.store.Add(ctx, r)
	if err != nil {
		b.log.SayAtExit(fmt.Errorf("nsbox allow will lack some of this session's requests: %w", err))
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if state == requests.Waiting && !b.made[r.ID] {
		b.log.Add(event.Event{Kind: event.Requested, Subject: r.Subject, Text: describe(r), Request: r.ID})
	}
	b.made[r.ID] = true
	return state == requests.Waiting
}

// answers returns a function that gives the state of a request as it is now. If the store cannot
// be read, every state is empty, which is never a yes. What is wrong with the store is said by add.
func (b *inbox) answers() func(id string) requests.State {
	all, _ := b.store.All()
	return func(id string) requests.State { return requests.StateIn(all, id) }
}

// withdraw drops the waiting requests that need no answer any more. After a failure the user is only asked needlessly.
func (b *inbox) withdraw(ctx context.Context, isSettled func(requests.Request) bool) {
	_ = b.store.Withdraw(ctx, isSettled)
}

// askBeforeStart asks about what a plan lacks, before the box starts, and returns the plan with the answers.
func (b *inbox) askBeforeStart(ctx context.Context, p *plan.Plan) (_ *plan.Plan, err error) {
	for { // a yes can bring up other requests, as one to a variable that names a folder does
		for _, r := range p.Requests {
			b.add(ctx, r)
		}
		if err := b.askAbout(ctx, p.Requests); errors.As(err, new(Interrupted)) {
			return nil, err
		} else if err != nil {
			break
		}
		if p, err = p.WithAnswers(); err != nil {
			return nil, err
		}
	}
	if p.Refusal == nil {
		b.log.Say(b.nameWaiting("the box does without", p.Requests))
	}
	return p, nil
}

var errUnanswered = errors.New("there is no answer")

// askAbout asks about those that this session has not asked about yet. It returns nil if the user has answered.
func (b *inbox) askAbout(ctx context.Context, list []requests.Request) error {
	list = slices.DeleteFunc(slices.Clone(list), func(r requests.Request) bool { return b.asked[r.ID] })
	if b.ask == nil || len(list) == 0 {
		return errUnanswered
	}
	for _, r := range list {
		b.asked[r.ID] = true
	}
	list = list[:min(len(list), maxOnScreen)]
	answers, err := b.show(list)
	if err != nil || len(answers) != len(list) {
		return cmp.Or(err, errUnanswered)
	}
	for i, r := range list {
		if err := answer(ctx, b.store, r, answers[i]); err != nil {
			b.log.Say(err)
		} else if answers[i] {
			b.log.Add(event.Event{Kind: event.Granted, Subject: r.Subject, Text: "the user has allowed " + describe(r), Request: r.ID})
		}
	}
	return nil
}

// nameWaiting returns one line that names some requests, or nil if there are none.
func (b *inbox) nameWaiting(lead string, list []requests.Request) error {
	var names []string
	for _, r := range list {
		names = append(names, describe(r))
	}
	if len(names) == 0 {
		return nil
	}
	return fmt.Errorf("%s %s; to decide, run: nsbox allow%s", lead, words.First(maxOnScreen, names), b.findAgain)
}

// askAtExit asks about what the box made and may not hand over. It returns the session's requests that still wait.
func (b *inbox) askAtExit(ctx context.Context) []requests.Request {
	held := func() []requests.Request {
		return slices.DeleteFunc(b.waiting(), func(r requests.Request) bool { return !r.IsChange() })
	}
	if open := slices.DeleteFunc(held(), func(r requests.Request) bool { return b.asked[r.ID] }); len(open) > 0 && b.ask != nil {
		b.log.Flush()
		_ = b.askAbout(ctx, open) // without an answer they keep waiting
	}
	b.log.SayAtExit(b.nameWaiting("held for your review:", held()))
	return b.waiting()
}

// waiting returns the requests of this session that have no answer.
func (b *inbox) waiting() []requests.Request {
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.made) == 0 {
		return nil
	}
	all, _ := b.store.Waiting() // add has said what is wrong with the store
	return slices.DeleteFunc(all, func(r requests.Request) bool { return !b.made[r.ID] })
}

// describe names what a request is about, in a few words.
func describe(r requests.Request) string {
	switch r.Kind {
	case requests.Masked:
		return fmt.Sprintf("the secrets in %q", r.Subject)
	case requests.Port:
		return "your port " + r.Subject
	case requests.Nested:
		return "sandboxes of its own"
	}
	return strconv.Quote(r.Subject)
}
