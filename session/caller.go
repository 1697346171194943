package session

import (
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// host fills in, from the process, what the request leaves unset. Nothing else
// in a session reads the process's environment or folder.
func (r *Request) host() plan.Host {
	host := plan.Host{Env: r.Env, Account: account.Current}
	if r.Env == nil {
		host.Env = os.Environ()
	}
	// A folder that cannot be found stays empty, and whatever needs it says so.
	if r.Dir == "" {
		host.Dir, _ = syscall.Getwd()
		host.ShellDir, _ = os.Getwd()
	} else {
		host.ShellDir, _ = filepath.Abs(r.Dir)
		host.Dir, _ = filepath.EvalSymlinks(host.ShellDir)
	}
	host.Program, _ = os.Executable()                                           // without it, the box has no nsbox of its own
	host.Embedded = !r.ownsProcess() && !slices.Contains(r.Args, guest.Program) // a trace runs that
	for fd, inherited := range [...]bool{r.Stdin == nil, r.Stdout == nil, r.Stderr == nil} {
		if inherited && term.IsTerminal(fd) {
			host.Terminal, _ = os.Readlink(safefs.ProcPath(fd))
			break
		}
	}
	return host
}

// wish returns the part of the request that decides the policy.
func (r *Request) wish() plan.Request {
	wish := plan.Request{Profile: r.Profile, Agent: r.Agent, Args: r.Args, Project: r.Project}
	for _, option := range r.Options {
		wish.Options = append(wish.Options, plan.Option(option))
	}
	return wish
}

func (r *Request) plan() (*plan.Plan, error) { return plan.For(r.host(), r.wish()) }

// ownsProcess reports whether the process exists to run this one command.
func (r *Request) ownsProcess() bool { return r.Stdin == nil && r.Stdout == nil && r.Stderr == nil }

// notify tells the user of each message that is not nil.
func (r *Request) notify(messages ...error) {
	for _, message := range messages {
		if message != nil && r.Notify != nil {
			r.Notify(hint.Text(message))
		}
	}
}

// newLog returns a session's log, which feeds OnEvent and Notify.
func (r *Request) newLog() *event.Log {
	listen := r.OnEvent
	if listen == nil {
		listen = func(Event) {}
	}
	return event.NewLog(listen, func(e Event) { r.notify(e.Message()) })
}
