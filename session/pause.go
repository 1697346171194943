package session

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// A standstill is a time in which no box starts in some folders, and those that can write them may be paused.
type standstill struct {
	claims  []*boxes.Claim
	boxes   []boxes.Box
	clients []*control.Client
}

// keepBoxesOut fails with [boxes.ErrBusy] if a box is in the folder that cannot be paused.
func (still *standstill) keepBoxesOut(stateDir, folder string) error {
	claim, running, err := boxes.Exclude(stateDir, folder)
	if err == nil {
		still.claims = append(still.claims, claim)
	}
	for _, box := range running {
		if !slices.ContainsFunc(still.boxes, func(b boxes.Box) bool { return b.ID == box.ID }) {
			still.boxes = append(still.boxes, box)
		}
	}
	return err
}

func (still *standstill) end() {
	for _, client := range still.clients {
		client.Close()
	}
	for _, claim := range still.claims {
		claim.Close()
	}
}

// pause stops every process of the boxes that can write some folders, until resume.
// That passes the news, if there is any, to their agents.
func (in stores) pause(ctx context.Context, folders []string) (resume func(news string) error, err error) {
	still := &standstill{}
	defer func() {
		if err != nil {
			still.end()
		}
	}()
	// A claim covers all beneath its folder, and would stand in the way of a second one there.
	folders = slices.DeleteFunc(slices.Clone(folders), func(inner string) bool {
		return slices.ContainsFunc(folders, func(outer string) bool { return outer != inner && hostpath.Within(outer, inner) })
	})
	for _, folder := range folders {
		if err := still.keepBoxesOut(in.State, folder); err != nil {
			return nil, err
		}
	}
	var ids []string
	for _, box := range still.boxes {
		client, err := control.Connect(ctx, box)
		if err == nil {
			still.clients = append(still.clients, client)
			_, err = control.Pause.Call(ctx, client, control.None{})
		}
		// A box is paused for as long as its supervisor is suspended.
		if err != nil && !errors.Is(err, control.ErrSuspended) && !errors.Is(err, control.ErrEnded) {
			err = fmt.Errorf("nothing was changed, because box %s cannot be paused: %w", box.ID, err)
			return nil, hint.Default(err, "end it with nsbox stop --box "+box.ID+", and run the same command again")
		}
		ids = append(ids, box.ID)
	}
	var afterWriting []func() error
	for _, folder := range folders {
		if len(ids) > 0 {
			afterWriting = append(afterWriting, in.whileUndoing(folder)(ctx, ids))
		}
	}
	return func(news string) (err error) {
		defer still.end()
		if news == "" {
			return nil
		}
		for _, after := range afterWriting {
			err = errors.Join(err, after())
		}
		for _, id := range ids {
			if untold := event.Append(in.State, id, event.Event{Kind: event.Restored, Text: news}); untold != nil {
				err = errors.Join(err, fmt.Errorf("box %s was not told of this: %w", id, untold))
			}
		}
		return err
	}, nil
}
