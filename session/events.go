package session

import (
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/event"
)

// Event is one thing that happened in a session. Its strings may come from the box or the network, so pass them through
// package escape before a terminal sees them.
type Event struct {
	Time time.Time
	// Kind is one of these, and later releases may add more:
	//   - "started" and "ended", for the session
	//   - "turn" and "turn-ended", when the agent gets a prompt and when it stops
	//   - "connected", "failed", "refused", "published" and "withdrawn", for the network
	//   - "requested", "queued" and "granted", for an [AccessRequest] or a grant
	//   - "key-used", "ref-moved", "reflog", "held", "restored", "covered", "killed" and "limit"
	//   - "resumable", whose Text is the shell command that continues the chat
	//   - "notice", for all else that the user should know
	Kind string

	Subject string // the address, port, path or ref that the event is about
	Text    string // one line for a person
	Hint    string // what the user can do about it

	Expected bool    // the host that was refused is one that the agent does without
	Grant    *Option // the option that was granted, or that would lift a refusal
	Request  string  // the ID of the [AccessRequest] that the user can answer about this

	Ref   *Ref    // set for "ref-moved"
	Start *Launch // set for "started"
	End   *End    // set for "ended"
}

// Launch says how a session was started. Values that may be keys are masked.
type Launch struct {
	Profile, Project string
	Command          []string
	Options          []string // as on the command line
}

// End says how a session ended.
type End struct {
	Status int    `json:"status"`           // as in a [Result]
	Cause  string `json:"cause"`            // as in a [Result]
	Signal string `json:"signal,omitempty"` // the signal that ended the command or that nsbox was sent, such as "SIGHUP"
}

func publicEvent(e event.Event) Event {
	public := Event{
		Time: e.Time, Kind: string(e.Kind), Subject: e.Subject, Text: e.Text, Hint: e.Hint,
		Expected: e.Expected, Request: e.Request, End: publicEnd(e.End),
	}
	if g := e.Grant; g != nil {
		public.Grant = &Option{g.Name, string(g.Value)}
	}
	if r := e.Ref; r != nil {
		public.Ref = &Ref{Repository: r.Repository, Name: e.Subject, Old: strings.TrimPrefix(r.From, "ref: "), New: strings.TrimPrefix(r.To, "ref: ")}
	}
	if s := e.Start; s != nil {
		public.Start = &Launch{s.Profile, s.Project, s.Command, s.Options}
	}
	return public
}

func publicEnd(end *event.End) *End {
	if end == nil {
		return nil
	}
	return &End{end.Status, string(end.Cause), end.Signal}
}
