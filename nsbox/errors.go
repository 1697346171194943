package nsbox

import (
	"errors"
	"strconv"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// Conditions to test for with [errors.Is].
var (
	// ErrTimeout reports that [Spec.Timeout] ended a command.
	ErrTimeout = errors.New("the box timed out")

	// ErrClosed reports a command for a box that has ended.
	ErrClosed = errors.New("the box is closed")

	// ErrNamespaces matches an [Error] from a host that does not let this user
	// create or use namespaces.
	ErrNamespaces = errors.New("namespaces are not available")

	// ErrHostname matches an [Error] from setting [Spec.Hostname].
	ErrHostname = errors.New("the host name cannot be set")

	// ErrExec matches an [Error] from a sound box whose command could not be
	// executed. It also matches [io/fs.ErrNotExist] if the command was not found.
	ErrExec = errors.New("the command cannot be executed")
)

var errUnsupported = &Error{Step: "start a box outside Linux on amd64 or arm64", Err: errors.ErrUnsupported}

// stepNamespaces is the supervisor's counterpart of wire.StepPrivileges.
const stepNamespaces = "create namespaces"

// Error reports a box that could not be built, or a command that could not be
// started in it.
type Error struct {
	Step string // what was being done, in words
	Path string // to what, if anything
	Err  error  // the cause, in which errors.Is finds the syscall.Errno
}

func (e *Error) Error() string {
	return strings.TrimSpace("cannot "+e.Step+" "+e.Path) + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Is matches [ErrNamespaces], [ErrHostname], [ErrExec], [ErrTimeout], [ErrClosed] and the conditions
// of package mounts.
func (e *Error) Is(target error) bool {
	switch target {
	case ErrNamespaces:
		return e.Step == stepNamespaces || e.Step == wire.StepPrivileges
	case ErrHostname:
		return e.Step == wire.StepHostname
	case ErrExec:
		return e.Step == wire.StepExec || e.Step == wire.StepInterpreter
	case ErrTimeout:
		return e.Step == wire.StepLate
	case ErrClosed:
		return e.Step == wire.StepEnding
	}
	return (&mounts.Error{Step: e.Step}).Is(target)
}

// ExitError reports a command that ran and did not succeed.
type ExitError struct {
	// Stderr holds the start of the command's standard error, if [Cmd.Output]
	// collected it.
	Stderr []byte

	code   int
	signal syscall.Signal
}

// ExitCode returns the command's exit status, or 128+n if signal n ended it.
func (e *ExitError) ExitCode() int {
	if e.signal != 0 {
		return 128 + int(e.signal)
	}
	return e.code
}

// Signal returns the signal that ended the command, or zero if it exited.
func (e *ExitError) Signal() syscall.Signal { return e.signal }

func (e *ExitError) Error() string {
	if e.signal != 0 {
		return "signal: " + e.signal.String()
	}
	return "exit status " + strconv.Itoa(e.code)
}
