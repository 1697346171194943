package plan

import (
	"bytes"
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/jsonc"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// keepMode leaves out the flags that skip prompts if the agent's settings choose a mode
// that is stricter than its usual one, which those flags would override. The project's
// settings count too, since all that they can do here is keep the prompts.
func (p *planner) keepMode() {
	if !p.Call.AddsSkip || p.Call.NoProject {
		return
	}
	for _, test := range p.Profile.Modes {
		name, data := p.readSettings(p.Profile.Place(test, p.Request.Args))
		i := slices.IndexFunc(test.Conditions, func(c profile.Condition) bool { return holds(c, name, data) })
		if i < 0 {
			continue
		}
		p.Call = p.Profile.WithPrompts().Call(p.Request.Args, !config.NoContinue.Last(p.Layers).Value)
		p.note(hint.Errorf("%s runs in the permission mode that %s sets, with %s", p.Profile.Name, name, cmp.Or(strings.Join(test.Conditions[i].Keys, "."), "its rules")).
			Hint("to skip its prompts in the box, give it %s", strings.Join(p.Profile.SkipPrompts, " ")))
		return
	}
}

// sayKeyring tells of a login that is in the desktop's keyring, unless the box has another.
func (p *planner) sayKeyring() error {
	hasKey := slices.ContainsFunc(p.Profile.Keys, func(name string) bool { return p.Env.Find(name) != nil })
	if !p.Request.Agent || p.Call.NoProject || hasKey {
		return nil
	}
	for _, test := range p.Profile.Keyring {
		allHold := func(name string, data []byte) bool {
			return !slices.ContainsFunc(test.Conditions, func(c profile.Condition) bool { return !holds(c, name, data) })
		}
		name, data := p.readSettings(test.File)
		inBox, err := safefs.ReadFile(safefs.Cwd, filepath.Join(p.Layout.Home.Source, strings.TrimPrefix(test.File, "~/")), tomlfile.MaxSize)
		if allHold(name, data) && (err != nil || allHold(name, inBox.Data)) {
			p.note(hint.Errorf("%s says that your login is in the keyring, which no box can reach", name).
				Hint("set one of %s, or log in with a file to hold the token", strings.Join(p.Profile.Keys, ", ")))
		}
	}
	return nil
}

// holds reads what it can of a malformed file, which the agent itself reports.
func holds(c profile.Condition, name string, data []byte) bool {
	var values []string
	visit := func(keys []string, _ int, text string) {
		if len(keys) >= len(c.Keys) && slices.Equal(keys[:len(c.Keys)], c.Keys) {
			values = append(values, text)
		}
	}
	switch {
	case len(c.Keys) > 0 && !bytes.Contains(data, []byte(c.Keys[len(c.Keys)-1])): // this spares most starts the parse
	case filepath.Ext(name) == ".toml":
		_ = tomlfile.Walk(data, visit)
	default:
		_ = jsonc.Walk(data, func(keys []string) bool { return len(c.Keys) == 0 || keys[0] == c.Keys[0] }, visit)
	}
	return c.Holds(values)
}

// readSettings returns what a [profile.Test] looks at, or no data if that cannot be read.
func (p *planner) readSettings(place string) (name string, data []byte) {
	name = "its command line"
	if variable, ok := strings.CutPrefix(place, "$"); ok {
		name, place = place, p.Host.Getenv(variable)
	}
	if place == "" || strings.HasPrefix(strings.TrimSpace(place), "{") {
		return name, []byte(place)
	}
	if inHome, ok := strings.CutPrefix(place, "~/"); ok {
		place = cmp.Or(p.Profile.HostPath(p.Host.Getenv, inHome), place)
	}
	path, _ := p.Absolute(place, p.Cwd)
	found, err := p.resolver.Resolve(path) // it follows no link out of where a box can write
	if err != nil {
		return "", nil
	}
	file, _ := safefs.ReadFile(safefs.Cwd, found.Real, tomlfile.MaxSize)
	return filepath.Clean(path), file.Data
}
