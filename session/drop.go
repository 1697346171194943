package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot"
)

// DropPlan is the deletion of a fork, with its sessions and chats, that has not been carried out yet. Until it is closed,
// an apply of the fork fails, and the start of a box there waits.
type DropPlan struct {
	Lost    []string   // the fork's new files, commits and the like that the project does not have
	LeftOut []Omission // the fork's new paths that cannot be compared or applied
	Problem error      // why nsbox cannot tell what would be lost, or nil

	// Unmerged is the project's name for the fork's commits, if some are not merged yet. They outlast the fork.
	Unmerged string
	// Options is as in a [Diff].
	Options string

	in     stores
	locked *fork.Locked
}

// PlanDrop locks a fork, and finds what would be lost with it. It fails if a box runs there.
func (h *History) PlanDrop(ctx context.Context, name string) (*DropPlan, error) {
	in, f, err := h.findFork(name)
	if err != nil {
		return nil, err
	}
	p := &DropPlan{Options: in.OptionsToFindProject(), in: in}
	if p.locked, err = f.LockToDrop(); errors.Is(err, fork.ErrInUse) {
		return nil, hint.Of(err).Hint("end its box first: nsbox stop%s --fork %s", p.Options, name)
	} else if err != nil {
		return nil, err
	}
	repositories := in.repositoriesOf(f)
	p.Problem = p.findLoss(ctx, repositories)
	if branch, commits, _ := repositories.Log(ctx, "--format=%h", "-1"); commits != "" { // findLoss has met any failure
		p.Unmerged = branch
	}
	return p, nil
}

// Drop is [History.PlanDrop] and then [DropPlan.Apply]. Unless the plan is safe, approve has to return nil first.
func (h *History) Drop(ctx context.Context, name string, approve func() error) error {
	p, err := h.PlanDrop(ctx, name)
	if err != nil {
		return err
	}
	defer p.Close()
	if !p.Safe() {
		if err := approve(); err != nil {
			return err
		}
	}
	return p.Apply(ctx)
}

func (p *DropPlan) findLoss(ctx context.Context, f fork.Repositories) error {
	if complete, err := f.Complete(); !complete {
		return err // no box has run in a copy that was cut short
	}
	var unsaved []string
	work, err := unappliedWork(ctx, p.in, fork.Query{Repositories: f, ToDrop: true})
	if err == nil {
		defer work.Close()
		unsaved, err = work.Unsaved(ctx)
	}
	if err != nil {
		return fmt.Errorf("cannot tell whether all of the fork %s was applied: %w", f.Name, err)
	}
	behind := slices.DeleteFunc(work.Behind, func(path string) bool { return slices.Contains(unsaved, path) })
	p.Lost, p.LeftOut = slices.Concat(work.Lacking(ctx), behind, unsaved), omissionsOf(work.LeftOut)
	return nil
}

// Safe reports whether nsbox can show that the project has all that is new in the fork.
func (p *DropPlan) Safe() bool { return p.Problem == nil && len(p.Lost)+len(p.LeftOut) == 0 }

// Apply deletes the fork, whether or not that is safe. Call it before Close.
func (p *DropPlan) Apply(ctx context.Context) error {
	if p.locked == nil {
		return os.ErrClosed
	}
	if err := flushProject(p.in); err != nil {
		return err
	}
	sessions := p.in.of(p.locked.Files(), snapshot.Options{})
	if _, err := os.Lstat(sessions.Dir()); err == nil {
		if err := sessions.Remove(ctx); err != nil {
			return err
		}
	}
	return p.locked.Delete()
}

// Close unlocks the fork.
func (p *DropPlan) Close() {
	if p.locked != nil {
		p.locked.Unlock()
		p.locked = nil
	}
}

// flushProject waits until the project is on disk. Git, an editor or cp may just have put the fork's work there, and a
// power cut after the drop would lose both copies.
func flushProject(in stores) error {
	folders := []string{in.Project.Path}
	if git, err := gitFor(in.Inputs).repositoryOf(in.Project.Path); err == nil && git.CommonDir() != "" && !hostpath.Within(in.Project.Path, git.CommonDir()) {
		folders = append(folders, git.CommonDir())
	}
	for _, folder := range folders {
		if err := safefs.SyncAll(safefs.Cwd, folder); err != nil && !safefs.Missing(err) {
			return safefs.PathError("flush", folder, err)
		}
	}
	return nil
}
