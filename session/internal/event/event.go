// Package event records all that happens in a session. The terminal,
// the agent's hooks and the library all read the same events, and each is appended
// to the session's record as it happens, so that it survives a lost terminal.
package event

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Kind says what an [Event] reports.
type Kind string

// The kinds of event.
const (
	Started   Kind = "started"    // the session began; see [Event.Start]
	Turn      Kind = "turn"       // the agent got a prompt
	Stopped   Kind = "turn-ended" // the agent has stopped, and waits for the user
	Connected Kind = "connected"  // the box's first connection to an address
	Failed    Kind = "failed"     // an allowed connection could not be made
	Refused   Kind = "refused"    // the box was refused a connection or a key
	Published Kind = "published"  // a port of the box appeared on the host
	Withdrawn Kind = "withdrawn"  // a published port went away
	KeyUsed   Kind = "key-used"   // the box used a key, or the clipboard, through nsbox
	Queued    Kind = "queued"     // the user widened a suspended box, which acts when it goes on
	Granted   Kind = "granted"    // the user widened the box
	RefMoved  Kind = "ref-moved"  // the box moved the ref in Subject; see [Event.Ref]
	Reflog    Kind = "reflog"     // the box wrote the reflog of the remote-tracking ref in Subject
	Held      Kind = "held"       // a change to a file that starts by itself was taken out of the project
	Restored  Kind = "restored"   // the user's undo, revert or apply wrote the project
	Covered   Kind = "covered"    // a protected file was replaced, and has its mount again
	Killed    Kind = "killed"     // the kernel killed a process for lack of memory
	Limit     Kind = "limit"      // the box reached one of nsbox's limits
	Requested Kind = "requested"  // a request has begun to wait for the user
	Resumable Kind = "resumable"  // Text is the shell command that continues the chat in a box
	Notice    Kind = "notice"     // anything else that the user should know
	Ended     Kind = "ended"      // the session is over; see [Event.End]
)

// Event is one thing that happened. Its strings may come from the box or the
// network, so escape them before they reach a terminal.
type Event struct {
	Time    time.Time `json:"time"`
	Kind    Kind      `json:"kind"`
	Subject string    `json:"subject,omitempty"` // the address, port or path that it is about
	Text    string    `json:"text,omitempty"`    // a line for a person
	Hint    string    `json:"hint,omitempty"`    // what the user can do about it

	// Expected marks the refusal of a host that the agent does without. Nobody is told of it.
	Expected bool `json:"expected,omitempty"`

	// Grant is the option that was given, or that would lift a refusal.
	Grant *Option `json:"grant,omitempty"`
	// Request is the ID of the request that the user can answer about this.
	Request string `json:"request,omitempty"`

	Ref   *Ref   `json:"ref,omitempty"`
	Start *Start `json:"start,omitempty"`
	End   *End   `json:"end,omitempty"`

	Show When `json:"-"`
}

// When says at what moment the user is told of an event.
type When uint8

// While the box runs, the agent has the terminal, and a line of nsbox's would garble its screen.
const (
	Never When = iota
	Now
	AtExit
	IfRoom // at exit, unless that would be too long
)

// Option is a key of the config with one value.
type Option struct {
	Name  string      `json:"name"`
	Value words.Exact `json:"value"`
}

// Ref says how a ref moved. A value is an object name, or "ref: " and the name of another
// ref. It is empty where the ref does not exist.
type Ref struct {
	Repository string `json:"repository"` // the git directory on the host; for a linked worktree's HEAD, its record
	From       string `json:"from"`
	To         string `json:"to"`
}

// Start says how a session was started. Values that may be keys are masked.
type Start struct {
	Profile string   `json:"profile"`
	Project string   `json:"project"`
	Command []string `json:"command"`
	Options []string `json:"options"` // as --name=value

	// Aside marks a call such as --version, which does no work on the project.
	Aside bool `json:"aside,omitempty"`

	// Guarded are the git directories in which each ref that the box moves is an event.
	Guarded []string `json:"guarded,omitempty"`
}

// End says how a session ended.
type End struct {
	Status int   `json:"status"` // of the command; 128+n after signal n
	Cause  Cause `json:"cause"`

	// Signal names the one that ended the command or that nsbox was sent, such as "SIGHUP".
	Signal string `json:"signal,omitempty"`
}

// String says in a few words how a session ended.
func (e End) String() string {
	switch {
	case e.Cause == BySignal && e.Signal == "SIGHUP":
		return "hang-up"
	case e.Cause == BySignal:
		return cmp.Or(e.Signal, "signal")
	case e.Cause == ByExit || e.Cause == ByFailure:
		return fmt.Sprint(e.Cause, ", status ", e.Status)
	}
	return string(e.Cause)
}

// Cause is the reason why a session ended.
type Cause string

// The causes of an end. The record of a session whose nsbox was killed has no end.
const (
	ByExit    Cause = "exit"    // the command exited
	BySignal  Cause = "signal"  // a signal ended the command, or the start
	ByTimeout Cause = "timeout" // its time limit passed
	ByStop    Cause = "stopped" // nsbox stop, or the caller's context, ended it
	ByFailure Cause = "failed"  // the command could not be started, or the box failed
)

// Message returns the event as the user is told of it.
func (e Event) Message() hint.Message { return hint.Message{Cause: errors.New(e.Text), Fix: e.Hint} }
