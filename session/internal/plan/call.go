package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// planCall checks the agent's command line against what a box can do.
func (p *planner) planCall() error {
	if word := p.Call.Background; word != "" {
		return hint.Errorf("%s %s would go on in the background, but a box ends with its command", p.Profile.Name, word).
			Hint("leave out %s, and run nsbox in tmux or another terminal", word)
	}
	p.keepMode()
	return nil
}

// ResumeCommand returns the shell command that continues a chat in a box like
// this one, or "". Chat is the chat's ID, if that is known.
func (p *Plan) ResumeCommand(chat string) string {
	args := p.Profile.Resume(p.Request.Args, chat)
	if args == nil || !p.Request.Agent {
		return ""
	}
	// These may have been set for the one command.
	var words []string
	vars := p.Profile.Vars
	names := []string{vars.RealHome, vars.State, vars.HomePath, vars.RW, vars.Bin}
	for _, m := range p.Profile.Moves {
		if filepath.IsAbs(p.Host.Getenv(m.Variable)) && !strings.HasPrefix(m.Variable, "XDG_") {
			names = append(names, m.Variable)
		}
	}
	for _, name := range slices.Compact(names) {
		if value := p.Host.Getenv(name); value != "" {
			words = append(words, name+"="+hostpath.Quote(value))
		}
	}

	words = append(words, "nsbox")
	if named, _ := p.NamedProject(); named != "" {
		words = append(words, "--project", hostpath.Quote(p.Project.Path))
	}
	for _, o := range p.optionsNow() {
		if o.Name == config.Env.Name && mounts.HoldsCredential(o.Value) {
			o.Value, _, _ = strings.Cut(o.Value, "=") // a key stays off the screen
		}
		words = append(words, strings.TrimSuffix("--"+o.Name+"="+hostpath.Quote(o.Value), switchOn(o.Name)))
	}
	words = append(words, p.Profile.Name)
	for _, arg := range args {
		words = append(words, hostpath.Quote(arg))
	}
	return strings.Join(words, " ")
}

// optionsNow returns the flags of the start, and then what was granted since. A path
// keeps only its last grant, since on one command line --ro would beat a later --rw.
func (p *Plan) optionsNow() []Option {
	place := func(o Option) string {
		path, _ := p.Absolute(o.Value, p.Cwd)
		return cmp.Or(p.Real(path), o.Value)
	}
	options := slices.Clone(p.Request.Options)
	for _, grant := range p.granted {
		options = append(slices.DeleteFunc(options, func(old Option) bool {
			return old == grant || old.IsPath() && grant.IsPath() && place(old) == place(grant)
		}), grant)
	}
	return options
}

// switchOn returns the end of an option that goes without saying.
func switchOn(option string) string {
	isSwitch := slices.ContainsFunc(config.Table, func(s *config.Spec) bool { return s.Name == option && s.Placeholder == "" })
	if isSwitch {
		return "=true"
	}
	return ""
}
