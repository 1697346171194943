package session

import (
	"cmp"
	"context"
	"io"
	"os"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Session is a command that runs in its box.
type Session struct {
	ctx      context.Context
	caller   Request
	log      *event.Log
	signals  signals
	inbox    *inbox    // nil until there is a plan
	live     *liveBox  // nil until the plan is accepted
	notifier *notifier // nil without --notify
	cmd      *nsbox.Cmd

	cleanUps cleanUps
	result   Result // the clean-ups fill it in
}

// Start builds the box and starts its command. Its error is that of [nsbox.Cmd.Start],
// an [Interrupted], or the reason why it could not begin. If the agent is not installed,
// that matches [nsbox.ErrExec] and [io/fs.ErrNotExist]. After a success, call [Session.Wait].
func Start(ctx context.Context, request Request) (*Session, error) {
	in, err := plan.Read(request.host(), request.wish())
	if err != nil {
		return nil, err
	}
	in.BoxID = boxes.NewID()
	s := &Session{ctx: ctx, caller: request, log: request.newLog()}
	if err := s.start(in); err != nil {
		s.finish(err)
		return nil, err
	}
	return s, nil
}

// start plans the box, takes the steps that prepare it, and launches the command.
func (s *Session) start(in *plan.Inputs) error {
	spare := nsbox.NewSpare(in.NetMode()) // init starts up while the plan is made
	defer spare.Close()
	// The plan reads the project, which must not have what a killed box left there.
	if err := holdAfterKill(s.ctx, in, in.Project.Path, s.caller); err != nil {
		return err
	}
	if in.Fork != nil { // the plan reads the fork too, so that is made first
		if err := s.take(stores{Inputs: in, progress: s.caller.Progress}.enterFork(s.log)); err != nil {
			return err
		}
	}
	p, err := s.makePlan(in)
	if err != nil {
		return err
	}
	spare.MountAhead(p.Spec, p.SystemMounts())
	for _, folder := range heldFolders(p) {
		if folder == p.Project.Path {
			continue
		}
		if err := holdAfterKill(s.ctx, in, folder, s.caller); err != nil {
			return err
		}
	}
	if p.Notify != "" {
		s.notifier = startNotifier(p, s.log)
	}
	s.live = newLiveBox(p, s.log, s.inbox, &s.signals)
	spec := p.Spec
	if err := s.take(s.steps(p, &spec)); err != nil {
		return err
	}
	return s.launch(spare, spec)
}

// makePlan plans the box, opens the session's record, and asks the user about what the box lacks.
func (s *Session) makePlan(in *plan.Inputs) (*plan.Plan, error) {
	p, err := plan.New(in)
	if err != nil {
		return nil, err
	}
	if err := cmp.Or(checkUmask(), state.Make(p.State), in.FollowMoves(p.Project.Path, true)); err != nil {
		return nil, err
	}
	s.log.Record(p.State, p.BoxID)
	s.log.Add(startEvent(p))
	if s.caller.ownsProcess() && term.IsTerminal(2) { // a script's output may be all that is kept of its run
		s.log.Shorten("nsbox log " + p.BoxID)
	}
	s.inbox = newInbox(p.Inputs, s.caller.asker(), s.log)
	if p, err = s.inbox.askBeforeStart(s.ctx, p); err != nil {
		return nil, err
	}
	for _, note := range p.Notes {
		s.log.Say(note)
	}
	if p.Refusal != nil {
		return nil, p.Refusal
	}
	return p, nil
}

// take takes a step, and cancels it if a signal asks the process to end.
func (s *Session) take(next step) error {
	if s.caller.ownsProcess() {
		s.signals.catch()
	}
	return interruptibly(s.ctx, s.signals.all, endingSignals, func(ctx context.Context) error {
		undo, err := next(ctx)
		s.cleanUps = append(s.cleanUps, undo)
		return err
	})
}

func (s *Session) launch(spare *nsbox.Spare, spec nsbox.Spec) error {
	p := s.live.plan()
	s.cmd = spare.Command(s.ctx, spec, p.Command[0], p.Command[1:]...)
	s.cmd.Stdin = cmp.Or[io.Reader](s.caller.Stdin, os.Stdin)
	s.cmd.Stdout = cmp.Or[io.Writer](s.caller.Stdout, os.Stdout)
	s.cmd.Stderr = cmp.Or[io.Writer](s.caller.Stderr, os.Stderr)
	s.cmd.Signals = s.signals.all
	if hasEditor(s.cmd, p) {
		end, err := filterEditor(s.cmd, s.log)
		if err != nil {
			return err
		}
		s.cleanUps = append(s.cleanUps, end)
	}
	if err := s.cmd.Start(); err != nil {
		return explain.Start(p, err)
	}
	s.live.begin(s.cmd.Box())
	return nil
}

// ID returns the box's ID, which is also the name of the session's record.
func (s *Session) ID() string { return s.live.plan().BoxID }

// Wait waits for the command, and cleans up after the box. Its error is that of [nsbox.Cmd.Wait].
func (s *Session) Wait() (Result, error) {
	err := s.cmd.Wait()
	s.log.SayAtExit(explainEnd(s.live.plan(), s.live.stopped.Load(), err)...)
	return s.finish(err), err
}

// finish cleans up after the steps, in reverse. It never changes the exit status, and
// does its work even if the caller has cancelled the session.
func (s *Session) finish(err error) Result {
	ctx := context.WithoutCancel(s.ctx)
	if s.live != nil {
		s.live.end()
	}
	s.cleanUps.run(ctx)
	end := endOf(err, s.live != nil && s.live.stopped.Load())
	s.log.Add(endEvent(&end, err, s.signals.firstEnding))
	if s.notifier != nil {
		s.notifier.close(s.log)
	}
	result := s.result
	result.Status, result.Cause = end.Status, string(end.Cause)
	if s.inbox != nil {
		result.Waiting = publicRequests(s.inbox.askAtExit(ctx))
	}
	s.log.Close()
	return result
}
