package session

import (
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
)

// undoRetry is the time between two checks on an undo that the box waits for.
const undoRetry = 50 * time.Millisecond

// suspension is what a session does around Ctrl-Z. The box is paused during both calls.
type suspension struct {
	live   *liveBox
	log    *event.Log
	git    *repositories
	covers *covers
	grants *grants
	holder *holder
	turns  *turns

	ownsProcess bool
}

// begin runs just before the shell gets the terminal.
func (s suspension) begin(err error) {
	if err != nil {
		s.log.Say(hint.Errorf("not suspended, since the box would run unwatched: %w", err).Hint("use another terminal, or quit the command"))
		return
	}
	s.git.copies.bringHome()
	s.turns.suspend()
	s.holder.setPaused(true)
}

// end catches up with the user, who may have given a grant or replaced a hidden file.
func (s suspension) end(ctx context.Context) {
	s.waitForUndo(ctx)
	s.turns.resume()
	s.git.copies.catchUp(ctx, func() (func(), error) { return func() {}, nil }) // it is paused already
	s.covers.catchUp()
	s.holder.setPaused(false)
	s.grants.giveQueued(ctx)
}

// watchShortStops finds the grants of a stop that was too short for the engine to notice.
func (s suspension) watchShortStops(context.Context) (cleanUp, error) {
	if !s.ownsProcess {
		return nil, nil
	}
	ctx, cancel := context.WithCancel(context.Background())
	go func() {
		continued := make(chan os.Signal, 1)
		signal.Notify(continued, syscall.SIGCONT)
		for {
			select {
			case <-continued:
				s.grants.giveQueued(ctx)
			case <-ctx.Done():
				return
			}
		}
	}()
	return func(context.Context) { cancel() }, nil
}

// waitForUndo keeps the box paused while an undo writes, since that could not ask
// a suspended supervisor for a pause.
func (s suspension) waitForUndo(ctx context.Context) {
	p := s.live.plan()
	undoing := func() bool { return ctx.Err() == nil && boxes.Undoing(p.State, p.Writable) }
	if undoing() {
		s.log.Say(errors.New("the box stays paused until the undo in its project has finished"))
	}
	for undoing() {
		time.Sleep(undoRetry)
	}
}
