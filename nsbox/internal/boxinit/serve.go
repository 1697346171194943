//go:build linux

package boxinit

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/terminal"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

func (b *box) serve(request *wire.Message) {
	if request.Op == wire.OpSpawn && b.pauses.asked > 0 {
		b.pauses.deferred = append(b.pauses.deferred, request)
		return
	}
	defer wire.CloseAll(request.Files)
	switch request.Op {
	case wire.OpSpawn:
		b.pauses.starting.Lock()
		defer b.pauses.starting.Unlock()
		b.children.start(request.ID, request.Command.Last, func() (int, error) {
			pid, err := b.spawn(&request.Command, request.Files)
			b.reply(request, err)
			return pid, err
		})
	case wire.OpSignal:
		b.children.signal(request.Signal)
	case wire.OpForeground:
		// Only init knows a command's process group by number.
		err := error(unix.EMFILE)
		if len(request.Files) == 1 {
			err = b.children.with(request.Signal.Command, func(pid int) error {
				return terminal.SetForeground(request.Files[0], pid)
			})
		}
		b.reply(request, failed("hand over the terminal", "", err))
	case wire.OpOpenTerminal:
		b.openTerminal(request)
	case wire.OpSocket:
		go b.openSockets(request) // the main thread could not make a raw socket any more
	case wire.OpMount:
		b.reply(request, b.addMounts(request.Setup.Mounts, request.Files))
	case wire.OpCover:
		b.reply(request, b.cover(request.Setup.Mounts, request.Files))
	case wire.OpProc:
		b.reply(request, nil, b.pauses.freezer.Proc)
	case wire.OpPause:
		b.reply(request, b.pause())
	case wire.OpResume:
		b.resume()
		b.reply(request, nil)
	case wire.OpShutdown:
		b.children.shutDown(request.Setup.Grace)
	}
}

func (b *box) reply(request *wire.Message, err error, files ...int) {
	reply := wire.Message{Op: wire.OpDone, ID: request.ID, Failure: failure(err), Files: files}
	if err := b.conn.Send(&reply); err != nil && len(files) > 0 {
		b.reply(request, failed("pass a descriptor", "", err))
	}
	// Any other failure means end of file, which ends the box.
}

func failed(step, path string, err error) error {
	if err == nil {
		return nil
	}
	return &mounts.Error{Step: step, Path: path, Err: err}
}

func failure(err error) wire.Failure {
	if err == nil {
		return wire.Failure{}
	}
	f := wire.Failure{Step: err.Error(), Errno: unix.EIO}
	if step, ok := errors.AsType[*mounts.Error](err); ok {
		f.Step, f.Path = step.Step, step.Path
	}
	if errno, ok := errors.AsType[unix.Errno](err); ok {
		f.Errno = errno
	}
	return f
}
