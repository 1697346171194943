package turns

import (
	"cmp"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

const (
	maxCalls = 1000                   // tool calls that are known to run at once
	callPoll = 400 * time.Millisecond // between two checks on a call that has not ended

	// The checkpoints around calls may take this long, and beyond it one part in so many of the session's time.
	edgesFree  = 10 * time.Second
	edgesShare = 20
)

// calls is what [Tracker] knows of the agent's tool calls.
type calls struct {
	running    map[string]bool // by the names that the hooks give them
	lastCall   time.Time       // when the latest began
	prompted   time.Time       // when the turn began, until it has a call
	seemedOver time.Time       // unless it is zero, since when no process of the running calls is left
	watching   bool
	onEdges    time.Duration // spent in [Tracker.edge]

	// These were the box's newest process when the first call began, when those that run began, and when the last ended.
	firstPID, runningPID, lastPID int
}

func (t *Tracker) newestProcess() int { return slices.Max(append(t.Processes(), 0)) }

// leftAProcess reports whether one that a tool call may have started still runs.
func (t *Tracker) leftAProcess() bool {
	return t.firstPID != 0 && slices.ContainsFunc(t.Processes(), func(pid int) bool { return t.firstPID < pid && pid < t.lastPID })
}

// Call notes that a tool call begins. One that follows a stop means that the agent goes on by itself.
func (t *Tracker) Call(name string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.MayLackHooks, t.worked = false, true
	if t.rest != "" {
		t.mark(store.Resume)
	} else if len(t.running) == 0 {
		t.edge()
	}
	if len(t.running) == 0 {
		t.running, t.runningPID = map[string]bool{}, t.newestProcess()
	}
	if len(t.running) < maxCalls {
		t.running[name] = true
	}
	t.firstPID, t.lastPID = cmp.Or(t.firstPID, t.runningPID), math.MaxInt
	t.lastCall, t.prompted = nextFileTime(), time.Time{}
	t.setQuiet(false, cmp.Or(t.seemedOver, t.lastCall))
	if t.seemedOver = (time.Time{}); !t.watching && t.runningPID != 0 && len(t.runs) > 0 {
		t.watching = true
		go t.watchCalls()
	}
}

// Done notes that the named tool calls have ended. Without a name, it notes that none runs.
func (t *Tracker) Done(names []string) {
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.MayLackHooks {
		return
	}
	if !t.seemedOver.IsZero() { // the call had no process because it ran within the agent, or in one of its servers
		t.setQuiet(false, t.seemedOver)
		t.seemedOver = time.Time{}
	}
	ran := len(t.running) > 0
	for _, name := range names {
		delete(t.running, name)
	}
	if len(names) == 0 || len(t.running) == 0 {
		t.running, t.lastPID = nil, min(t.lastPID, t.newestProcess())
		t.setQuiet(true, cmp.Or(t.prompted, time.Now()))
		if ran {
			t.edge()
		}
	}
}

// edge takes a checkpoint before or after calls, which tells the user's work from the agent's even within a file.
// In a project where that is slow it skips some, and the times of the files decide.
func (t *Tracker) edge() {
	if len(t.runs) == 0 || t.onEdges > edgesFree+time.Since(t.began)/edgesShare {
		return
	}
	began, missed, cause := time.Now(), t.missed, t.cause
	t.take(func(r *snapshot.Run) (store.Checkpoint, error) { return r.Mark(t.ctx, store.Edge) })
	t.missed, t.cause = missed, cause // no turn is lost with it
	t.onEdges += time.Since(began)
}

// watchCalls notices that the user has interrupted a call, for which Claude Code and Gemini CLI run no hook.
// The sign is that no process of the call is left. A slow call may have none either, so the next hook can correct this.
func (t *Tracker) watchCalls() {
	for watching := true; watching; {
		time.Sleep(callPoll)
		newest, now := t.newestProcess(), time.Now()
		t.mu.Lock()
		if len(t.running) > 0 && newest != 0 && newest <= t.runningPID && now.Sub(t.lastCall) >= callPoll {
			t.seemedOver, t.lastPID = now, newest+1
			t.setQuiet(true, now)
			t.edge()
		}
		t.watching = len(t.running) > 0 && t.seemedOver.IsZero() && t.ctx.Err() == nil
		watching = t.watching
		t.mu.Unlock()
	}
}

// setQuiet notes the start or the end of a time in which no tool call runs. What changes in that time is the user's.
func (t *Tracker) setQuiet(quiet bool, at time.Time) {
	for _, r := range t.runs {
		_ = r.SetQuiet(quiet, at) // after a failure a revert keeps more files, and names them
	}
}

// nextFileTime returns the present time, once the clock that stamps files has reached it. That clock lags by some milliseconds.
func nextFileTime() time.Time {
	var stamp unix.Timespec
	now := time.Now()
	for range 20 { // in case the clock is set back
		if unix.ClockGettime(unix.CLOCK_REALTIME_COARSE, &stamp) != nil || stamp.Nano() >= now.UnixNano() {
			break
		}
		time.Sleep(time.Millisecond)
	}
	return now
}
