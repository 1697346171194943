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

// An exclusion keeps new boxes from starting in some folders while nsbox writes them. It also lists the running boxes
// that can write those folders. Each of them stays paused for as long as its client is open.
type exclusion struct {
	claims  []*boxes.Claim
	boxes   []boxes.Box
	clients []*control.Client
}

// add excludes boxes from one more folder. It fails with [boxes.ErrBusy] if a box that cannot be paused is there.
func (excluded *exclusion) add(stateDir, folder string) error {
	claim, running, err := boxes.Exclude(stateDir, folder)
	if err == nil {
		excluded.claims = append(excluded.claims, claim)
	}
	for _, box := range running {
		if !slices.ContainsFunc(excluded.boxes, func(b boxes.Box) bool { return b.ID == box.ID }) {
			excluded.boxes = append(excluded.boxes, box)
		}
	}
	return err
}

func (excluded *exclusion) end() {
	for _, client := range excluded.clients {
		client.Close()
	}
	for _, claim := range excluded.claims {
		claim.Close()
	}
}

// pause stops every process of the boxes that can write the folders, until resume is called. The argument of resume
// tells their agents what was written meanwhile. It is empty if nothing was.
func (in stores) pause(ctx context.Context, folders []string) (resume func(message string) error, err error) {
	excluded := &exclusion{}
	defer func() {
		if err != nil {
			excluded.end()
		}
	}()
	// The lock on a folder covers all that is beneath it, so a second lock on an inner folder would fail.
	folders = slices.DeleteFunc(slices.Clone(folders), func(inner string) bool {
		return slices.ContainsFunc(folders, func(outer string) bool { return outer != inner && hostpath.Within(outer, inner) })
	})
	for _, folder := range folders {
		if err := excluded.add(in.State, folder); err != nil {
			return nil, err
		}
	}
	var ids []string
	for _, box := range excluded.boxes {
		client, err := control.Connect(ctx, box)
		if err == nil {
			excluded.clients = append(excluded.clients, client)
			_, err = control.Pause.Call(ctx, client, control.None{})
		}
		// A box whose supervisor is suspended is paused already.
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
	return func(message string) (err error) {
		defer excluded.end()
		if message == "" {
			return nil
		}
		for _, after := range afterWriting {
			err = errors.Join(err, after())
		}
		for _, id := range ids {
			if untold := event.Append(in.State, id, event.Event{Kind: event.Restored, Text: message}); untold != nil {
				err = errors.Join(err, fmt.Errorf("box %s was not told of this: %w", id, untold))
			}
		}
		return err
	}, nil
}
