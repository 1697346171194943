package session

import (
	"context"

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
	r.entry = entry
	finish := control.Serve(entry.Listener, r.handlers)
	return func(context.Context) {
		entry.Close()
		finish()
	}, nil
}
