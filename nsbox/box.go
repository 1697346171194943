package nsbox

import (
	"context"
	"os"
	"sync"
)

// Box is a set of namespaces that stays up between commands. Its methods are
// safe for concurrent use.
type Box struct {
	spec    *Spec
	init    *initConn
	network *network

	unwatch func() bool // ends the tie to the context

	starting sync.Mutex // keeps the network from starting, widening and closing at once
	ended    bool
	unlimit  func() // removes the box's cgroup, if it has one
}

// Start builds a box. It lasts until [Box.Close], or until ctx is done.
func Start(ctx context.Context, spec Spec) (*Box, error) {
	return start(ctx, spec, nil)
}

// start is the engine's flow, as the supervisor sees it.
func start(ctx context.Context, given Spec, spare *Spare) (*Box, error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	spec, err := given.resolve()
	if err != nil {
		return nil, err
	}
	b := &Box{spec: spec}
	if b.network, err = newNetwork(spec); err != nil {
		return nil, err
	}
	var mounted int
	if b.init, mounted, err = spare.take(spec); err != nil {
		b.network.close()
		return nil, err
	}
	b.unwatch = context.AfterFunc(ctx, b.stop)
	if err := b.build(ctx, mounted); err != nil {
		b.Close()
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
		return nil, err
	}
	return b, nil
}

// Command returns a command to run in the box. A name without a slash is looked
// for on the box's PATH. If ctx is done first, the command and its process group
// are killed.
func (b *Box) Command(ctx context.Context, name string, args ...string) *Cmd {
	return &Cmd{ctx: ctx, box: b, args: append([]string{name}, args...)}
}

// Close kills every process in the box, and returns when nothing of it is left.
// It can be called more than once, and its error is always nil.
func (b *Box) Close() error {
	b.unwatch()
	b.stop()
	b.init.wait()
	return nil
}

// stop returns when every process of the box but init is dead.
func (b *Box) stop() {
	b.init.stop()
	b.starting.Lock()
	defer b.starting.Unlock()
	if !b.ended {
		b.ended = true
		b.network.close()
		if b.unlimit != nil {
			b.unlimit()
		}
	}
}

// OpenTerminal returns both ends of a new pty in the box's own /dev/pts, for
// [Cmd.Terminal]. Unlike the caller's terminal, it gives the box nothing outside.
func (b *Box) OpenTerminal() (master, tty *os.File, err error) { return b.init.openTerminal() }
