package session

import (
	"context"
	"errors"
	"os"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Drop deletes a fork, with its sessions and chats. Unless nsbox can show that the project has all that is new in the
// fork, approve has to return nil.
func (h *History) Drop(ctx context.Context, name string, approve func() error) error {
	in, f, err := h.findFork(name)
	if err != nil {
		return err
	} else if f == nil {
		return hint.Errorf("drop needs the name of a fork").Hint("nsbox forks lists them")
	}
	dropped := hint.Errorf("dropped the fork %s", name)
	err = f.Drop(func() error {
		repositories := in.repositoriesOf(f)
		if loss := in.lossOf(ctx, repositories); loss != nil {
			h.Request.notify(loss)
			if err := approve(); err != nil {
				return err
			}
		}
		if ref, unmerged, _ := repositories.Log(ctx, "--format=%h", "-1"); unmerged != "" { // a failure has been asked about
			dropped = hint.Errorf("dropped the fork %s, and its commits stay on %s", name, ref).Hint("git merge %s takes them", ref)
		}
		if err := in.flushProject(); err != nil {
			return err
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
		h.Request.notify(dropped)
	}
	return err
}

// lossOf says what would be lost with a fork, if anything.
func (in stores) lossOf(ctx context.Context, f fork.Repositories) error {
	if complete, err := f.Complete(); !complete {
		return err
	}
	var unsaved []string
	work, err := in.workOf(ctx, fork.Query{Repositories: f, ToDrop: true})
	if err == nil {
		defer work.Close()
		unsaved, err = work.Unsaved(ctx)
	}
	if err != nil {
		return hint.Errorf("cannot tell whether all of the fork %s was applied: %w", f.Name, err)
	}
	lost := quoteAll(slices.Concat(work.Lacking(ctx), slices.DeleteFunc(work.Behind, func(path string) bool { return slices.Contains(unsaved, path) }), unsaved))
	for _, o := range work.LeftOut {
		lost = append(lost, omissions([]tree.Omission{o}))
	}
	if len(lost) == 0 {
		return nil
	}
	return hint.Errorf("not applied from the fork %s: %s", f.Name, words.Some(lost)).
		Hint("what you applied and have overwritten since counts too; nsbox diff%s --fork %s shows the fork's work", in.OptionsToFindProject(), f.Name)
}

// flushProject waits until the project is on disk. Git, an editor or cp may just have put the fork's work there.
func (in stores) flushProject() error {
	folders := []string{in.Project.Path}
	if git, err := in.gitOf(in.Project.Path); err == nil && git.CommonDir() != "" && !hostpath.Within(in.Project.Path, git.CommonDir()) {
		folders = append(folders, git.CommonDir())
	}
	for _, folder := range folders {
		if err := safefs.SyncAll(safefs.Cwd, folder); err != nil && !safefs.Missing(err) {
			return safefs.PathError("flush", folder, err)
		}
	}
	return nil
}
