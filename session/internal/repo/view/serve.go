package view

import (
	"encoding/binary"
	"errors"
	"io"
	"log"
	"os"
	"runtime"
	"slices"
	"time"

	"github.com/hanwen/go-fuse/v2/fuse"
	"golang.org/x/sys/unix"
)

// The requests that the loop tells apart, from linux/fuse.h.
const (
	opFsync     = 20
	opFsyncDir  = 30
	opInterrupt = 36
)

const (
	maxTransfer = 128 << 10 // the data in one request or reply
	headroom    = 4 << 10   // what comes before that
	maxSyncs    = 8         // each takes a thread
)

func (v *View) newServer() *fuse.ProtocolServer {
	return fuse.NewProtocolServer(v, &fuse.MountOptions{
		MaxWrite: maxTransfer, MaxBackground: 12, DisableReadDirPlus: true, DisableXAttrs: true, ExplicitDataCacheControl: true,
		ExtraCapabilities: fuse.CAP_ATOMIC_O_TRUNC, DisabledCapabilities: fuse.CAP_PASSTHROUGH,
		Logger: log.New(io.Discard, "", 0),
	})
}

// Serve answers the kernel's requests until the mount is gone, and closes the device.
//
// The loop is ours because go-fuse's own hands requests from thread to thread, and git
// sends one small request after another.
func (v *View) Serve(device *os.File) {
	defer device.Close()
	server := v.server()
	answer := func(request, reply []byte) {
		if n, _ := server.HandleRequest([][]byte{request}, [][]byte{reply}); n > 0 {
			_, _ = device.Write(reply[:n]) // it fails if the process that asked is dead
		}
	}
	buffer, reply := make([]byte, headroom+maxTransfer), make([]byte, headroom+maxTransfer)
	syncing := make(chan struct{}, maxSyncs)
	waiting := []unix.PollFd{{Fd: int32(device.Fd()), Events: unix.POLLIN}}
	for {
		stayAwake(waiting)
		n, err := device.Read(buffer)
		if errors.Is(err, unix.ENOENT) { // the request was withdrawn
			continue
		} else if err != nil {
			return
		}
		switch request := buffer[:n]; binary.NativeEndian.Uint32(request[4:]) {
		case opInterrupt: // no request takes long, and git does not expect EINTR
		case opFsync, opFsyncDir:
			go func(request []byte) {
				syncing <- struct{}{}
				answer(request, make([]byte, headroom))
				<-syncing
			}(slices.Clone(request))
		default:
			if !v.whileOpen(func() { answer(request, reply) }) {
				return
			}
		}
	}
}

// awakeFor is how long the loop expects another request before it goes to sleep.
const awakeFor = 100 * time.Microsecond

// stayAwake polls the device for a moment. Git sends its next request within microseconds,
// and waking a sleeping core takes longer than the answer. On one core it would only hold git up.
func stayAwake(device []unix.PollFd) {
	for began := time.Now(); runtime.NumCPU() > 1 && time.Since(began) < awakeFor; {
		if ready, _ := unix.Poll(device, 0); ready > 0 {
			return
		}
	}
}

// whileOpen calls work under the view's lock, unless the view is closed.
func (v *View) whileOpen(work func()) bool {
	v.mu.Lock()
	defer v.mu.Unlock()
	if !v.closed {
		work()
	}
	return !v.closed
}

// Fsync runs beside the loop, so that a slow disk holds up no other process.
func (v *View) Fsync(_ <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	fd, err := -1, error(nil)
	v.whileOpen(func() {
		switch h := v.handles[in.Fh]; {
		case h == nil:
		case h.draft != nil:
			h.draft.durable = true
		default:
			fd, err = unix.FcntlInt(uintptr(h.fd), unix.F_DUPFD_CLOEXEC, 0)
		}
	})
	if fd < 0 {
		return status(err)
	}
	defer unix.Close(fd)
	return status(unix.Fsync(fd))
}

// FsyncDir is Fsync for a folder.
func (v *View) FsyncDir(cancel <-chan struct{}, in *fuse.FsyncIn) fuse.Status {
	return v.Fsync(cancel, in)
}

// status turns an error into an errno. One that has none means that a check refused the content.
func status(err error) fuse.Status {
	if err == nil {
		return fuse.OK
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		return fuse.Status(errno)
	}
	return fuse.EPERM
}
