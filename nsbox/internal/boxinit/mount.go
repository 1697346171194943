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
		result <- b.extendRoot(list, trees)
	}()
	err := <-result
	if errors.Is(err, unix.ENOTRECOVERABLE) {
		die(err)
	}
	b.resume()
	return err
}

func (b *box) extendRoot(list []mounts.Mount, trees []int) error {
	if b.nestingLimit == nil {
		return b.root.Extend(list, trees, b.pauses.freezer.Proc)
	}
	// The kernel counts each detached mount as a namespace.
	if _, err := b.nestingLimit.WriteAt([]byte("1000000"), 0); err != nil {
		return failed("lift", mountNamespaceLimit, err)
	}
	err := b.root.Extend(list, trees, b.pauses.freezer.Proc)
	if b.forbidNesting() != nil {
		return failed("restore", mountNamespaceLimit, unix.ENOTRECOVERABLE)
	}
	return err
}

// forbidNesting sets a limit of the box's user namespace, which binds those below it.
func (b *box) forbidNesting() error {
	_, err := b.nestingLimit.WriteAt([]byte("0"), 0)
	return err
}
