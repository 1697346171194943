package event

import (
	"errors"
	"io/fs"
	"syscall"

	"github.com/nsbox/nsbox/nsbox"
)

// These exit statuses are not the command's own. They are those of timeout(1) and env(1).
const (
	statusTimeout    = 124
	statusFailed     = 125
	statusCannotExec = 126
	statusNotFound   = 127

	// StatusFirstSignal plus the number of a signal is the status after that signal.
	StatusFirstSignal = 128
)

// After returns the end of a session whose start or whose command returned err, which may be nil.
func After(err error) End {
	exited, ran := errors.AsType[*nsbox.ExitError](err)
	switch {
	case err == nil:
		return End{Cause: ByExit}
	case errors.Is(err, nsbox.ErrTimeout):
		return End{Status: statusTimeout, Cause: ByTimeout}
	case ran && exited.Signal() != 0:
		return End{Status: exited.ExitCode(), Cause: BySignal}
	case ran:
		return End{Status: exited.ExitCode(), Cause: ByExit}
	case errors.Is(err, nsbox.ErrExec) && errors.Is(err, fs.ErrNotExist):
		return End{Status: statusNotFound, Cause: ByFailure}
	case errors.Is(err, nsbox.ErrExec):
		return End{Status: statusCannotExec, Cause: ByFailure}
	}
	return End{Status: statusFailed, Cause: ByFailure}
}

// AfterSignal returns the end of a session that a signal ended before its command began.
func AfterSignal(signal syscall.Signal) End {
	return End{Status: StatusFirstSignal + int(signal), Cause: BySignal}
}
