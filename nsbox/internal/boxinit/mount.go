//go:build linux

package boxinit

import (
	"errors"
	"runtime"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// passFuse hands the device of a FUSE mount to the supervisor. Init keeps no copy, so
// if the supervisor dies, every call in that folder fails and none hangs.
func (b *box) passFuse(m mounts.Mount, device int) error {
	return b.conn.Send(&wire.Message{Op: wire.OpFuse, Setup: wire.Setup{Mounts: []mounts.Mount{m}}, Files: []int{device}})
}

// addMounts extends the root while the box is paused, so that no process sees it
// half done, or moves a mount point meanwhile.
func (b *box) addMounts(list []mounts.Mount, trees []int) error {
	if err := b.pause(); err != nil {
		return err
	}
	result := make(chan error)
	go func() {
		// The main thread has no capabilities. This one ends with the goroutine.
		runtime.LockOSThread()
		result <- b.whileNestingIsAllowed(func() error {
			list, trees, links, err := b.sockets.reroute(list, trees)
			defer wire.CloseAll(links)
			if err != nil {
				return err
			}
			return b.root.Extend(list, trees, b.pauses.freezer.Proc)
		})
	}()
	err := <-result
	if errors.Is(err, unix.ENOTRECOVERABLE) {
		die(err)
	}
	b.resume()
	return err
}

// cover adds mounts while the box runs on.
func (b *box) cover(list []mounts.Mount, trees []int) error {
	result := make(chan error)
	go func() {
		runtime.LockOSThread() // as in addMounts
		result <- b.root.Cover(list, trees, b.pauses.freezer.Proc)
	}()
	return <-result
}
