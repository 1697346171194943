package control

import (
	"syscall"
	"time"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
)

// Op names an operation, and ties together the types of its request and reply.
// To add one, declare it here and give it a handler in session/serve.go.
type Op[Request, Reply any] string

// None is a request or a reply that says nothing.
type None struct{}

// The operations.
const (
	// Describe returns what ps shows.
	Describe Op[None, Status] = "describe"
	// Pause stops every process of the box until the client's connection closes.
	Pause Op[None, None] = "pause"
	// Stop ends the box, and replies when its session has cleaned up.
	Stop Op[None, None] = "stop"
	// Allow widens the box, and returns notices for the user.
	Allow Op[Grant, []Notice] = "allow"
	// OpenPty replies with two files: the master and the terminal of a new pty in the box.
	OpenPty Op[None, None] = "open-pty"
	// Start starts a command, and replies with a number for it. The command is killed when
	// the connection closes. Its files are the three streams, and perhaps a terminal.
	Start Op[Command, int64] = "start"
	// Wait waits for the command with the given number.
	Wait Op[int64, syscall.WaitStatus] = "wait"
	// Signal signals a command's process group.
	Signal Op[SignalTo, None] = "signal"
)

// Status is what only its supervisor knows about a box.
type Status struct {
	Starting    bool
	Ports       []nsbox.PortMap
	Memory      int64
	CPU         time.Duration
	MemoryLimit int64
	CPULimit    float64
}

// Grant is what the user gives a running box.
type Grant struct {
	Options []event.Option
	Dir     Text // where relative paths start
	Save    bool
}

// Command is a command to run in the box.
type Command struct {
	Args []Text // none means the shell
	Dir  Text   // the client's folder
	Env  []Text

	ToFile bool // the client copies its output to a file on disk
}

// SignalTo is a signal for a command.
type SignalTo struct {
	Number int64
	Signal syscall.Signal
}

// Notice is something that the user should know, with what to do about it.
type Notice struct{ Text, Fix Text }
