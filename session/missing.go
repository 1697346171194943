package session

import (
	"context"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
)

// maxSSHHosts bounds the hosts that the hint at exit names.
const maxSSHHosts = 10

// missingKeys remembers the logins that the box tried without a key.
type missingKeys struct {
	live *liveBox

	sync.Mutex
	hosts []string
	token bool // for GitHub
}

// addHost notes that ssh had no key for a host, and returns what to tell the box. The box chooses
// the name and the user will paste it, so it must be one that --ssh takes.
func (m *missingKeys) addHost(host string) string {
	if config.SSH.Check(host) != nil {
		return ""
	}
	m.Lock()
	defer m.Unlock()
	if len(m.hosts) < maxSSHHosts && !slices.Contains(m.hosts, host) {
		m.hosts = append(m.hosts, host)
	}
	return "nsbox: this box has no SSH key for " + host + "\nhint: ask the user to start it again with --ssh " + host
}

// isAlias reports whether ssh had no key for a name without a dot. Only the user's
// SSH config knows that name, so allowing it as a host would not help.
func (m *missingKeys) isAlias(name string) bool {
	m.Lock()
	defer m.Unlock()
	return name != "localhost" && !strings.Contains(name, ".") && slices.Contains(m.hosts, name)
}

// addToken notes that git had no token for GitHub, and returns what to tell the box.
func (m *missingKeys) addToken(granted bool) string {
	if granted {
		return "nsbox: the user's token is added only for a URL that starts with https://github.com/ before git rewrites it"
	}
	m.Lock()
	defer m.Unlock()
	m.token = true
	return "nsbox: this box has no token for GitHub\nhint: ask the user to start it again with --secret GH_TOKEN"
}

// report names, at exit, the options that the work turned out to need.
func (m *missingKeys) report(context.Context) {
	m.Lock()
	defer m.Unlock()
	if hosts := m.hosts; len(hosts) > 0 {
		m.live.log.SayIfRoom(hint.Errorf("ssh in the box had no key for %s", strings.Join(hosts, ", ")).
			Hint("to let it log in as you, add --ssh %s", strings.Join(hosts, " --ssh ")))
	}
	if m.token {
		m.live.log.SayIfRoom(hint.Errorf("git in the box had no token for github.com").Hint("to let it use yours, add --secret GH_TOKEN"))
	}
}
