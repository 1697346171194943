package nsbox

import (
	"cmp"
	"context"
	"sync"
)

// Box is a set of namespaces that stays up between commands. Its methods are
// safe for concurrent use.
type Box struct {
	spec    *Spec
	init    *initConn
	network *network

	built   func() error // waits for init to make the box
	unwatch func() bool  // ends the tie to the context

	starting sync.Mutex // keeps the network from starting and closing at once
	ended    bool
}

// Start builds a box. It lasts until [Box.Close], or until ctx is done.
func Start(ctx context.Context, spec Spec) (*Box, error) {
	b, err := start(ctx, spec, nil)
	if err != nil {
		return nil, err
	}
	if err := b.built(); err != nil {
		return nil, b.abandon(ctx, err)
	}
	return b, nil
}

// start is the engine's flow, as the supervisor sees it. Init may still be building when it returns.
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
	if b.init, err = spare.take(spec.Network.Mode); err != nil {
		b.network.close()
		return nil, err
	}
	b.unwatch = context.AfterFunc(ctx, b.stop)
	if err := b.build(); err != nil {
		return nil, b.abandon(ctx, err)
	}
	return b, nil
}

// abandon closes a box that could not be built, and returns the cause.
func (b *Box) abandon(ctx context.Context, err error) error {
	b.Close()
	return cmp.Or(ctx.Err(), err)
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
	}
}
