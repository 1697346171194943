package nsbox

import (
	"cmp"
	"context"
	"errors"
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/confine"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// build has init make the box, and meanwhile starts to serve its network.
// Init has been sent some mounts already if it was a spare, and mounted is their number.
func (b *Box) build(ctx context.Context, mounted int) error {
	s := b.spec
	if s.Pids > 0 {
		if err := checkPids(); err != nil {
			return err
		}
	}
	if s.StrictExec && !confine.CanRestrictExec() {
		return errors.New("this kernel cannot restrict execution: it needs Linux 5.19 with Landlock enabled")
	}
	if s.limited() {
		if err := b.limit(ctx); err != nil {
			return err
		}
	}
	covers, err := s.socketCovers(s.Mounts, s.Sockets)
	if err != nil {
		return err
	}
	var files []int
	if s.PauseWithCaller {
		stat, err := unix.Open("/proc/self/stat", unix.O_RDONLY|unix.O_CLOEXEC, 0)
		if err != nil {
			return &Error{Step: "open", Path: "/proc/self/stat", Err: err}
		}
		defer unix.Close(stat)
		files = []int{stat}
	}
	b.init.serveFuse.Store(&s.ServeFuse)
	served := b.startNetwork()
	built, err := b.init.call(&wire.Message{Op: wire.OpBuild, Files: files, Setup: wire.Setup{
		Mounts:       slices.Concat(s.Mounts[mounted:], covers),
		Hostname:     s.Hostname,
		Loopback:     s.Network.Mode != NetHost,
		StrictExec:   s.StrictExec,
		Executable:   s.Executable,
		NoNesting:    s.NoNesting,
		CloseSockets: s.landlockClosesSockets(),
		Sockets:      s.Sockets,
		Pids:         s.Pids,
		Moved:        s.limited(),
		OOMScore:     s.oomScore(),
		Timeout:      s.Timeout,
		Grace:        gracePeriod,
		Follow:       s.PauseWithCaller,
	}})
	if err == nil && len(built.Files) == 1 { // a box need not have a /tmp
		if tmp := os.NewFile(uintptr(built.Files[0]), "the box's /tmp"); s.OnTmp != nil {
			s.OnTmp(tmp)
		} else {
			tmp.Close()
		}
	}
	if err = cmp.Or(err, <-served); err != nil || s.Memory == 0 {
		return err
	}
	return b.whileAlive(b.watchMemory)
}

// startNetwork starts the relay in the background, and returns the channel that gets the outcome.
func (b *Box) startNetwork() <-chan error {
	done := make(chan error, 1)
	if !b.network.isolated {
		done <- nil
		return done
	}
	go func() {
		sockets := b.init.sockets()
		defer sockets.close()
		done <- b.whileAlive(func() error { return b.network.start(b.init, sockets) })
	}()
	return done
}

// whileAlive runs step unless the box has ended. The context may end the box at any
// time, but never during such a step.
func (b *Box) whileAlive(step func() error) error {
	b.starting.Lock()
	defer b.starting.Unlock()
	if b.ended {
		return ErrClosed
	}
	return step()
}
