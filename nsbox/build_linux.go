package nsbox

import (
	"errors"
	"sync"

	"github.com/nsbox/nsbox/nsbox/internal/confine"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// build has init make the box, and then serves its network. If nothing has to
// happen between that and a command, it leaves the waiting to b.built.
func (b *Box) build() error {
	s := b.spec
	if s.Pids > 0 {
		if err := checkPids(); err != nil {
			return err
		}
	}
	if s.StrictExec && !confine.CanRestrictExec() {
		return errors.New("this kernel cannot restrict execution: it needs Linux 5.19 with Landlock enabled")
	}
	r := b.init.send(&wire.Message{Op: wire.OpBuild, Setup: wire.Setup{
		Mounts:     s.Mounts,
		Hostname:   s.Hostname,
		Loopback:   s.Network.Mode != NetHost,
		StrictExec: s.StrictExec,
		Executable: s.Executable,
		NoNesting:  s.StrictExec || len(s.Hide) > 0,
		Pids:       s.Pids,
		Timeout:    s.Timeout,
		Grace:      gracePeriod,
	}})
	b.built = sync.OnceValue(func() error {
		defer r.forget()
		_, err := r.answer()
		return err
	})
	if r.unsent == nil && !b.network.isolated {
		return nil
	}
	if err := b.built(); err != nil {
		return err
	}
	// The context may end the box at any time, but never while the network starts.
	b.starting.Lock()
	defer b.starting.Unlock()
	if b.ended {
		return ErrClosed
	}
	return b.network.start(b.init.socket)
}
