package session

import (
	"context"
	"errors"
	"os"
	"syscall"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// startEvent says how a session was started.
func startEvent(p *plan.Plan) event.Event {
	start := &event.Start{Profile: p.Profile.Name, Project: p.Project.Path, Command: p.RecordedCommand(), Options: []string{}, Aside: p.Call.Aside}
	if p.Git != nil {
		start.Guarded = p.Git.Guarded
	}
	for _, option := range p.Request.Options {
		start.Options = append(start.Options, option.String())
	}
	return event.Event{Kind: event.Started, Start: start}
}

func endOf(err error, stopped bool) event.End {
	end := event.After(err)
	if interrupted, early := errors.AsType[Interrupted](err); early {
		end = event.AfterSignal(interrupted.Signal)
	}
	if stopped || errors.Is(err, context.Canceled) {
		end.Cause = event.ByStop
	}
	return end
}

// endEvent returns the last event of a session. It adds to end the signal behind it, which may be one that nsbox has caught.
func endEvent(end *event.End, err error, caught chan os.Signal) event.Event {
	e := event.Event{Kind: event.Ended, End: end}
	switch {
	case len(caught) > 0 && (end.Cause == event.ByExit || end.Cause == event.BySignal):
		end.Cause, end.Signal = event.BySignal, unix.SignalName((<-caught).(syscall.Signal))
	case caught != nil && end.Cause == event.ByExit && hasHungUp(0) && hasHungUp(1):
		end.Cause, end.Signal = event.BySignal, "SIGHUP"
	case end.Cause == event.BySignal:
		end.Signal = unix.SignalName(syscall.Signal(end.Status - event.StatusFirstSignal))
	case end.Cause == event.ByFailure:
		e.Text, e.Hint = err.Error(), hint.Of(err).Fix
	}
	return e
}

// hasHungUp reports whether fd is a terminal that is gone. Below a shell that does not
// lead the terminal's session, only the command gets the signal, and nsbox none.
func hasHungUp(fd int) bool {
	_, err := unix.IoctlGetTermios(fd, unix.TCGETS)
	return errors.Is(err, unix.EIO)
}

// explainEnd says what the command's status alone would leave the user to guess.
func explainEnd(p *plan.Plan, stopped bool, err error) (notices []error) {
	if _, failed := errors.AsType[*nsbox.ExitError](err); failed && p.Call.RefusesRoot && p.Account.UID == 0 {
		notices = append(notices, hint.Errorf("%s refuses %s as root, which is its own rule", p.Profile.Name, p.Profile.SkipPrompts[0]).Hint("%s", p.Profile.RootHint))
	}
	if stopped {
		notices = append(notices, errors.New("the box was ended by nsbox stop"))
	}
	if errors.Is(err, nsbox.ErrTimeout) {
		notices = append(notices, hint.Errorf("the time limit of %v has passed", p.Spec.Timeout).Hint("raise it with --timeout"))
	}
	return notices
}
