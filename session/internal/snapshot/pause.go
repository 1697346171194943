package snapshot

import (
	"context"
	"errors"
	"fmt"
	"strconv"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A standstill is a time in which no box starts in the project, and those that can write it may be paused.
type standstill struct {
	claim   *boxes.Claim
	boxes   []boxes.Box
	clients []*control.Client
}

// keepBoxesOut fails with [boxes.ErrBusy] if a box is there that cannot be paused.
func (s *Store) keepBoxesOut(ctx context.Context) (still *standstill, err error) {
	still = &standstill{}
	for range 2 { // the last box may end between the two
		if still.claim, err = boxes.Exclude(ctx, s.state, s.project.Path); errors.Is(err, boxes.ErrBusy) {
			still.claim, still.boxes, err = boxes.Share(s.state, s.project.Path)
		}
		if !errors.Is(err, boxes.ErrBusy) {
			break
		}
	}
	return still, err
}

// pause stops every process of the boxes until end.
func (still *standstill) pause(ctx context.Context) error {
	for _, box := range still.boxes {
		client, err := control.Connect(ctx, box)
		if err == nil {
			still.clients = append(still.clients, client)
			_, err = control.Pause.Call(ctx, client, control.None{})
		}
		// A box is paused for as long as its supervisor is suspended.
		if err != nil && !errors.Is(err, control.ErrSuspended) && !errors.Is(err, control.ErrEnded) {
			err = fmt.Errorf("nothing was changed, because box %s cannot be paused: %w", box.ID, err)
			return hint.Default(err, "end it with nsbox stop --box "+box.ID+", and run the same command again")
		}
	}
	return nil
}

// around calls [Options.WhilePaused], if there is a box to call it for.
func (still *standstill) around(ctx context.Context, whilePaused func(context.Context, []string) func() error) (after func() error) {
	if whilePaused == nil || len(still.boxes) == 0 {
		return func() error { return nil }
	}
	var ids []string
	for _, box := range still.boxes {
		ids = append(ids, box.ID)
	}
	return whilePaused(ctx, ids)
}

func (still *standstill) end() {
	for _, client := range still.clients {
		client.Close()
	}
	still.claim.Close()
}

// tell lets the agents of the paused boxes know what was written.
func (still *standstill) tell(ctx context.Context, p *Plan, found *compare.Result) error {
	if len(still.boxes) == 0 {
		return nil
	}
	var names []string
	for _, ch := range found.Changes {
		if !ch.InGit() && !ch.Implied && !ch.StaysPut() {
			names = append(names, strconv.Quote(ch.Path))
		}
	}
	if len(found.Refs) > 0 || len(names) == 0 {
		names = append([]string{"the git repository"}, names...)
	}
	var err error
	news := fmt.Sprintf("the user %s, which changed %s. That was meant: read those again before you rely on them", p.deed(), words.Some(names))
	for _, box := range still.boxes {
		err = errors.Join(err, event.Append(p.store.state, box.ID, event.Event{Kind: event.Restored, Text: news}))
	}
	if err != nil {
		return fmt.Errorf("the running boxes were not told of this: %w", err)
	}
	return nil
}

// deed says what the user did, to an agent that knows its prompts but not their numbers.
func (p *Plan) deed() string {
	what := p.Title()
	if p.Turn != 0 {
		what += fmt.Sprintf(" (%q)", p.record.Turns[p.Turn-1].Label)
	}
	switch {
	case p.Session.ID == 0:
		return "merged other work into the project"
	case p.query.Alone:
		return "took back the changes of " + what
	}
	return "went back to the start of " + what
}
