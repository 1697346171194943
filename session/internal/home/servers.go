package home

import (
	"cmp"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// serverLogins is the member of a login file in which Claude keeps its logins to the
// MCP servers of all projects.
const serverLogins = "mcpOAuth"

// serverOf returns the name of the MCP server that a login is for, or "".
func serverOf(key string, login any) string {
	object, _ := login.(members)
	name, _ := object["serverName"].(string)
	if before, _, found := strings.Cut(key, "|"); found || object["serverUrl"] != nil {
		return cmp.Or(name, before)
	}
	return name
}

// planLogins finds the files that name each login's account, and asks about its MCP servers.
func (p *planner) planLogins() {
	for i := range p.plan.Copies {
		c := &p.plan.Copies[i]
		if c.Kind != Login || c.Missing {
			continue
		}
		for _, other := range p.plan.Copies {
			if len(c.Account) > 1 && other.Path == c.Account[0] {
				c.account = [2]string{other.Source, filepath.Join(p.Dir, other.Path)}
			}
		}
		file, _ := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall) // Prepare reports an error
		if c.Rules != nil {
			_, c.Rules = p.filter(*c.Rules, c.Path, c.Named, string(file.Data))
		}
		logins, _ := parseMembers(file.Data)[serverLogins].(members)
		for _, key := range namesIn(logins, nil) {
			name := serverOf(key, logins[key])
			inSettings := func(other Copy) bool { return strings.Contains(other.Text, strconv.Quote(name)) }
			unknown := !strings.HasPrefix(name, "plugin:") && !slices.ContainsFunc(p.plan.Copies, inSettings)
			if name != "" && p.allowed(Secret{File: c.Named, Setting: serverLogins + "." + key, OfSomeProject: unknown}) {
				c.servers = append(c.servers, key)
			}
		}
	}
}

// shown returns a copy of a login file's members, without the MCP logins and the settings that the box may not have.
func (c *Copy) shown(all members) members {
	if all == nil {
		return nil
	}
	data := encodeLike(nil, all)
	if c.Rules != nil {
		data = []byte(c.Rules.Filter(c.Path, string(data)).Text)
	}
	shown := parseMembers(data)
	logins, _ := shown[serverLogins].(members)
	for key, login := range logins {
		if serverOf(key, login) != "" && !slices.Contains(c.servers, key) {
			delete(logins, key)
		}
	}
	return shown
}
