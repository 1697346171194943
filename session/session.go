// Package session runs a coding agent, or any command, as the nsbox command
// does. It turns a profile, the user's config, options and facts about the host
// into a box, and looks after what outlasts it: the sandbox home, the
// repository and the snapshots.
//
// It reads the process's environment and working directory, and [Run] takes
// over its signals and standard streams. To put boxes in a program of your own,
// use package nsbox.
//
// Errors and notices are a line with the cause, and often a second that starts
// with "hint: ". They quote the project and the network, so escape control
// characters before showing them.
package session

import (
	"context"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
)

// Request is what the user asked for.
type Request struct {
	// Profile names an agent. Empty means none.
	Profile string

	// Agent runs the profile's agent with Args. Otherwise Args is the command,
	// and none means a shell.
	Agent bool
	Args  []string

	// Project is the workspace. Empty means $PROJECT_DIR, or the current folder.
	Project string

	// Options are applied in order, over the config.
	Options []Option

	// Notify, if set, is told what the user should know. It may be called from
	// another goroutine.
	Notify func(notice string)

	// Progress, if set, is called while a walk of the project takes over a
	// second, and once more, with done set, at its end.
	Progress func(files, bytes int64, done bool)
}

// Option is a key of the config with one value. That of a switch is "true" or "false".
type Option struct{ Name, Value string }

func (r *Request) notify(notices ...string) {
	for _, notice := range notices {
		if r.Notify != nil {
			r.Notify(notice)
		}
	}
}

// Run runs a session. Its error is that of [nsbox.Cmd.Run], an [Interrupted],
// or the reason why it could not begin. If the agent is not installed, that
// matches [nsbox.ErrExec] and [io/fs.ErrNotExist].
func Run(ctx context.Context, request Request) error {
	in, err := gather(request)
	if err == nil {
		err = checkUmask()
	}
	if err != nil {
		return err
	}
	// Init starts up while the plan is made.
	spare := nsbox.NewSpare(netMode(in.layers))
	defer spare.Close()
	p, err := newPlan(in)
	if err != nil {
		return err
	}
	r := &run{plan: p, signals: catchSignals()}
	defer r.finish(ctx)
	if err := r.prepare(ctx); err != nil {
		return err
	}
	return r.execute(ctx, spare)
}

func netMode(layers config.Layers) nsbox.NetMode {
	switch layers.Net().Value {
	case config.NetHost:
		return nsbox.NetHost
	case config.NetAllow:
		return nsbox.NetAllow
	}
	return nsbox.NetNone
}
