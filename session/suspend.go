package session

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/turns"
)

// undoRetry is the time between two checks on an undo that the box waits for.
const undoRetry = 50 * time.Millisecond

// suspension is what a session does around Ctrl-Z. The box is paused during both calls.
type suspension struct {
	live   *liveBox
	git    *repositories
	holder *holder
	turns  *turns.Tracker
	watch  *watch
	grants *grants
}

// handle has the engine call begin and end. The engine can miss a very short stop,
// so every SIGCONT also brings the grants that were queued.
func (s suspension) handle(session context.Context, spec *nsbox.Spec) step {
	spec.PauseWithCaller, spec.OnSuspend, spec.OnResume = true, s.begin, func() { s.end(session) }
	return func(context.Context) (cleanUp, error) {
		if s.live.signals.all != nil {
			go s.giveQueuedOnContinue()
		}
		return nil, nil
	}
}

func (s suspension) giveQueuedOnContinue() {
	continued := make(chan os.Signal, 1)
	signal.Notify(continued, syscall.SIGCONT)
	for {
		select {
		case <-continued:
			s.grants.giveQueued(s.live.running)
		case <-s.live.running.Done():
			return
		}
	}
}

// begin runs just before the shell gets the terminal. Its error says why the box could not be paused.
func (s suspension) begin(err error) {
	if err != nil {
		s.live.log.Say(hint.Errorf("not suspended, since the box would run unwatched: %w", err).Hint("use another terminal, or quit the command"))
		return
	}
	s.git.copies.bringHome()
	s.turns.Suspend()
	s.holder.setPaused(true)
}

// end catches up with the user, who may have given a grant or replaced a hidden file.
func (s suspension) end(ctx context.Context) {
	s.waitForUndo(ctx)
	s.turns.Resume()
	s.git.copies.catchUp(ctx, func() (func(), error) { return func() {}, nil }) // it is paused already
	s.watch.catchUp()
	s.holder.setPaused(false)
	s.grants.giveQueued(ctx)
}

// waitForUndo keeps the box paused while an undo writes, since that could not ask
// a suspended supervisor for a pause.
func (s suspension) waitForUndo(ctx context.Context) {
	p := s.live.plan()
	undoing := func() bool { return ctx.Err() == nil && boxes.Undoing(p.State, p.Writable) }
	if undoing() {
		s.live.log.Say(errors.New("the box stays paused until the undo in its project has finished"))
	}
	for undoing() {
		time.Sleep(undoRetry)
	}
}
