package bwrap

import (
	"errors"
	"io"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/detached"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
)

// child is this process's end of the socket to the child:
//
//	child → builder  tagReady with a descriptor, for each new /proc
//	child → builder  tagReady
//	builder → child  one byte: the root is built
//	child → monitor  tagExited from a reaper, or end of file at exec
//
// In place of any of its messages, the child may report a failed call.
type child struct {
	pid     int
	socket  int
	program *detached.Program
}

// message holds a tag and its value, or the index of a call and its errno.
type message = [2]uintptr

const messageSize = unsafe.Sizeof(message{})

const (
	tagReady       = ^uintptr(0)
	tagExited      = ^uintptr(1) // with a wait status
	tagNotDisabled = ^uintptr(2) // user namespaces still work
)

// stepSeccomp has a message of its own for EINVAL.
const stepSeccomp = "prctl(PR_SET_SECCOMP)"

// receive returns a message of progress, with the descriptor that came with it.
func (c *child) receive() (m message, fd int, err error) {
	control := make([]byte, unix.CmsgSpace(4))
	var n, controlSize int
	for err = unix.EINTR; err == unix.EINTR; {
		n, controlSize, _, _, err = unix.Recvmsg(c.socket, (*[messageSize]byte)(unsafe.Pointer(&m))[:], control, unix.MSG_CMSG_CLOEXEC)
	}
	switch {
	case n <= 0:
		return m, -1, io.EOF
	case m[0] == tagNotDisabled:
		return m, -1, refusal("creation of new user namespaces was not disabled as requested")
	case m[0] != tagReady && m[0] != tagExited:
		failure := c.program.Failure(m)
		if failure.Step == stepSeccomp && failure.Errno == unix.EINVAL {
			return m, -1, refusal("Unable to set up system call filtering as requested: " + stepSeccomp + " reported EINVAL.")
		}
		return m, -1, failure
	case controlSize > 0:
		return m, int(*(*int32)(unsafe.Pointer(&control[unix.CmsgLen(0)]))), nil
	}
	return m, -1, nil
}

// expect waits for the child's next tagReady.
func (c *child) expect() (fd int, err error) {
	_, fd, err = c.receive()
	if errors.Is(err, io.EOF) {
		return -1, refusal("The sandbox was killed while it was being set up")
	}
	return fd, err
}

func (c *child) proceed() error {
	return failed(unix.Send(c.socket, []byte{0}, unix.MSG_NOSIGNAL), "Can't start the command")
}

func (c *child) kill() {
	if c.pid != 0 && unix.Kill(c.pid, unix.SIGKILL) == nil {
		spawn.Reap(c.pid)
	}
}

// wait returns how the command ended. The reaper of a PID namespace stays for as
// long as anything runs there; any other has let go of its locks by now.
func (c *child) wait(ownPIDs bool) (unix.WaitStatus, error) {
	m, _, err := c.receive()
	if errors.Is(err, io.EOF) {
		return spawn.Reap(c.pid), nil
	}
	if !ownPIDs {
		spawn.Reap(c.pid)
	}
	return unix.WaitStatus(m[1]), err
}
