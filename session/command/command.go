// Package command has what the nsbox command needs beyond package session: its flags, the shims, the repair of a host,
// and some wording that it shares with a session's own notices.
//
// It is not for other programs, and may change in any release. It is public only because Go does not let cmd/nsbox import
// the packages in session/internal. Its functions use the environment and the current folder of the process.
package command

import (
	"errors"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/internal/caller"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// Agents returns the names of the built-in agents, and of the user's own.
func Agents() []string { return profile.Names(userProfiles()) }

// AgentCalled returns the agent that nsbox starts when its binary has the name program.
func AgentCalled(program string) (agent string, ok bool) {
	if agent, ok = profile.ForAlias(program, nil); ok { // a built-in name needs no config
		return agent, true
	}
	return profile.ForAlias(program, userProfiles())
}

// userProfiles returns the profiles in the user's config. If that cannot be read it returns none, and the start reports why.
func userProfiles() profile.Tables {
	if in, err := plan.ReadUser(caller.Host("", nil), plan.Request{}); err == nil {
		return in.Config.Profiles
	}
	return nil
}

// ParseID reads the ID of a session, such as 12, or of one of its turns, such as 12.3.
func ParseID(text string) (session, turn int, err error) {
	id, err := config.ParseSession(text)
	if err != nil {
		return 0, 0, hint.Errorf("%q is not the ID of a session or a turn", text).Hint("%v, such as 12 or 12.3", err)
	}
	return id.Session, id.Turn, nil
}

// ExitStatus returns the status with which the command ends after an error of package session, or after nil.
func ExitStatus(err error) int {
	if interrupted, ok := errors.AsType[session.Interrupted](err); ok {
		return event.AfterSignal(interrupted.Signal).Status
	}
	return event.After(err).Status
}
