package session

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// notInstalledError is an agent that cannot run. To callers it is a command
// that was not found.
type notInstalledError struct {
	error
	agent bool // the agent itself is missing, and not something that it needs
}

func (notInstalledError) Is(target error) bool {
	return target == nsbox.ErrExec || target == fs.ErrNotExist
}

func (p *plan) planPrograms() error {
	p.tools = toolchain.New(toolchain.Host{Home: p.home, BoxHome: p.boxHome, Getenv: os.Getenv, Resolver: p.resolver, Private: p.private})
	p.allowlist = p.layers.Allowlist(config.Choice[bool]{Value: p.profile.Allowlist, Origin: p.byProfile()})
	p.rule("all-bins", !p.allowlist.Value, p.allowlist.Origin)
	if !p.allowlist.Value {
		p.tools.ShowPath()
	} else if err := p.allowPrograms(); err != nil {
		return err
	}

	// A command in an agent's box sees the agent, if there is one.
	agent, err := p.findAgent()
	if p.command = p.Args; p.Agent {
		p.command = append([]string{agent}, p.call.Args...)
		return err
	}
	return nil
}

// allowPrograms warns of a missing program only if the user asked for it.
func (p *plan) allowPrograms() error {
	names := slices.Concat(profile.BasePrograms(), p.profile.Bin)
	for _, l := range p.layers {
		names = append(names, l.Bin...)
	}
	missing, err := p.tools.Allow(names...)
	for _, l := range p.layers {
		for _, name := range l.Bin {
			if why := missing[name]; why != nil {
				p.notes = append(p.notes, fmt.Sprintf("%s: %v", l.Origin("bin"), why))
			}
		}
	}
	return err
}

func (p *plan) findAgent() (string, error) {
	if len(p.profile.Find) == 0 {
		return "", nil
	}
	for _, candidate := range p.profile.Find {
		path, err := p.tools.Find(candidate)
		if missing, ok := errors.AsType[*toolchain.MissingError](err); ok {
			if missing.Role == "" && missing.Refused == "" {
				continue
			}
			return "", notInstalledError{error: err}
		}
		if err != nil {
			return "", err
		}
		return path, p.findRequired(candidate)
	}
	fix := p.profile.Install
	if fix == "" {
		fix = "install it, or set find in [profiles." + p.profile.Name + "] of " + p.configPath
	}
	return "", notInstalledError{hint.Errorf("%s is not installed: looked for %s", p.profile.Name, strings.Join(p.profile.Find, " and ")).Hint("%s", fix), true}
}

// findRequired names what is missing before the agent fails obscurely.
func (p *plan) findRequired(candidate string) error {
	for _, name := range p.profile.Required(candidate) {
		var err error
		if !p.allowlist.Value {
			_, err = p.tools.Find(name)
		} else if missing, _ := p.tools.Allow(name); missing[name] != nil { // the profile's names are valid
			err = missing[name]
		}
		if err != nil {
			return notInstalledError{error: fmt.Errorf("%s needs %s: %w", p.profile.Name, name, err)}
		}
	}
	return nil
}
