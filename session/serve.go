package session

import (
	"context"
	"errors"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// controller is what a supervisor does for the user's other commands. Each handler runs
// on its client's goroutine, at any time from the preparation to the clean-up.
type controller struct {
	live    *liveBox
	network *network
	watch   *watch
	grants  *grants
}

// serve lists the box and opens its control socket. A state folder that cannot
// hold a socket takes nothing from the box's protection, so the run goes on.
func (c controller) serve(context.Context) (cleanUp, error) {
	p := c.live.plan()
	entry, err := boxes.Enter(p.State, boxes.Box{ID: p.BoxID, Profile: p.Profile.Name, Project: p.Project.Path, Writable: p.Writable})
	if err != nil {
		c.live.log.Say(hint.Errorf("ps, exec, allow and stop will not find this box: %w", err).Hint("set XDG_STATE_HOME to a folder on a local disk"))
		return nil, nil
	}
	c.live.entry = entry
	execs := &execs{live: c.live}
	finish := control.Serve(entry.Listener,
		control.Describe.Handle(c.describe),
		control.Pause.Handle(c.pause),
		control.Stop.Handle(c.stop),
		control.Allow.Handle(c.allow),
		control.OpenPty.Handle(execs.openPty),
		control.Start.Handle(execs.start),
		control.Wait.Handle(execs.wait),
		control.Signal.Handle(execs.signal),
	)
	return func(context.Context) {
		entry.Close()
		finish()
	}, nil
}

func (c controller) describe(*control.Call, control.None) (control.Status, error) {
	spec := c.live.plan().Spec
	status := control.Status{Ports: c.network.ports(), MemoryLimit: spec.Memory, CPULimit: spec.CPUs, Starting: !c.live.hasStarted()}
	if !status.Starting {
		usage := c.live.built.Usage()
		status.Memory, status.CPU = usage.Memory, usage.CPU
	}
	return status, nil
}

func (c controller) allow(call *control.Call, grant control.Grant) (texts []control.Notice, err error) {
	var options []plan.Option
	for _, option := range grant.Options {
		options = append(options, planOption(option))
	}
	notices, err := c.grants.give(call.Context, string(grant.Dir), options, grant.Save)
	for _, notice := range notices {
		texts = append(texts, control.Notice{Text: control.Text(notice.Error()), Fix: control.Text(hint.Of(notice).Fix)})
	}
	return texts, err
}

func (c controller) pause(call *control.Call, none control.None) (control.None, error) {
	box, err := c.live.box(call.Context)
	if err != nil {
		return none, nil //nolint:nilerr // it never ran
	}
	resume, err := box.Pause(call.Context)
	if errors.Is(err, nsbox.ErrClosed) {
		return none, c.awaitEnd(call) // the client writes the project next, so the clean-up must be over
	} else if err != nil {
		return none, err
	}
	context.AfterFunc(call.Context, func() {
		c.watch.catchUp() // an undo may have replaced a hidden file, or brought back a .env
		resume()
	})
	return none, nil
}

// stopGrace is the time between the SIGTERM of nsbox stop and its SIGKILL.
const stopGrace = 3 * time.Second

func (c controller) stop(call *control.Call, none control.None) (control.None, error) {
	box, err := c.live.box(call.Context)
	if err != nil {
		return none, nil //nolint:nilerr // it has ended by itself
	}
	c.live.stopped.Store(true)
	box.Shutdown(stopGrace)
	return none, c.awaitEnd(call)
}

// awaitEnd waits for the session's end, but not for a question, which nobody may be there to see.
func (c controller) awaitEnd(call *control.Call) error {
	for !c.live.inbox.asking.Load() {
		select {
		case <-call.Context.Done():
			return nil
		case <-time.After(undoRetry):
		}
	}
	return hint.Errorf("%w", control.ErrAsking).Hint("answer there, or press Enter there to decide later, and run the same command again")
}
