package session

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/turns"
)

// turnEnd is the quiet time after an agent's last tool call that counts as the end of its turn.
const turnEnd = time.Second

// copies are the repositories that only a box writes: its private ones, and those of its fork. Their commits
// are brought home, which means into the user's repository, after each turn and at exit. Any goroutine may use it.
type copies struct {
	log *event.Log

	mu       sync.Mutex
	all      []*private.Repository
	troubled bool        // an arrival had something to say, as when the user has moved the same branch
	timer    *time.Timer // nil without a copy

	fork *fork.Repositories
}

// add returns what takes the place of the read-only bind of a guarded folder.
func (c *copies) add(ctx context.Context, p *plan.Plan, m mounts.Mount) ([]mounts.Mount, error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if at := slices.IndexFunc(p.Git.Unfilled, func(sub repo.Unfilled) bool { return sub.Path == m.Source }); at >= 0 {
		for _, r := range c.all {
			if hostpath.Within(r.GitDir, p.Git.Unfilled[at].GitDir) {
				standIn, err := r.StandIn(ctx, m.Source, m.Target)
				return []mounts.Mount{standIn}, err
			}
		}
		return []mounts.Mount{m}, nil // the box cannot write its repository either
	}
	at := slices.IndexFunc(c.all, func(r *private.Repository) bool { return r.GitDir == m.Source })
	if at < 0 {
		r, err := gitFor(p.Inputs).private().Open(ctx, private.Session{
			Box: p.BoxID, Project: p.Project.Path, Files: p.Files(), GitDir: m.Source, Target: m.Target, Writable: p.Writable, Trees: p.Git.Trees,
		})
		if err != nil {
			return nil, err
		}
		at, c.all = len(c.all), append(c.all, r)
	}
	c.startTimer()
	return c.all[at].Mounts(m.Target), nil
}

func (c *copies) startTimer() {
	if c.timer == nil {
		c.timer = time.AfterFunc(turns.Every, c.bringHome)
	}
}

// addFork has the commits of a fork brought home too.
func (c *copies) addFork(r fork.Repositories) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.fork = &r
	c.startTimer()
}

// closeFork brings a fork's commits home for the last time, and says what fails. Call it after close.
func (c *copies) closeFork(ctx context.Context) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if r := c.fork; r != nil {
		c.timer.Stop()
		c.fork = nil
		c.log.SayAtExit(notHome(r.Name, r.BringHome(ctx)))
	}
}

// widen tells the private repositories which folders the box can write. Call it before the box gets a grant's paths.
func (c *copies) widen(ctx context.Context, p *plan.Plan) error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.all {
		if err := r.Widen(ctx, p.Writable, p.Git.Trees); err != nil {
			return fmt.Errorf("cannot widen the private copy of %q: %w", r.GitDir, err)
		}
	}
	return nil
}

// bringHome brings the commits of the running box home now.
func (c *copies) bringHome() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.all {
		c.tell(r.BringHome(context.Background()))
	}
	if c.fork != nil {
		_ = c.fork.Settle(context.Background()) // closeFork says what is still wrong then
	}
	if len(c.all) > 0 || c.fork != nil {
		c.timer.Reset(turns.Every)
	}
}

// catchUp shows the box the user's new commits. After a collision it does not,
// since that would take the box's own commits off its branch.
func (c *copies) catchUp(ctx context.Context, pause func() (resume func(), err error)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.all {
		if c.troubled {
			return
		}
		if err := r.CatchUp(ctx, pause); err != nil {
			c.log.SayAtExit(fmt.Errorf("the box's copy of %q could not be given your new commits: %w", r.GitDir, err))
		}
	}
}

// afterTool brings the commits home unless another tool call follows soon.
func (c *copies) afterTool() {
	if c.mu.TryLock() { // the agent's hook must not wait while commits are brought home
		defer c.mu.Unlock()
		if len(c.all) > 0 || c.fork != nil {
			c.timer.Reset(turnEnd)
		}
	}
}

// close brings the last commits home, and returns the worktrees that only the box had.
func (c *copies) close(ctx context.Context) (strays []repo.Stray) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, r := range c.all {
		c.timer.Stop()
		report := r.Close(ctx)
		c.tell(report)
		strays = append(strays, report.Strays...)
	}
	c.all = nil
	return strays
}

func (c *copies) tell(report private.Report) {
	for _, e := range report.Events {
		c.log.Add(e)
	}
	for _, note := range report.Notes {
		c.troubled = true
		c.log.SayAtExit(note)
	}
}

// settleCopies brings home the commits of boxes that were killed and, if running is set, of the others too.
func (in stores) settleCopies(ctx context.Context, gitDirs []string, running bool) {
	for _, report := range gitFor(in.Inputs).private().Settle(ctx, gitDirs, running) {
		for _, e := range report.Events {
			_ = event.Append(in.State, report.Box, e) // without its record, an undo leaves fewer refs alone
		}
		for _, s := range report.Strays {
			report.Notes = append(report.Notes, gitFor(in.Inputs).saveStray(ctx, report.Box, s, -1, func(e event.Event) { _ = event.Append(in.State, report.Box, e) }))
		}
		for _, note := range report.Notes {
			if note != nil && in.notify != nil {
				in.notify(hint.Errorf("box %s: %w", report.Box, note))
			}
		}
	}
}

// settleCopiesIn brings home all that boxes have committed in a folder, before a command looks at it.
func (in stores) settleCopiesIn(folder string) {
	in.settleCopies(context.Background(), gitFor(in.Inputs).private().GitDirsIn(folder), true)
	in.settleForks(context.Background(), folder)
}

// whileUndoing keeps the private repositories of paused boxes in step with an undo in a folder.
func (in stores) whileUndoing(folder string) func(context.Context, []string) (after func() error) {
	return func(ctx context.Context, paused []string) func() error {
		in.settleCopies(ctx, gitFor(in.Inputs).private().GitDirsIn(folder), true)
		return func() error { return gitFor(in.Inputs).private().Refresh(context.WithoutCancel(ctx), folder, paused) }
	}
}
