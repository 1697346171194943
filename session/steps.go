package session

import (
	"cmp"
	"context"
	"slices"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// A step prepares one thing for the box. It returns what to do once every process
// of the box is dead, or nil. That is done even if the step also returns an error.
type step func(ctx context.Context) (cleanUp, error)

type cleanUp func(ctx context.Context)

// steps returns all that prepares the box. The steps complete spec with what a plan cannot
// know: callbacks, the mounts of git directories, and the ports of their own servers.
func (s *Session) steps(p *plan.Plan, spec *nsbox.Spec) step {
	// Each part uses only the parts above it.
	live := s.live
	chats := &chatCopy{live: live, offerResume: s.caller.ownsProcess()}
	missing := &missingKeys{live: live}
	network := newNetwork(live, spec, missing)
	git := newRepositories(live, spec)
	holder := &holder{live: live}
	recorder := newRecorder(live, git, chats, s.caller.Progress, &s.result)
	watch := newWatch(live, git, holder)
	grants := newGrants(live, network, git, holder, recorder, watch)
	suspension := suspension{live, git, holder, recorder.turns, watch, grants}
	channel := newChannel(live, chats, missing, git, recorder.turns, watch)

	// The clean-ups run in reverse, so those that protect the host come last here. A private repository's
	// commits come home before the holder asks what is checked out. The holder then takes files out of
	// the project, before the last snapshot would record them.
	return inOrder(
		atExit(chats.sayHowToResume),
		makeMissingConfig(p),
		rememberRestrictions(p),
		recordProjectVariable(p),
		controller{live, network, watch, grants}.serve,
		suspension.handle(s.ctx, spec),
		claimFolders(live),
		channel.serve,
		serveKeys(live, spec),
		makeHome(p),
		git.recover,
		atExit(recorder.reportFork),
		recorder.takeSnapshots,
		atExit(sayIfUnsigned(live)),
		atExit(missing.report),
		atExit(network.report),
		together( // these are most of a usual start; the holder resolves no path through the plan, whose cache has no lock
			holder.start,
			inOrder(chats.copy, syncLogins(p, s.log), git.start),
		),
		watch.start,
		reportOutOfMemory(s.log, spec),
	)
}

// atExit returns a step that has nothing to prepare.
func atExit(work cleanUp) step {
	return func(context.Context) (cleanUp, error) { return work, nil }
}

// inOrder returns a step that takes one step after another, until one fails or is cancelled.
func inOrder(steps ...step) step {
	return func(ctx context.Context) (_ cleanUp, err error) {
		taken := make(cleanUps, len(steps))
		for i := 0; i < len(steps) && err == nil; i++ {
			if err = ctx.Err(); err == nil {
				taken[i], err = steps[i](ctx)
			}
		}
		return taken.run, err
	}
}

// together returns a step that takes two steps at once. It cleans up as [inOrder] does.
func together(first, second step) step {
	return func(ctx context.Context) (_ cleanUp, err error) {
		taken, done := make(cleanUps, 2), make(chan error, 1)
		go func() {
			var err error
			taken[0], err = first(ctx)
			done <- err
		}()
		taken[1], err = second(ctx)
		return taken.run, cmp.Or(<-done, err)
	}
}

// cleanUps are in the order of their steps, and may be nil.
type cleanUps []cleanUp

func (all cleanUps) run(ctx context.Context) {
	for _, undo := range slices.Backward(all) {
		if undo != nil {
			undo(ctx)
		}
	}
}
