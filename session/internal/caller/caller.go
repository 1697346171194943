// Package caller reads the facts that a plan needs from the calling process. No other part of a session reads the
// process's environment or its current folder, so sessions with different ones can run at once.
package caller

import (
	"os"
	"path/filepath"
	"syscall"

	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// Host returns the host as a process in dir with the environment env sees it. An empty dir and a nil env stand for
// those of this process.
func Host(dir string, env []string) plan.Host {
	host := plan.Host{Env: env, Account: account.Current}
	if env == nil {
		host.Env = os.Environ()
	}
	// A folder that cannot be found stays empty, and the code that needs it reports that.
	if dir == "" {
		host.Dir, _ = syscall.Getwd()
		host.ShellDir, _ = os.Getwd()
	} else {
		host.ShellDir, _ = filepath.Abs(dir)
		host.Dir, _ = filepath.EvalSymlinks(host.ShellDir)
	}
	host.Program, _ = os.Executable() // without it, the box has no nsbox of its own
	return host
}
