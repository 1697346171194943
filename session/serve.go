package session

import (
	"context"
	"errors"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
)

// handlers is what a supervisor does for the user's other commands. Each runs on
// its client's goroutine, at any time from the preparation to the clean-up.
func (r *run) handlers() []control.Handler {
	return []control.Handler{
		control.News.Handle(func(_ *control.Call, after int) ([]journal.Event, error) { return r.journal.Since(after), nil }),
		control.Describe.Handle(r.describe),
		control.Pause.Handle(r.pause),
		control.Stop.Handle(r.stop),
		control.Allow.Handle(r.allow),
		control.Answer.Handle(r.answer),
		control.OpenPty.Handle(r.openPty),
		control.Start.Handle(r.startVisitor),
		control.Wait.Handle(r.waitForVisitor),
		control.Signal.Handle(r.signalVisitor),
	}
}

// serve lists the box and opens its control socket. A state folder that cannot
// hold a socket takes nothing from the box's protection, so the run goes on.
func (r *run) serve(context.Context) (cleanUp, error) {
	entry, err := boxes.Enter(r.State, boxes.Box{ID: r.BoxID, Profile: r.Profile.Name, Project: r.Project.Path, Writable: r.Writable})
	if err != nil {
		r.caller.notify(hint.Errorf("ps, exec, allow and stop will not find this box: %w", err).Hint("set XDG_STATE_HOME to a folder on a local disk"))
		return nil, nil
	}
	r.entry, r.journal.OnAdd = entry, entry.MarkNews
	finish := control.Serve(entry.Listener, r.handlers)
	return func(context.Context) {
		entry.Close()
		finish()
	}, nil
}

var errEnding = errors.New("the box is ending")

// box waits until the session's command has started, and returns its box.
func (r *run) box(ctx context.Context) (*nsbox.Box, error) {
	select {
	case <-r.started:
		return r.built, nil
	case <-ctx.Done():
		return nil, errEnding
	}
}

func (r *run) describe(*control.Call, control.None) (control.Status, error) {
	status := control.Status{Ports: r.ports.list(), Waiting: r.journal.Waiting(), MemoryLimit: r.Spec.Memory, CPULimit: r.Spec.CPUs}
	select {
	case <-r.started:
		usage := r.built.Usage()
		status.Memory, status.CPU = usage.Memory, usage.CPU
	default:
		status.Starting = true
	}
	return status, nil
}

func (r *run) pause(call *control.Call, none control.None) (control.None, error) {
	box, err := r.box(call.Context)
	if err != nil {
		return none, nil //nolint:nilerr // it never ran
	}
	resume, err := box.Pause(call.Context)
	if errors.Is(err, nsbox.ErrClosed) {
		<-call.Context.Done() // the guard's last check, and the session's end, come before the client writes
		return none, nil
	} else if err != nil {
		return none, err
	}
	watch := func() {}
	if r.guard != nil {
		watch = r.guard.Rest()
	}
	context.AfterFunc(call.Context, func() {
		watch()
		r.checkCovers() // an undo may have replaced a hidden file
		resume()
	})
	return none, nil
}

// stopGrace is the time between the SIGTERM of nsbox stop and its SIGKILL.
const stopGrace = 3 * time.Second

func (r *run) stop(call *control.Call, none control.None) (control.None, error) {
	box, err := r.box(call.Context)
	if err != nil {
		return none, nil //nolint:nilerr // it has ended by itself
	}
	r.stopped.Store(true)
	box.Shutdown(stopGrace)
	<-call.Context.Done()
	return none, nil
}
