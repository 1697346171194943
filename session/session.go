// Package session runs a coding agent, or any command, as the nsbox command
// does. It turns a profile, the user's config, options and facts about the host
// into a box, and looks after what outlasts it: the sandbox home, the
// repository and the snapshots. For a box without those, use package nsbox.
//
// Errors and notices are a line with the cause, and often a second that starts
// with "hint: ". They quote the project and the network, so pass them through
// package escape before showing them.
package session

import (
	"context"
	"io"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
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

	// Dir is the current folder of the request. Empty means the process's.
	Dir string
	// Env is the caller's environment as NAME=VALUE: the home, the keys and the
	// PATH are taken from it. The box gets only what the policy passes. Nil means
	// the process's.
	Env []string
	// Stdin, Stdout and Stderr are the command's streams. Nil means the process's.
	//
	// If all three are nil, [Run] takes over the process's signals for good, and
	// passes them on to the command. Otherwise it leaves them alone, only its
	// context ends it early, and any number of sessions can run at once.
	Stdin          io.Reader
	Stdout, Stderr io.Writer
}

// Option is a key of the config with one value. That of a switch is "true" or "false".
type Option struct{ Name, Value string }

// Run runs a session. Its error is that of [nsbox.Cmd.Run], an [Interrupted],
// or the reason why it could not begin. If the agent is not installed, that
// matches [nsbox.ErrExec] and [io/fs.ErrNotExist].
func Run(ctx context.Context, request Request) error {
	in, err := plan.Read(request.host(), request.wish())
	if err != nil {
		return err
	}
	in.BoxID = boxes.NewID()
	r := &run{caller: request, started: make(chan struct{})}
	if in.Fork != nil {
		release, err := r.enterFork(ctx, in)
		if err != nil {
			return err
		}
		defer release()
	}
	// Init starts up while the plan is made.
	spare := nsbox.NewSpare(in.NetMode())
	defer spare.Close()
	if r.Plan, err = plan.New(in); err != nil {
		return err
	}
	if request.ownsProcess() && r.signals == nil {
		r.signals = catchSignals()
	}
	defer r.finish(ctx)
	if err := interruptibly(ctx, r.signals, r.prepare); err != nil {
		return err
	}
	return r.execute(ctx, spare)
}

// Agents returns the names of the built-in agents, and of the user's own.
func Agents() []string { return profile.Names(userProfiles()) }

// AgentCalled returns the agent that the binary is when it has the name program.
func AgentCalled(program string) (agent string, ok bool) {
	if agent, ok = profile.ForAlias(program, nil); ok {
		return agent, true
	}
	return profile.ForAlias(program, userProfiles())
}

// userProfiles returns the user's tables, or none if the config cannot be read.
// Whatever uses a profile then reports why.
func userProfiles() profile.Tables {
	if in, err := plan.ReadUser(new(Request).host(), plan.Request{}); err == nil {
		return in.Config.Profiles
	}
	return nil
}
