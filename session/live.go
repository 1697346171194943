package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
)

var errEnding = errors.New("the box is ending")

// liveBox is what all parts of a session share: the box, its plan as grants have
// widened it, and the ways to reach the user. Any goroutine may use it.
type liveBox struct {
	log     *event.Log
	inbox   *inbox
	signals *signals
	entry   *boxes.Entry // its place in the registry, or nil if it could not be listed
	stopped atomic.Bool  // by nsbox stop

	current atomic.Pointer[plan.Plan]
	started chan struct{}   // closed once the command runs
	built   *nsbox.Box      // set by then
	running context.Context // done once the command has ended, or could not start
	cancel  func()

	changing sync.Mutex     // see [liveBox.change]
	claims   []*boxes.Claim // one for the start, and one for each grant of paths
}

func newLiveBox(p *plan.Plan, log *event.Log, inbox *inbox, signals *signals) *liveBox {
	live := &liveBox{log: log, inbox: inbox, signals: signals, started: make(chan struct{})}
	live.running, live.cancel = context.WithCancel(context.Background())
	live.current.Store(p)
	return live
}

func (l *liveBox) plan() *plan.Plan { return l.current.Load() }

func (l *liveBox) begin(box *nsbox.Box) {
	l.built = box
	close(l.started)
	if l.entry == nil {
		return
	}
	if spec := l.plan().Spec; spec.Memory > 0 || spec.CPUs > 0 {
		l.entry.MarkBusy() // ps has to ask what the box uses
	}
	l.entry.MarkStarted()
}

func (l *liveBox) hasStarted() bool {
	select {
	case <-l.started:
		return true
	default:
		return false
	}
}

// box waits until the session's command has started, and returns its box.
func (l *liveBox) box(ctx context.Context) (*nsbox.Box, error) {
	select {
	case <-l.started:
		return l.built, nil
	case <-ctx.Done():
		return nil, errEnding
	}
}

// initPID returns the ID that the box's init has on the host, or zero before the start.
func (l *liveBox) initPID() int {
	if !l.hasStarted() {
		return 0
	}
	return l.built.PID()
}

// processes returns the IDs that the box's processes have in the box, in order. They rise with each new process.
func (l *liveBox) processes() (pids []int) {
	if !l.hasStarted() {
		return nil
	}
	entries, _ := os.ReadDir(fmt.Sprintf("/proc/%d/root/proc", l.built.PID())) // a box that has ended has none
	for _, entry := range entries {
		if pid, err := strconv.Atoi(entry.Name()); err == nil {
			pids = append(pids, pid)
		}
	}
	slices.Sort(pids)
	return pids
}

// follow returns a reader of the session's own record, for events of some kinds.
func (l *liveBox) follow(kinds ...event.Kind) event.Reader {
	return event.Reader{Path: event.Path(l.plan().State, l.plan().BoxID), Kinds: kinds}
}

// change waits until the box has started, and calls work while no other change is under way.
// Whatever adds a mount or replaces the plan goes through here, and so never overlaps a clean-up.
func (l *liveBox) change(ctx context.Context, work func(*nsbox.Box) error) error {
	box, err := l.box(ctx)
	if err != nil {
		return err
	}
	l.changing.Lock()
	defer l.changing.Unlock()
	if l.running.Err() != nil {
		return errEnding
	}
	return work(box)
}

// changeIfRunning is change for work that a box which is ending does not need.
func (l *liveBox) changeIfRunning(work func(*nsbox.Box)) {
	_ = l.change(l.running, func(box *nsbox.Box) error { work(box); return nil })
}

// end waits for the change that is under way, and refuses later ones.
func (l *liveBox) end() {
	l.changing.Lock()
	defer l.changing.Unlock()
	l.cancel()
}

// interruptibly runs a long part of a clean-up, which the user can end with a signal. SIGHUP does not
// end it: a terminal that closes sends that more than once, and nobody is then waiting.
func (l *liveBox) interruptibly(ctx context.Context, work func(context.Context) error) error {
	l.log.Flush() // the user should not wait for what is known already
	return interruptibly(ctx, l.signals.all, []os.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGQUIT}, work)
}
