package session

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// A box stays paused while the guard cannot check it. It cannot take Ctrl-C
// then, so in the end it is shut down.
const (
	blindPatience = 30 * time.Second
	blindRetry    = 200 * time.Millisecond
)

// guard runs the git guard for a session.
type guard struct {
	live   *liveBox
	log    *event.Log
	inbox  *inbox
	covers *covers

	running *gitguard.Guard // nil without a project
	offers  sync.Map        // the findings that the user can accept, by request ID
}

func (g *guard) start(ctx context.Context) (cleanUp, error) {
	p := g.live.plan()
	if p.Git == nil {
		return nil, nil
	}
	guard, err := p.Git.Start(ctx, filepath.Join(p.State, "git"))
	if err != nil {
		return nil, err
	}
	g.running = guard
	g.log.Say(aboutFindings("from a box that was killed, or from you since: ", guard.Earlier, "repeat it once no box runs")...)
	running, ended := context.WithCancel(context.WithoutCancel(ctx))
	guard.Notify(gitguard.Events{
		Found:  func(f gitguard.Finding) { g.onFinding(running, f) },
		Blind:  func() { g.pauseUntilChecked(running) },
		Unseen: func(records []string) { go g.protectWorktrees(running, records) },
	})
	return func(ctx context.Context) {
		ended()
		leftovers := guard.Leftovers(g.inSandboxHome)
		findings, err := guard.Finish()
		g.log.SayAtExit(slices.Concat(aboutFindings("", findings, "repeat it when no box runs in this repository"), leftovers, []error{err})...)
		g.offers.Range(func(id, _ any) bool {
			g.inbox.withdraw(ctx, func(r AccessRequest) bool { return r.ID == id })
			return true
		})
	}, nil
}

func (g *guard) passed(path string) bool { return g.running != nil && g.running.Passed(path) }

// rest stops the guard's checks until watch is called.
func (g *guard) rest() (watch func()) {
	if g.running == nil {
		return func() {}
	}
	return g.running.Rest()
}

// accept puts back the change that has a request ID.
func (g *guard) accept(ctx context.Context, id string) error {
	return g.live.change(ctx, func(*nsbox.Box) error {
		offer, ok := g.offers.Load(id)
		if !ok {
			return errors.New("that no longer waits for an answer")
		}
		err := g.running.Accept(ctx, offer.(gitguard.Finding))
		if err == nil {
			g.log.Add(event.Event{Kind: event.Granted, Text: fmt.Sprint("the user has put back what was ", offer), Request: id})
		}
		return err
	})
}

// widen comes before a grant's mounts, so that the guard knows what was there before the box.
func (g *guard) widen(ctx context.Context, w *plan.Widening) error {
	if g.running == nil {
		return nil
	}
	paths := slices.Clone(w.Writable)
	for _, e := range w.Added {
		if e.Origin.Kind == layout.Repository && e.Writable { // the record of a granted worktree
			paths = append(paths, e.Source)
		}
	}
	for _, path := range paths {
		if err := g.running.AddWritable(ctx, path); err != nil {
			return err
		}
	}
	return nil
}

// protectWorktrees makes the records of worktrees read-only, as a start would have.
func (g *guard) protectWorktrees(ctx context.Context, records []string) {
	// A host that cannot pause a box or add a mount has only the protection of the start.
	_ = g.live.change(ctx, func(box *nsbox.Box) error {
		resume, err := box.Pause(ctx)
		if err != nil {
			return err
		}
		defer resume()
		// A new mount would uncover a hidden file that the box has moved into a record.
		if err := g.covers.checkInPlace(); err != nil {
			return err
		}
		return box.AddMounts(g.live.plan().Tree.ReadOnlyRecords(records)...)
	})
}

// inSandboxHome returns the host's path for a path in the box's home, or "".
func (g *guard) inSandboxHome(path string) string {
	home := g.live.plan().HomePlan.Mounts[0]
	if home.Source == "" || !hostpath.Within(home.Target, path) {
		return ""
	}
	return filepath.Join(home.Source, path[len(home.Target):])
}

func (g *guard) onFinding(ctx context.Context, f gitguard.Finding) {
	if !f.Reverted {
		return
	}
	e := event.Event{Kind: event.Reverted, Subject: f.Path, Text: f.String()}
	// The user accepts only what they can read whole.
	if whole := e.Text + "\n" + f.Change; f.Change != "" && len(whole) <= event.MaxText {
		r := requests.New(AccessRequest{Kind: requests.Git, Subject: f.Path, Text: e.Text, Detail: f.Change, Value: f.Change})
		g.offers.Store(r.ID, f)
		g.inbox.add(ctx, r)
		e.Text, e.Request = whole, r.ID
	}
	g.log.Add(e)
}

// check runs between the pause of the box and the user's shell, whose prompt may run git.
func (g *guard) check() {
	if g.running != nil {
		findings, err := g.running.Check()
		g.log.Say(append(aboutFindings("", findings, "run nsbox allow once the box goes on"), err)...)
	}
}

func (g *guard) pauseUntilChecked(ctx context.Context) {
	box, err := g.live.box(ctx)
	if err != nil {
		return
	}
	resume, pauseErr := box.Pause(ctx)
	if pauseErr == nil {
		defer resume()
	}
	_, err = g.running.Check()
	if err != nil && pauseErr == nil {
		g.log.Say(hint.Errorf("the box is paused: %w", hint.Of(err).Cause).Hint("fix that within %v, and it goes on", blindPatience))
		for deadline := time.Now().Add(blindPatience); err != nil && time.Now().Before(deadline); _, err = g.running.Check() {
			time.Sleep(blindRetry)
		}
	}
	if err != nil {
		g.log.Say(hint.Errorf("ending the box, which the git guard cannot watch"))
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
