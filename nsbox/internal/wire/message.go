// Package wire is the protocol between a supervisor and its init.
//
//	supervisor              init
//	Mount        ------>    (if the first mounts are known early; it gets no reply)
//	Build        ------>
//	             <------    Fuse + fd, for each FUSE mount; after Mount too
//	             <------    Done + the fd of /tmp (Failure)
//	Spawn + fds  ------>
//	             <------    Done (Failure)
//	Signal       ------>
//	Foreground + fd --->
//	             <------    Done (Failure)
//	             <------    Stopped, any number of times
//	             <------    Exited
//	OpenTerminal ------>
//	             <------    Done + 2 fds (Failure)
//	Socket, Proc ------>    (Socket may also come before Build)
//	             <------    Done + fds (Failure)
//	Mount + fds,
//	Pause, Resume ----->
//	             <------    Done (Failure)
//	Shutdown, or
//	end of file  ------>
//	             <------    Empty
//
// A reply carries the ID of its request, and Stopped and Exited that of the Spawn.
package wire

import (
	"syscall"
	"time"

	"github.com/nsbox/nsbox/mounts"
)

// Op says what a message is.
type Op uint8

// The messages.
const (
	OpBuild Op = iota + 1
	OpSpawn
	OpSignal
	OpForeground
	OpOpenTerminal
	OpSocket
	OpDone
	OpStopped
	OpExited
	OpEmpty // every other process of the box is dead
	OpPause
	OpResume
	OpShutdown
	OpProc  // asks for a /proc of the box
	OpMount // has a detached tree for each bind and FUSE mount
	OpFuse  // has one mount, and its device
	OpCover // is OpMount without the pause
)

// Message is a request, a reply or an event. Op says which field counts.
type Message struct {
	Op Op
	ID uint64

	Setup   Setup    // Build; Shutdown has a Grace, and Mount and Fuse have Mounts
	Command Command  // Spawn
	Signal  Signal   // Signal, Foreground, Stopped
	Sockets []Socket // Socket, and its Done has those that were made
	Failure Failure  // Done
	Exit    Exit     // Exited

	// Files travel beside the message. The receiver closes them.
	Files []int
}

// Setup is the box that init builds.
type Setup struct {
	Mounts     []mounts.Mount
	Hostname   string
	Loopback   bool
	StrictExec bool
	Executable []string
	NoNesting  bool // no new mount namespaces
	Pids       int
	Moved      bool // init is in a new cgroup
	OOMScore   int  // of commands; zero leaves them the caller's
	Timeout    time.Duration
	Grace      time.Duration

	// CloseSockets has Landlock refuse the host's Unix sockets, but for those at or beneath Sockets.
	CloseSockets bool
	Sockets      []string

	// Follow pauses the box while the supervisor is stopped. The message's file
	// is the supervisor's /proc/self/stat.
	Follow bool
}

// Command is a process to start.
type Command struct {
	Args, Env []string
	Dir       string

	// Detach gives it a session of its own, without a terminal.
	Detach bool

	// Terminal makes the last of its files the terminal of that session, in
	// place of a descriptor.
	Terminal bool

	// Foreground gives it the terminal that is its standard input.
	Foreground bool

	// Last makes init end the box as soon as this command exits.
	Last bool

	// BlockingOutput keeps its descriptors 1 and 2 blocking.
	BlockingOutput bool
}

// Signal is a signal for a command, or the one that stopped it.
type Signal struct {
	Command uint64 // the ID of the Spawn
	Number  syscall.Signal
	Group   bool
}

// Socket holds the arguments of socket(2).
type Socket struct{ Domain, Type, Protocol int }

// Failure is an error, if Errno is not zero.
type Failure struct {
	Step, Path string
	Errno      syscall.Errno
}

// The steps that the supervisor tells apart.
const (
	StepExec        = "execute"
	StepInterpreter = "find the interpreter of"
	StepHostname    = "set the host name"
	StepPrivileges  = "use the new namespaces"
	StepLate        = "start, after the timeout,"
	StepEnding      = "start, in a box that is ending,"
)

// Exit is how a command ended.
type Exit struct {
	Status   uint32 // from wait4
	TimedOut bool
}
