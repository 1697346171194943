package mounts

import "errors"

// Conditions to test for with [errors.Is]. They also match the error of a box.
var (
	// ErrProc matches an [Error] from mounting a new /proc.
	ErrProc = errors.New("a new /proc cannot be mounted")

	// ErrMountPoint matches an [Error] from creating the file or folder to mount on.
	ErrMountPoint = errors.New("a mount point cannot be made")

	// ErrPivot matches an [Error] from switching to the new root.
	ErrPivot = errors.New("the root cannot be changed")
)

const (
	stepProc       = "mount proc at"
	stepMountPoint = "make mount point"
	stepPivot      = "pivot_root to"
)

// Error reports the step at which a root could not be built.
type Error struct {
	Step string // such as "open source" or "mount proc"
	Path string
	Err  error // a syscall.Errno
}

func (e *Error) Error() string { return e.Step + " " + e.Path + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// Is matches [ErrProc], [ErrMountPoint] and [ErrPivot].
func (e *Error) Is(target error) bool {
	switch e.Step {
	case stepProc:
		return target == ErrProc
	case stepMountPoint:
		return target == ErrMountPoint
	case stepPivot:
		return target == ErrPivot
	}
	return false
}

// failed names the step of err, unless err is nil or has a step already.
func failed(step, path string, err error) error {
	if _, named := errors.AsType[*Error](err); named || err == nil {
		return err
	}
	return &Error{step, path, err}
}
