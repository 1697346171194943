package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// NotInstalledError is an agent that cannot run. To callers it is a command
// that was not found.
type NotInstalledError struct {
	error
	Agent bool // the agent itself is missing, and not something that it needs
}

func (NotInstalledError) Is(target error) bool {
	return target == nsbox.ErrExec || target == fs.ErrNotExist
}

func (p *planner) planPrograms() error {
	p.tools = toolchain.New(toolchain.Host{Home: p.Home, BoxHome: p.BoxHome, Getenv: p.Host.Getenv, Resolver: p.resolver, Private: p.private, Agents: p.Profile.Installs()})
	p.Allowlist = p.Layers.Allowlist(config.Choice[bool]{Value: p.Profile.Allowlist, Origin: p.ByProfile()})
	p.rule("all-bins", !p.Allowlist.Value, p.Allowlist.Origin)
	if !p.Allowlist.Value {
		p.tools.ShowPath()
	} else if err := p.allowPrograms(); err != nil {
		return err
	}
	p.showFetched()

	// A command in an agent's box sees the agent, if there is one.
	agent, err := p.findAgent()
	p.Command = p.Request.Args
	if p.Request.Agent {
		p.Command = append([]string{agent}, p.Call.Args...)
		return err
	}
	return nil
}

// allowPrograms warns of a missing program only if the user asked for it.
func (p *planner) allowPrograms() error {
	names := slices.Concat(profile.BasePrograms(), p.Profile.Bin)
	for _, l := range p.Layers {
		names = append(names, config.Bin.In(l)...)
	}
	missing, err := p.tools.Allow(names...)
	for _, l := range p.Layers {
		for _, name := range config.Bin.In(l) {
			if why := missing[name]; why != nil {
				p.note(hint.Of(fmt.Errorf("%s: %w", config.Bin.Origin(l), why)))
			}
		}
	}
	return err
}

func (p *planner) findAgent() (string, error) {
	if len(p.Profile.Find) == 0 {
		return "", nil
	}
	anyShadow := false
	for _, candidate := range p.Profile.Find {
		path, shadowed, err := p.tools.FindAgent(candidate, p.Launcher())
		anyShadow = anyShadow || shadowed
		if missing, ok := errors.AsType[*toolchain.MissingError](err); ok {
			if missing.Role == "" && missing.Refused == "" {
				continue
			}
			return "", NotInstalledError{error: err}
		}
		if err != nil {
			return "", err
		}
		p.agent, p.agentIsShadowed = path, anyShadow
		return path, p.findRequired(candidate)
	}
	return "", p.NotInstalled()
}

// Launcher knows the programs that only start nsbox for the agent.
func (in *Inputs) Launcher() toolchain.Launcher {
	return toolchain.Launcher{Self: in.Host.Program, Names: []string{in.Profile.Name, in.Profile.Command()}, Aliases: in.Profile.Aliases}
}

// NotInstalled returns the error for an agent that is in none of its places.
func (in *Inputs) NotInstalled() error {
	fix := in.Profile.Install
	if fix == "" {
		fix = "install it, or set find in [profiles." + in.Profile.Name + "] of " + in.ConfigPath
	}
	return NotInstalledError{hint.Errorf("%s is not installed: looked for %s", in.Profile.Name, strings.Join(in.Profile.Find, " and ")).Hint("%s", fix), true}
}

// findRequired names what is missing before the agent fails obscurely.
func (p *planner) findRequired(candidate string) error {
	for _, name := range p.Profile.Required(candidate) {
		var err error
		if !p.Allowlist.Value {
			_, err = p.tools.Find(name)
		} else if missing, _ := p.tools.Allow(name); missing[name] != nil { // the profile's names are valid
			err = missing[name]
		}
		if err != nil {
			return NotInstalledError{error: fmt.Errorf("%s needs %s: %w", p.Profile.Name, name, err)}
		}
	}
	return nil
}
