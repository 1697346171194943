// Package session runs a coding agent, or any command, as the nsbox command
// does. It turns a profile, the user's config, options and facts about the host
// into a box, and looks after what outlasts it: the sandbox home, the
// repository and the snapshots. For a box without those, use package nsbox.
//
// An error's text is its cause, and [hint.Of] finds what to do about it. A notice
// has that on a second line. Both quote the project and the network, so pass them through
// package escape before showing them.
package session

import (
	"context"
	"io"

	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// Request is what the user asked for.
type Request struct {
	// Profile names an agent. Empty means none.
	Profile string
	// Agent runs the profile's agent with Args. Otherwise Args is the command,
	// and none means a shell.
	Agent bool
	Args  []string
	// Project is the workspace. Empty means the current folder, or for Cursor $PROJECT_DIR.
	Project string
	// Options are applied in order, over the config.
	Options []Option

	// Notify, if set, is told what the user should know. It may be called from
	// another goroutine.
	Notify func(notice string)
	// OnEvent, if set, gets all that happens in the session, as its record does. Calls
	// come one at a time, from any goroutine, and the session waits for each.
	OnEvent func(Event)

	// Ask, if set, is given the requests that wait before the command starts, and those
	// that the session has left when it ends. It returns an answer for each, in order.
	// Without it, or after an error, they keep waiting and the box does without. An
	// [Interrupted] before the start ends the session.
	Ask func([]AccessRequest) (yes []bool, err error)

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

// Event is one thing that happened in a session. Its Kind is a string such as
// "started", "refused", "granted", "key-used", "notice" or "ended".
type Event = event.Event

// AccessRequest is something that a box lacks, or made and may not hand over. Its
// State is "waiting", "allowed" or "denied".
type AccessRequest = requests.Request

// Result says how a session went.
type Result struct {
	// Status is the command's exit status, or 128+n after signal n.
	Status int
	// Cause is "exit", "signal", "timeout", "stopped" or "failed".
	Cause string
	// Waiting are the project's requests that this session made, and that have no answer.
	Waiting []AccessRequest

	// Session is the ID that [History] knows the session by. Without snapshots it is zero, and the rest is empty.
	Session int
	// Changes are the files that the box changed, and Refs the branches and tags that it moved.
	Changes []Change
	Refs    []Ref
}

// Change is a file that was "changed", "added" or "deleted". Its Path is relative to the project, or absolute outside it.
type Change struct{ Path, Status string }

// Ref is a ref that moved in the git directory at the path Repository. Old and New are
// an object's ID or another ref's name, or empty where the ref does not exist.
type Ref struct{ Repository, Name, Old, New string }

// Run is [Start], and then [Session.Wait].
func Run(ctx context.Context, request Request) error {
	s, err := Start(ctx, request)
	if err == nil {
		_, err = s.Wait()
	}
	return err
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
