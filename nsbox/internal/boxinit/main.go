//go:build linux

// Package boxinit is PID 1 of a box: it builds the root, starts commands and
// reaps them. Importing it makes an executable able to play that role.
package boxinit

import (
	"fmt"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/loopback"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Name is init's only argument.
const Name = "nsbox-init"

// socketFD follows the three standard descriptors.
const socketFD = 3

// Package initialisation runs locked to the main thread. That thread restricts
// itself and starts every command, since capabilities, seccomp and Landlock are
// per thread, and Go cannot change all threads under cgo.
func init() {
	if len(os.Args) == 1 && os.Args[0] == Name && os.Getpid() == 1 {
		run()
	}
}

// box is init's state.
type box struct {
	conn     *wire.Conn
	children children
	limits   limits
	pauses   pauses

	root         *mounts.Root
	sockets      socketFolder
	nestingLimit *os.File // mountNamespaceLimit, if that is what forbids nesting
}

func run() {
	spawn.IgnoreSignals()
	b := &box{conn: wire.NewConn(socketFD)}
	b.children.init(b.conn, b.end)
	go b.endWithSupervisor()

	// What needs no spec overlaps the supervisor's planning.
	b.limits.oom.open()
	builder, err := prepare(b.passFuse)
	request := b.next()
	for ; request.Op != wire.OpBuild; request = b.next() {
		switch {
		case request.Op == wire.OpSocket: // the supervisor sets the network up with these during the build
			go func(request *wire.Message) {
				_ = loopback.Up() // the build reports a failure
				b.openSockets(request)
			}(request)
		case request.Op == wire.OpMount && err == nil:
			err = builder.mount(request.Setup.Mounts)
		}
	}
	if err == nil {
		err = b.build(&builder, &request.Setup)
	}
	if err == nil && request.Setup.Follow {
		b.pauses.followSupervisor(request.Files[0])
	}
	b.replyToBuild(request, err)
	for err == nil {
		b.serve(b.next())
	}
	b.end()
}

// replyToBuild sends a handle on /tmp along, if the box has one.
func (b *box) replyToBuild(request *wire.Message, failure error) {
	tmp, err := unix.Open("/tmp", unix.O_PATH|unix.O_DIRECTORY|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0)
	if failure != nil || err != nil {
		b.reply(request, failure)
		return
	}
	b.reply(request, nil, tmp)
	unix.Close(tmp)
}

func (b *box) next() *wire.Message {
	request, err := b.conn.Receive()
	if err != nil {
		b.end()
	}
	return request
}

// endWithSupervisor notices end of file even while the main thread is stuck, in a
// mount or behind a child that the box stopped before its exec.
func (b *box) endWithSupervisor() {
	for {
		if _, err := unix.Poll([]unix.PollFd{{Fd: socketFD, Events: unix.POLLRDHUP}}, -1); err != unix.EINTR {
			b.end()
		}
	}
}

// end says when the box is empty, so that the supervisor need not wait for the
// kernel to take the namespaces down.
func (b *box) end() {
	b.children.killAll(b.pauses.freezer.Abandon)
	_ = b.conn.Send(&wire.Message{Op: wire.OpEmpty}) // the supervisor may be gone
	unix.Exit(0)
}

// die ends the box at once. The supervisor passes the cause on.
func die(cause error) {
	fmt.Fprintln(os.Stderr, cause)
	unix.Exit(1)
}
