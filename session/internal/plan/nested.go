package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// nestingRisk is what a box can do once it may make mount namespaces.
const nestingRisk = "can move .git and hidden files out of their protection, and reach host sockets that appear in its folders later"

// planNesting keeps the box from making mount namespaces, unless the user allows them.
// An agent whose own sandbox needs them does not start without: it would either run its
// commands unconfined, or fail at each of them.
func (p *planner) planNesting() error {
	allowed := choose(p, config.Nested, false)
	strict := config.StrictExec.Last(p.Layers).Value
	cause, byProject := p.ownSandbox()
	if cause != "" && !allowed && !strict && !config.AllowMissing.Last(p.Layers).Value {
		r := requests.ForOption(config.Nested.Name, "true", fmt.Sprintf("%s has a sandbox of its own (%s); with that, the box %s", p.Profile.Name, cause, nestingRisk))
		r.Everywhere = !byProject
		allowed = p.ask(requests.New(r)) == requests.Allowed
	}
	p.Spec.NoNesting = !allowed || strict
	switch {
	case cause != "" && strict:
		p.differ(true, hint.Errorf("%s has a sandbox of its own (%s), which --strict-exec rules out", p.Profile.Name, cause).Hint("add --strict-exec=false --nested"))
	case cause != "" && !allowed:
		p.differ(true, hint.Errorf("%s has a sandbox of its own (%s), which cannot start in this box", p.Profile.Name, cause).Hint("add --nested"))
	case allowed && strict:
		p.note(hint.Errorf("--nested has no effect with --strict-exec"))
	case allowed:
		p.note(hint.Errorf("with --nested, the box %s", nestingRisk))
	}
	return nil
}

// ownSandbox names what turns the agent's own sandbox on, or returns "" if it is off.
// byProject is set if that is a file of the project, and so not the user's own choice.
func (p *planner) ownSandbox() (cause string, byProject bool) {
	if !p.Request.Agent || p.Call.NoProject {
		return "", false
	}
	if argument, on := p.Profile.SandboxArgument(p.Call); on {
		return "by " + argument, false
	} else if argument != "" || !p.Call.Chats {
		return "", false
	}
	sandbox := p.Profile.Sandbox
	if !slices.Contains([]string{"", "0", "false"}, strings.ToLower(p.Host.Getenv(sandbox.Variable))) {
		return "by $" + sandbox.Variable, false
	}
	turnedOff := map[string]bool{}
	for _, test := range sandbox.Settings {
		name, data := p.readSettings(p.Profile.Place(test, p.Request.Args))
		for _, c := range test.Conditions {
			switch member := strings.Join(c.Keys, "."); {
			case turnedOff[member]:
			case holds(c, name, data):
				return fmt.Sprintf("by %s in %s", member, name), strings.HasPrefix(test.File, "./")
			case holds(profile.Condition{Keys: c.Keys}, name, data):
				turnedOff[member] = true
			}
		}
	}
	if sandbox.Default && len(turnedOff) == 0 {
		return "since it keeps its prompts", false
	}
	return "", false
}
