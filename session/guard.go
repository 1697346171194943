package session

import (
	"context"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/journal"
)

// A box stays paused while the guard cannot check it. It cannot take Ctrl-C
// then, so in the end it is shut down.
const (
	blindPatience = 30 * time.Second
	blindRetry    = 200 * time.Millisecond
)

func (r *run) guardGit(ctx context.Context) (cleanUp, error) {
	if r.Git == nil {
		return nil, nil
	}
	guard, err := r.Git.Start(ctx, filepath.Join(r.State, "git"))
	if err != nil {
		return nil, err
	}
	r.guard = guard
	r.caller.notify(aboutFindings("from a box that was killed, or from you since: ", guard.Earlier, "repeat it once no box runs")...)
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	guard.Notify(gitguard.Events{
		Found:  func(f gitguard.Finding) { r.onFinding(running, f) },
		Blind:  func() { r.pauseUntilChecked(running) },
		Unseen: func(records []string) { go r.protectWorktrees(running, records) },
	})
	return func(context.Context) {
		ended()
		leftovers := guard.Leftovers(r.inSandboxHome)
		findings, err := guard.Finish()
		r.repairs = slices.Concat(r.repairs, aboutFindings("", findings, "repeat it when no box runs in this repository"), leftovers, []error{err})
	}, nil
}

// protectWorktrees makes the records of worktrees read-only, as a start would have.
func (r *run) protectWorktrees(ctx context.Context, records []string) {
	// A host that cannot pause a box or add a mount has only the protection of the start.
	_, _ = r.inTurn(ctx, func(g *granting) error {
		resume, err := g.live.Pause(ctx)
		if err != nil {
			return err
		}
		defer resume()
		// A new mount would uncover a hidden file that the box has moved into a record.
		for _, held := range g.held {
			if notices := held.MoveBack(); len(notices) > 0 {
				r.caller.notify(notices...)
				return nil
			}
		}
		return g.live.AddMounts(g.current().Tree.ReadOnlyRecords(records)...)
	})
}

// inSandboxHome returns the host's path for a path in the box's home, or "".
func (r *run) inSandboxHome(path string) string {
	home := r.HomePlan.Mounts[0]
	if home.Source == "" || !hostpath.Within(home.Target, path) {
		return ""
	}
	return filepath.Join(home.Source, path[len(home.Target):])
}

func (r *run) onFinding(ctx context.Context, f gitguard.Finding) {
	if !f.Reverted {
		return
	}
	event := journal.Event{Kind: journal.Reverted, Text: f.String()}
	// The user accepts only what they can read whole.
	if whole := event.Text + "\n" + f.Change; f.Change != "" && len(whole) <= journal.MaxText {
		event.Text, event.Waiting = whole, true
		event.Accept = func() error { return r.guard.Accept(ctx, f) }
	}
	r.journal.Add(event)
}

// checkSuspended runs between the pause of the box and the user's shell, whose prompt may run git.
func (r *run) checkSuspended() {
	if r.guard != nil {
		findings, err := r.guard.Check()
		r.caller.notify(append(aboutFindings("", findings, "run nsbox allow once the box goes on"), err)...)
	}
}

func (r *run) pauseUntilChecked(ctx context.Context) {
	box, err := r.box(ctx)
	if err != nil {
		return
	}
	resume, pauseErr := box.Pause(ctx)
	if pauseErr == nil {
		defer resume()
	}
	_, err = r.guard.Check()
	if err != nil && pauseErr == nil {
		r.caller.notify(hint.Errorf("the box is paused: %w", hint.Of(err).Cause).Hint("fix that within %v, and it goes on", blindPatience))
		for deadline := time.Now().Add(blindPatience); err != nil && time.Now().Before(deadline); _, err = r.guard.Check() {
			time.Sleep(blindRetry)
		}
	}
	if err != nil {
		r.caller.notify(hint.Errorf("ending the box, which the git guard cannot watch"))
		_ = box.Close() // the command's end is reported
	}
}

func aboutFindings(prefix string, findings []gitguard.Finding, redo string) (notices []error) {
	for i, finding := range findings {
		notice := hint.Errorf("git guard: %s%v", prefix, finding)
		if i == len(findings)-1 && slices.ContainsFunc(findings, func(f gitguard.Finding) bool { return f.Reverted }) {
			notice = notice.Hint("if that was you, %s, or use --git rw", redo)
		}
		notices = append(notices, notice)
	}
	return notices
}
