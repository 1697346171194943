package session

import (
	"cmp"
	"context"
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/netlog"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// run is a plan being carried out.
type run struct {
	*plan.Plan
	caller  Request
	signals chan os.Signal // nil unless the session owns the process

	cleanUps []cleanUp
	claims   []*boxes.Claim // the start's, and one for each grant of paths
	held     []*layout.Held // likewise
	repairs  []error        // what the clean-ups have to say
	network  netlog.Log
	guard    *gitguard.Guard // nil without a project

	chatsReady time.Time // what changes in the chats after this is the box's work

	entry    *boxes.Entry // nil if the box could not be listed
	journal  journal.Journal
	turns    turns
	missing  missingKeys
	gateway  *net.TCPListener // nil without a token for GitHub
	started  chan struct{}    // closed once the command runs
	built    *nsbox.Box       // set by then; other goroutines use [run.box]
	visitors visitors
	ports    ports
	victims  victims
	grants   grants
	covers   covers
	stopped  atomic.Bool               // by nsbox stop
	widened  atomic.Pointer[plan.Plan] // the plan with the grants so far, if there are any
}

// current returns the plan as the user's grants have widened it. Any goroutine may call it.
func (r *run) current() *plan.Plan { return cmp.Or(r.widened.Load(), r.Plan) }

func (r *run) execute(ctx context.Context, spare *nsbox.Spare) error {
	spec := r.Spec
	r.addGateway(&spec)
	spec.Network.OnEvent = r.onNetEvent
	spec.PauseWithCaller, spec.OnSuspend, spec.OnResume = true, r.onSuspend, func() { r.onResume(ctx) }
	spec.KillFirst, spec.OnOutOfMemory = true, r.onOutOfMemory
	cmd := spare.Command(ctx, spec, r.Command[0], r.Command[1:]...)
	cmd.Stdin = cmp.Or[io.Reader](r.caller.Stdin, os.Stdin)
	cmd.Stdout = cmp.Or[io.Writer](r.caller.Stdout, os.Stdout)
	cmd.Stderr = cmp.Or[io.Writer](r.caller.Stderr, os.Stderr)
	cmd.Signals = r.signals
	if err := cmd.Start(); err != nil {
		return explain.Start(r.Plan, err)
	}
	r.built = cmd.Box()
	close(r.started)
	if r.entry != nil {
		if spec.Memory > 0 || spec.CPUs > 0 {
			r.entry.MarkNews() // ps has to ask what the box uses
		}
		r.entry.MarkStarted()
	}
	err := cmd.Wait()
	r.grants.close()
	r.reportVictims()
	if _, failed := errors.AsType[*nsbox.ExitError](err); failed && r.Call.RefusesRoot && r.Account.UID == 0 {
		r.caller.notify(hint.Errorf("%s refuses %s as root, which is its own rule", r.Profile.Name, r.Profile.SkipPrompts[0]).Hint("%s", r.Profile.RootHint))
	}
	if r.stopped.Load() {
		r.repairs = append(r.repairs, errors.New("the box was ended by nsbox stop"))
	}
	if errors.Is(err, nsbox.ErrTimeout) {
		r.caller.notify(hint.Errorf("the time limit of %v has passed", spec.Timeout).Hint("raise it with --timeout"))
	}
	return err
}

// onSuspend runs when the box is paused and the shell is about to get the terminal.
func (r *run) onSuspend(err error) {
	if err != nil {
		r.caller.notify(hint.Errorf("not suspended, since the box would run unwatched: %w", err).Hint("use another terminal, or quit the command"))
		return
	}
	r.checkSuspended()
}

// onResume runs before a suspended box goes on. An editor or an undo may have
// replaced a hidden file meanwhile.
func (r *run) onResume(ctx context.Context) {
	r.waitForUndo(ctx)
	r.checkCovers()
}

// undoRetry is the time between two looks at an undo that the box waits for.
const undoRetry = 50 * time.Millisecond

// waitForUndo keeps the box paused while an undo writes, since that could not ask
// a suspended supervisor for a pause.
func (r *run) waitForUndo(ctx context.Context) {
	undoing := func() bool { return ctx.Err() == nil && boxes.Undoing(r.State, r.current().Writable) }
	if undoing() {
		r.caller.notify(errors.New("the box stays paused until the undo in its project has finished"))
	}
	for undoing() {
		time.Sleep(undoRetry)
	}
}
