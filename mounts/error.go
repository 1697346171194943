package mounts

import "errors"

// Error reports the step at which a root could not be built.
type Error struct {
	Step string // such as "open source" or "mount proc"
	Path string
	Err  error // a syscall.Errno
}

func (e *Error) Error() string { return e.Step + " " + e.Path + ": " + e.Err.Error() }
func (e *Error) Unwrap() error { return e.Err }

// failed names the step of err, unless err is nil or has a step already.
func failed(step, path string, err error) error {
	if _, named := errors.AsType[*Error](err); named || err == nil {
		return err
	}
	return &Error{step, path, err}
}
