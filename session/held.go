package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/held"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/snapshot/restore"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxNamed bounds the files that one line names.
const maxNamed = 100

// holder holds a session's changes to files that start by themselves.
type holder struct {
	live          *liveBox
	inbox         *inbox
	interruptibly func(context.Context, func(context.Context) error) error

	watch *held.Watch // nil if the box cannot write the project
}

func (h *holder) start(ctx context.Context) (cleanUp, error) {
	p := h.live.plan()
	writes := func(path string) bool {
		return hostpath.Within(path, p.Project.Path) || hostpath.Within(p.Project.Path, path)
	}
	if p.Git == nil || p.Fork != nil || !slices.ContainsFunc(p.Writable, writes) {
		return nil, nil
	}
	session, err := stores{Inputs: p.Inputs}.beginHolding(ctx, p.Snapshot)
	if err != nil {
		return nil, err
	}
	h.watch = session.Watch(func() int {
		if !h.live.hasStarted() {
			return 0
		}
		return h.live.built.PID()
	})
	return func(ctx context.Context) {
		h.watch.Stop()
		var ask func([]AccessRequest)
		if !h.live.stopped.Load() { // nsbox stop waits for the end, perhaps far from this terminal
			ask = func(list []AccessRequest) {
				// This takes the signal that ends the question, which would otherwise end the snapshot too.
				_ = h.interruptibly(ctx, func(context.Context) error { return h.inbox.askAbout(ctx, list) })
			}
		}
		endHolding(ctx, session, h.inbox, ask)
	}, nil
}

// setPaused marks the start or the end of a suspension, in which only the user can write.
func (h *holder) setPaused(paused bool) {
	if h.watch != nil {
		h.watch.SetPaused(paused)
	}
}

func (in stores) heldFiles(project string) *held.Project {
	return &held.Project{State: in.State, Path: project, Git: in.hostGit, AllowsConfig: gitguard.Allows}
}

func (in stores) beginHolding(ctx context.Context, deep bool) (*held.Session, error) {
	options := held.Options{Globs: in.ownRunsCommands(), Deep: deep, Getenv: in.Host.Getenv, AnyGit: in.anyGit()}
	session, err := in.heldFiles(in.Project.Path).Begin(ctx, options)
	if err != nil {
		return nil, fmt.Errorf("cannot record the files that start by themselves: %w", err)
	}
	return session, nil
}

func (in stores) anyGit() bool { return config.Git.Last(in.Layers).Value == config.GitRW }

// ownRunsCommands returns what the user's own profiles add to the common list.
func (in stores) ownRunsCommands() (globs []string) {
	for _, name := range slices.Sorted(maps.Keys(in.Config.Profiles)) {
		if agent, err := profile.Load(name, in.Config.Profiles); err == nil {
			globs = append(globs, agent.RunsCommands...)
		}
	}
	return globs
}

// endHolding lets ask, if it is set, show the changes while they are in place, and holds all that have no yes then.
func endHolding(ctx context.Context, session *held.Session, inbox *inbox, ask func([]AccessRequest)) {
	answers := func() map[string]requests.State {
		all, _ := inbox.store.All() // without them all is held, and inbox.add says why
		states := map[string]requests.State{}
		for _, r := range all {
			states[r.ID] = r.State
		}
		return states
	}
	review, err := session.Review(ctx)
	var earlier map[string]requests.State
	if err == nil && len(review.Changes) > 0 {
		earlier = answers()
		var open []AccessRequest
		for _, c := range review.Changes {
			if state := earlier[c.Request.ID]; state != requests.Allowed && state != requests.Denied {
				open = append(open, c.Request)
			}
		}
		if ask != nil && inbox.ask != nil && len(open) > 0 {
			review.Close() // the user may take hours, and change the files meanwhile
			ask(open)
			review, err = session.Review(ctx)
		}
	}
	if err != nil {
		session.Abandon()
		if !errors.Is(err, fs.ErrNotExist) { // the project is gone
			inbox.log.SayAtExit(hint.Errorf("cannot hold the files that start by themselves: %w", err).Hint("the next nsbox command in the project tries again"))
		}
		return
	}
	defer review.Close()
	var refused []string
	if len(review.Changes) > 0 {
		now := answers()
		for _, c := range review.Changes {
			if now[c.Request.ID] == requests.Allowed {
				review.Leave(c)
				continue
			}
			inbox.add(ctx, c.Request)
			inbox.log.SayAtExit(review.Hold(c))
			inbox.log.Add(event.Event{Kind: event.Held, Subject: c.Request.Subject, Text: c.Request.Text, Request: c.Request.ID})
			if earlier[c.Request.ID] == requests.Denied {
				refused = append(refused, describe(c.Request))
			}
		}
	}
	if len(refused) > 0 {
		inbox.log.SayAtExit(fmt.Errorf("held again, since you said no before: %s", words.Some(refused)))
	}
	inbox.log.SayAtExit(reviewThese("", review.Named), review.End())
}

// reviewThese names the files that run commands and are not held.
func reviewThese(prefix string, paths []string) error {
	if len(paths) == 0 {
		return nil
	}
	return fmt.Errorf("%sreview these, which make tools on the host run commands: %s", prefix, words.First(maxNamed, quoteAll(paths)))
}

// holdOutsideBox is endHolding for a command that has no box of its own yet, or none at all.
func (in stores) holdOutsideBox(ctx context.Context, session *held.Session, request Request) (err error) {
	inbox := &inbox{store: in.RequestStore(), ask: request.Ask, log: request.newLog(), findAgain: in.OptionsToFindProject()}
	endHolding(ctx, session, inbox, func(list []AccessRequest) { err = inbox.askAbout(ctx, list) })
	inbox.close(ctx)
	if !errors.As(err, new(Interrupted)) {
		return nil
	}
	return err
}

// holdAfterKill holds what killed boxes left in a folder, or in one above it.
func holdAfterKill(ctx context.Context, in *plan.Inputs, folder string, request Request) error {
	for ; filepath.IsAbs(folder) && folder != "/"; folder = filepath.Dir(folder) {
		there := *in
		there.Project = plan.Project{Path: folder}
		if session := (stores{Inputs: &there}).heldFiles(folder).Killed(); session != nil {
			if err := (stores{Inputs: &there}).holdOutsideBox(ctx, session, request); err != nil {
				return err
			}
		}
	}
	return nil
}

// Recover does what the end of a session in the request's project could not, because its process was killed:
// it holds the box's changes to files that start by themselves. [Start] does that too. The only error is an [Interrupted].
func Recover(ctx context.Context, request Request) error {
	in, err := beginHistory(request)
	if err != nil {
		return nil // the command that follows says what is wrong
	}
	folder, _ := namedFolder(in.Inputs)
	return holdAfterKill(ctx, in.Inputs, folder, request)
}

// holding is for a writer that brings a box's files into the project. It holds those that start by themselves.
func (in stores) holding(request Request, write writer) writer {
	return func(ctx context.Context) (restore.Outcome, error) {
		session, err := in.beginHolding(ctx, true)
		if err != nil {
			return restore.Outcome{}, err
		}
		outcome, err := write(ctx)
		_ = in.holdOutsideBox(context.WithoutCancel(ctx), session, request) // an interrupt ends only the question
		return outcome, err
	}
}
