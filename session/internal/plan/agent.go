package plan

import (
	"bytes"
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// agentSettings is a place in the agent's own settings that a [profile.Test] looks at.
type agentSettings struct {
	name string
	data []byte // empty if it cannot be read
}

// readSettings reads a file, a variable ($NAME) that names one, or JSON that is given in place of one.
func readSettings(in *Inputs, place string) agentSettings {
	name := "its command line"
	if variable, ok := strings.CutPrefix(place, "$"); ok {
		name, place = place, in.Host.Getenv(variable)
	}
	if place == "" || strings.HasPrefix(strings.TrimSpace(place), "{") {
		return agentSettings{name, []byte(place)}
	}
	if inHome, ok := strings.CutPrefix(place, "~/"); ok {
		place = cmp.Or(in.Profile.HostPath(in.Host.Getenv, inHome), place)
	}
	place, _ = in.Absolute(place, in.Cwd)
	found, err := in.resolver.Resolve(place) // it follows no link out of where a box can write
	if err != nil {
		return agentSettings{}
	}
	file, _ := safefs.ReadFile(safefs.Cwd, found.Real, tomlfile.MaxSize)
	return agentSettings{filepath.Clean(place), file.Data}
}

// meet reports whether the settings meet a condition. It reads what it can of a malformed file, which the agent itself reports.
func (s agentSettings) meet(c profile.Condition) bool {
	if len(c.Keys) > 0 && !bytes.Contains(s.data, []byte(c.Keys[len(c.Keys)-1])) { // this spares most starts the parse
		return c.Holds(nil)
	}
	return c.Holds(follow.ValuesAt(s.name, s.data, c.Keys)[0])
}

func (s agentSettings) meetAll(conditions []profile.Condition) bool {
	return !slices.ContainsFunc(conditions, func(c profile.Condition) bool { return !s.meet(c) })
}

// checkCall returns the agent's command line as the box will run it. That lacks the flags that skip prompts
// if the agent's settings choose a mode that is stricter than its usual one, which those flags would override.
// The project's settings count too, since all that they can do here is keep the prompts.
func checkCall(in *Inputs, r *reporter) (profile.Call, error) {
	agent, call := in.Profile, in.Call
	if call.Background != "" {
		return call, hint.Errorf("%s %s would go on in the background, but a box ends with its command", agent.Name, call.Background).
			Hint("leave out %s, and run nsbox in tmux or another terminal", call.Background)
	}
	if !call.AddsSkip || call.NoProject {
		return call, nil
	}
	for _, test := range agent.Modes {
		s := readSettings(in, agent.Place(test, in.Request.Args))
		if i := slices.IndexFunc(test.Conditions, s.meet); i >= 0 {
			r.note(hint.Errorf("%s runs in the permission mode that %s sets, with %s", agent.Name, s.name, cmp.Or(strings.Join(test.Conditions[i].Keys, "."), "its rules")).
				Hint("to skip its prompts in the box, give it %s", strings.Join(agent.SkipPrompts, " ")))
			return agent.WithPrompts().Call(in.Request.Args, !config.NoContinue.Last(in.Layers).Value), nil
		}
	}
	return call, nil
}

// nestingRisk is what a box can do once it may make mount namespaces.
const nestingRisk = "can move .git and hidden files out of their protection, and reach host sockets that appear in its folders later"

// planNesting reports whether the box may make mount namespaces, which only the user can allow.
// An agent whose own sandbox needs them does not start without: it would either run its
// commands unconfined, or fail at each of them.
func planNesting(in *Inputs, r *reporter) bool {
	allowed := choose(r, in.Layers, config.Nested, false)
	strict := config.StrictExec.Last(in.Layers).Value
	why, byProject := ownSandbox(in)
	hasOwn := fmt.Sprintf("%s has a sandbox of its own (%s)", in.Profile.Name, why)
	if why != "" && !allowed && !strict && !config.AllowMissing.Last(in.Layers).Value {
		request := requests.ForOption(config.Nested.Name, "true", hasOwn+"; with that, the box "+nestingRisk)
		request.Everywhere = !byProject
		allowed = r.ask(requests.New(request)) == requests.Allowed
	}
	switch {
	case why != "" && strict:
		r.differ(true, hint.Errorf("%s, which --strict-exec rules out", hasOwn).Hint("add --strict-exec=false --nested"))
	case why != "" && !allowed:
		r.differ(true, hint.Errorf("%s, which cannot start in this box", hasOwn).Hint("add --nested"))
	case allowed && strict:
		r.note(hint.Errorf("--nested has no effect with --strict-exec"))
	case allowed:
		r.note(hint.Errorf("with --nested, the box %s", nestingRisk))
	}
	return allowed && !strict
}

// ownSandbox says what turns the agent's own sandbox on, or returns "" if it is off.
// ByProject is set if that is a file of the project, and so not the user's own choice.
func ownSandbox(in *Inputs) (why string, byProject bool) {
	if !in.Request.Agent || in.Call.NoProject {
		return "", false
	}
	if argument, on := in.Profile.SandboxArgument(in.Call); on {
		return "by " + argument, false
	} else if argument != "" || !in.Call.Chats {
		return "", false
	}
	sandbox := in.Profile.Sandbox
	if !slices.Contains([]string{"", "0", "false"}, strings.ToLower(in.Host.Getenv(sandbox.Variable))) {
		return "by $" + sandbox.Variable, false
	}
	turnedOff := map[string]bool{}
	for _, test := range sandbox.Settings {
		s := readSettings(in, in.Profile.Place(test, in.Request.Args))
		for _, c := range test.Conditions {
			switch member := strings.Join(c.Keys, "."); {
			case turnedOff[member]:
			case s.meet(c):
				return fmt.Sprintf("by %s in %s", member, s.name), strings.HasPrefix(test.File, "./")
			case s.meet(profile.Condition{Keys: c.Keys}):
				turnedOff[member] = true
			}
		}
	}
	if sandbox.Default && len(turnedOff) == 0 {
		return "since it keeps its prompts", false
	}
	return "", false
}
