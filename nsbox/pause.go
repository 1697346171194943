package nsbox

import (
	"context"
	"sync"
	"time"

	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Pause returns when no process of the box can run, and none does until resume
// is called. Pauses nest. The processes get no signal, their parents are not told,
// and one that was stopped before stays stopped. [Cmd.Start] waits for the last
// resume. [Spec.Timeout] keeps counting, and Close works as ever.
//
// Init holds the processes with ptrace. Pause fails, with the box running, if the
// host forbids that or a process has not stopped after five seconds. For a box
// that has ended, the error is [ErrClosed]. Calling resume again does nothing.
func (b *Box) Pause(ctx context.Context) (resume func(), err error) {
	if err := ctx.Err(); err != nil {
		return nil, err
	}
	resume = sync.OnceFunc(func() {
		_, _ = b.init.call(&wire.Message{Op: wire.OpResume}) // it fails only if the box has ended
	})
	result := make(chan error)
	go func() {
		_, err := b.init.call(&wire.Message{Op: wire.OpPause})
		select {
		case result <- err:
		case <-ctx.Done():
			if err == nil {
				resume()
			}
		}
	}()
	select {
	case err = <-result:
	case <-ctx.Done():
		err = ctx.Err()
	}
	if err != nil {
		return nil, err
	}
	return resume, nil
}

// Shutdown ends the box in good order. Every process gets SIGTERM, and those that
// are left after grace get SIGKILL. It returns as [Box.Close] does, as soon as none
// is left. The commands report how they ended, and no new one starts.
func (b *Box) Shutdown(grace time.Duration) {
	// The box ends instead of replying.
	_, _ = b.init.call(&wire.Message{Op: wire.OpShutdown, Setup: wire.Setup{Grace: grace}})
	b.Close()
}

// suspend readies the box for a stop of this process. If it reports false, this
// process must keep running.
func (b *Box) suspend() (resume func(), ok bool) {
	if !b.spec.PauseWithCaller {
		return func() {}, true
	}
	thaw, err := b.Pause(context.Background())
	if b.spec.OnSuspend != nil {
		b.spec.OnSuspend(err)
	}
	if err != nil || b.spec.OnResume == nil {
		return thaw, err == nil
	}
	return func() { b.spec.OnResume(); thaw() }, true
}
