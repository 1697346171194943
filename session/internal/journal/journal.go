// Package journal is a supervisor's list of what happened to its box, in order.
// The user answers its refusals and reverts, and the agent hears of all of it.
package journal

import (
	"slices"
	"sync"
)

// The box decides how many events there are, and what they say. Each kind has
// its own share, so that a flood of refusals cannot push out a revert.
const (
	maxPerKind = 100
	MaxText    = 4096
)

// Kind says what an [Event] reports.
type Kind string

// The kinds of event.
const (
	Refused  Kind = "refused"  // the network refused a connection
	Reverted Kind = "reverted" // the git guard took a change back
	Restored Kind = "restored" // the user's undo, revert or apply wrote the project
	Granted  Kind = "granted"  // the user widened the box
	Covered  Kind = "covered"  // a protected file was replaced, and has its mount again
	Killed   Kind = "killed"   // the kernel killed a process for lack of memory
)

// Event is one thing that happened. Its text may be the box's.
type Event struct {
	Number int // counts from 1
	Kind   Kind
	Text   string // a line for a person

	// Option and Value are the option that a grant gave, or that would lift a refusal.
	Option, Value string

	// Waiting is set while the user can still answer.
	Waiting bool
	// Accept, if set, is what a yes does in place of granting the option.
	Accept func() error `json:"-"`
}

// Journal is safe for concurrent use. Its zero value is empty.
type Journal struct {
	OnAdd func() // if set, is called before each event is added

	mu     sync.Mutex
	events []Event
	last   int
}

// Add appends an event. A refusal that is listed already is left out, whether or
// not it was answered, since programs try again and again.
func (j *Journal) Add(e Event) {
	if j.OnAdd != nil {
		j.OnAdd()
	}
	e.Text = e.Text[:min(len(e.Text), MaxText)]
	j.mu.Lock()
	defer j.mu.Unlock()
	oldest, held := 0, 0
	for i, old := range slices.Backward(j.events) {
		if old.Kind != e.Kind {
			continue
		}
		if e.Kind == Refused && sameCause(old, e) {
			return
		}
		oldest, held = i, held+1
	}
	if held == maxPerKind {
		j.events = slices.Delete(j.events, oldest, oldest+1)
	}
	j.last++
	e.Number = j.last
	j.events = append(j.events, e)
}

func sameCause(a, b Event) bool {
	if a.Option == "" {
		return a.Text == b.Text
	}
	return a.Option == b.Option && a.Value == b.Value
}

// Since returns the events after the one with that number.
func (j *Journal) Since(number int) []Event {
	return j.matching(func(e Event) bool { return e.Number > number })
}

// Waiting returns the events that the user can still answer.
func (j *Journal) Waiting() []Event {
	return j.matching(func(e Event) bool { return e.Waiting })
}

func (j *Journal) matching(wanted func(Event) bool) []Event {
	j.mu.Lock()
	defer j.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(j.events), func(e Event) bool { return !wanted(e) })
}

// Settle marks the events that match as answered.
func (j *Journal) Settle(matches func(Event) bool) {
	j.mu.Lock()
	defer j.mu.Unlock()
	for i, e := range j.events {
		if e.Waiting && matches(e) {
			j.events[i].Waiting, j.events[i].Accept = false, nil
		}
	}
}
