package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// ResumeCommand returns the shell command that continues a chat in a box like
// this one, or "". Chat is the chat's ID, if that is known.
func (p *Plan) ResumeCommand(chat string) string {
	args := p.Profile.Resume(p.Request.Args, chat)
	if args == nil || !p.Request.Agent {
		return ""
	}
	// The user may have set these variables for the one command only, so the line repeats them.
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
	for _, o := range optionsNow(p.Inputs, p.granted) {
		if o.Name == config.Env.Name && mounts.HoldsCredential(o.Value) {
			o.Value, _, _ = strings.Cut(o.Value, "=") // a key stays off the screen
		}
		if o.isSwitch() {
			words = append(words, o.String())
		} else {
			words = append(words, "--"+o.Name+"="+hostpath.Quote(o.Value))
		}
	}
	words = append(words, p.Profile.Name)
	for _, arg := range args {
		words = append(words, hostpath.Quote(arg))
	}
	return strings.Join(words, " ")
}

// optionsNow returns the flags of the start, and then what was granted since. A path
// keeps only its last grant, since on one command line --ro would beat a later --rw.
func optionsNow(in *Inputs, granted []Option) []Option {
	place := func(o Option) string {
		path, _ := in.Absolute(o.Value, in.Cwd)
		return cmp.Or(in.Real(path), o.Value)
	}
	options := slices.Clone(in.Request.Options)
	for _, grant := range granted {
		options = append(slices.DeleteFunc(options, func(old Option) bool {
			return old == grant || old.IsPath() && grant.IsPath() && place(old) == place(grant)
		}), grant)
	}
	return options
}
