package session

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Drop deletes a fork, with its sessions and chats. If it holds work that was not applied, approve has to return nil.
func (h *History) Drop(ctx context.Context, name string, approve func() error) error {
	in, f, err := h.findFork(name)
	if err != nil {
		return err
	} else if f == nil {
		return hint.Errorf("drop needs the name of a fork").Hint("nsbox forks lists them")
	}
	err = f.Drop(func() error {
		if loss := in.lossOf(ctx, f); loss != nil {
			h.Request.notify(loss)
			if err := approve(); err != nil {
				return err
			}
		}
		sessions := in.of(f.Files(), snapshot.Options{})
		if _, err := os.Lstat(sessions.Dir()); err != nil {
			return nil //nolint:nilerr // it had no session
		}
		return sessions.Remove(ctx)
	})
	if errors.Is(err, fork.ErrInUse) {
		return hint.Of(err).Hint("end its box first: nsbox stop%s --fork %s", in.OptionsToFindProject(), name)
	} else if err == nil {
		h.Request.notify(hint.Errorf("dropped the fork %s", name))
	}
	return err
}

// lossOf says what would be lost with a fork, if anything.
func (in stores) lossOf(ctx context.Context, f *fork.Fork) error {
	if complete, err := f.Complete(); !complete {
		return err
	}
	work, err := in.workOf(ctx, f, nil)
	if err != nil {
		return hint.Errorf("cannot tell whether all of the fork %s was applied: %w", f.Name, hint.Of(err).Cause)
	}
	defer work.Close()
	lost := quoteAll(slices.Concat(work.Paths, work.Ignored, work.Behind))
	for _, o := range work.LeftOut {
		if isNewCache := o.New && o.Reason == tree.Rebuildable; !isNewCache {
			lost = append(lost, omissions([]tree.Omission{o}))
		}
	}
	if len(work.Commits) > 0 {
		lost = slices.Insert(lost, 0, "its commits")
	}
	if len(lost) == 0 {
		return nil
	}
	return hint.Errorf("not applied from the fork %s: %s", f.Name, words.Some(lost))
}
