// Package session runs a coding agent, or any command, as the nsbox command
// does. It turns a profile, the user's config, options and facts about the host
// into a box, and looks after what outlasts it: the sandbox home, the
// repository and the snapshots. For a box without those, use package nsbox.
//
// The package prints nothing. An error's text is its cause, and [hint.Of] finds what to do about it. Errors, notices and
// results quote the project and the network, so pass them through package escape before a terminal sees them.
package session

import (
	"context"
	"io"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Request says what to run, and how the caller wants to hear of it.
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

	// OnNotice, if set, gets what the user should know, at the moment to show it. It may be called from any goroutine.
	OnNotice func(notice hint.Message)
	// Notify, if set, gets the same notices as text, with the fix on a second line.
	Notify func(notice string)
	// OnEvent, if set, gets all that happens in the session, as its record does. Calls
	// come one at a time, from any goroutine, and the session waits for each.
	OnEvent func(Event)

	// Ask, if set, is given the requests that wait before the command starts, and those
	// that the session has left when it ends. It returns an answer for each, in order.
	// Without it, or after an error, they keep waiting and the box does without. An
	// [Interrupted] before the start ends the session.
	Ask func([]AccessRequest) (yes []bool, err error)

	// Progress, if set, is called from time to time once a scan of the project has taken over a second.
	// It is called once more, with done set, at the end of that scan.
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

// Option is a key of the config with one value. The value of a switch is "true" or "false".
type Option struct{ Name, Value string }

// AccessRequest is a question for the user: about something that a box lacks, or that it made and may not hand over.
type AccessRequest struct {
	ID string `json:"id"` // for [Running.Accept] and [Running.Revoke]; the same question always has the same ID
	// Kind is "host", "port", "path", "masked", "secret", "nested", "project" or "unrecorded" for what a box lacks, and
	// "held", "git" or "gitlink" for what it made. Any other saved option has its own name as its kind.
	Kind    string `json:"kind"`
	Subject string `json:"subject"` // the host, port, path or key
	State   string `json:"state"`   // "waiting", "allowed" or "denied"

	Text   string `json:"text,omitempty"`   // one line that says what is asked, and why
	Detail string `json:"detail,omitempty"` // the whole of a change that a yes would hand over
	Option string `json:"option,omitempty"` // the name of the option that a yes gives, if any

	Everywhere bool `json:"everywhere,omitempty"` // the answer holds for all of the user's projects
	Credential bool `json:"credential,omitempty"` // a yes may give the box a credential, so a yes to all must leave it out
	IsChange   bool `json:"-"`                    // the request is about something that the box made
}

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
	// Changes are the files that the box changed. A Path is relative to the project, or absolute outside it.
	Changes []Change
	// Refs are the branches and tags that the box moved.
	Refs []Ref
}

// Run is [Start], and then [Session.Wait].
func Run(ctx context.Context, request Request) error {
	s, err := Start(ctx, request)
	if err == nil {
		_, err = s.Wait()
	}
	return err
}
