package event

import (
	"fmt"
	"os"
	"slices"
	"sync"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
)

// The box decides how many events there are, and what they say.
const (
	// MaxText is the longest text of an event that is recorded.
	MaxText = 4096
	// maxPerKind is each kind's share of a record, in bytes. With a share for each,
	// a flood of refusals cannot push out the use of a key.
	maxPerKind = 1 << 20
	// maxAtExit bounds the lines that wait for the terminal.
	maxAtExit = 500
)

// Log takes a session's events. It is safe for concurrent use.
type Log struct {
	listen func(Event)
	show   func(Event)

	mu     sync.Mutex
	watch  func(Event) // may be nil
	record *os.File
	failed error // why the record is incomplete
	used   map[Kind]int
	seen   map[repeatKey]bool
	atExit []Event
	screen exitScreen
}

// An event repeats an earlier one if both have the same repeatKey.
type repeatKey struct {
	kind          Kind
	subject, text string
	expected      bool
	show          When
}

// NewLog returns a log that passes each event to listen, and those that are meant
// for the user to show. Calls come one at a time.
func NewLog(listen, show func(Event)) *Log {
	return &Log{listen: listen, show: show, used: map[Kind]int{}, seen: map[repeatKey]bool{}}
}

// Record appends all later events to the record of a box. A session goes on
// without a record, and says so at exit.
func (l *Log) Record(stateDir, box string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.record, l.failed = create(stateDir, box)
}

// Watch passes all later events to a second listener. Nil ends that.
func (l *Log) Watch(watch func(Event)) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.watch = watch
}

// Add takes an event. It leaves out one that only repeats an earlier one, if it is of a kind that
// a program causes again and again, or if the user would see it twice at exit.
func (l *Log) Add(e Event) {
	isNoisy := slices.Contains([]Kind{Connected, Failed, Refused, Limit, Reflog, Requested}, e.Kind)
	l.add(e, isNoisy || e.Show == AtExit || e.Show == IfRoom)
}

func (l *Log) add(e Event, once bool) {
	e.Time = time.Now()
	l.mu.Lock()
	defer l.mu.Unlock()
	hasRoom := l.used[e.Kind] < maxPerKind
	if once {
		key := repeatKey{e.Kind, e.Subject, e.Text, e.Expected, e.Show}
		if l.seen[key] || !hasRoom && e.Kind != Notice { // a notice may be about lost work, so a full record does not stop it
			return
		}
		if hasRoom {
			l.seen[key] = true
		}
	}
	if hasRoom {
		l.write(e)
	}
	l.listen(e)
	if l.watch != nil {
		l.watch(e)
	}
	if e.Show == Now {
		l.show(e)
	} else if e.Show != Never && len(l.atExit) < maxAtExit {
		l.atExit = append(l.atExit, e)
	}
}

func (l *Log) write(e Event) {
	line := encode(e)
	if l.used[e.Kind] += len(line); l.used[e.Kind] >= maxPerKind {
		line = append(line, encode(Event{Time: e.Time, Kind: Limit, Subject: string(e.Kind), Text: "the record has no room for more events of the kind " + string(e.Kind)})...)
	}
	if l.record != nil && l.failed == nil {
		_, l.failed = l.record.Write(line)
	}
}

// Say tells the user at once of each message that is not nil.
func (l *Log) Say(messages ...error) { l.notices(Now, messages) }

// SayOnce is [Log.Say] for a problem that a check finds each time it runs.
func (l *Log) SayOnce(message error) { l.add(notice(message, Now), true) }

// SayAtExit is [Log.Say] for what can wait until [Log.Flush]. The same message is shown only once.
func (l *Log) SayAtExit(messages ...error) { l.notices(AtExit, messages) }

// SayIfRoom is [Log.SayAtExit] for what a short exit may leave to the record. It
// is not for a message about work that is lost or held.
func (l *Log) SayIfRoom(messages ...error) { l.notices(IfRoom, messages) }

// Shorten makes the exit as short as it can be. The command is how the user reads the rest.
func (l *Log) Shorten(command string) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.screen = exitScreen{room: exitLines, rest: command}
}

func (l *Log) notices(when When, messages []error) {
	for _, err := range messages {
		if err != nil {
			l.Add(notice(err, when))
		}
	}
}

func notice(err error, when When) Event {
	return Event{Kind: Notice, Text: err.Error(), Hint: hint.Of(err).Fix, Show: when}
}

// Flush shows what has waited for the exit. Call it after the work that must not
// be cut short, because writing to a closed terminal ends the process.
func (l *Log) Flush() { l.flush(false) }

func (l *Log) flush(last bool) {
	l.mu.Lock()
	defer l.mu.Unlock()
	now := l.atExit
	l.atExit = nil
	if l.screen.rest != "" && l.failed == nil { // without a record, nothing may be left to it
		now, l.atExit = l.screen.fit(now, last)
	}
	for _, e := range now {
		l.show(e)
	}
}

// Close flushes the log, and closes the record.
func (l *Log) Close() {
	l.mu.Lock()
	failed, record := l.failed, l.record
	l.record = nil
	l.mu.Unlock()
	if record != nil {
		record.Close()
	}
	if failed != nil {
		l.SayAtExit(fmt.Errorf("the record of this session is incomplete: %w", failed))
	}
	l.flush(true)
}
