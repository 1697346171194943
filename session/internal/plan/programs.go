package plan

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// NotInstalledError is an agent that cannot run. To callers it is a command
// that was not found.
type NotInstalledError struct {
	error
	Agent bool // the agent itself is missing, and not something that it needs
}

func (e NotInstalledError) Unwrap() error { return e.error }

func (NotInstalledError) Is(target error) bool {
	return target == nsbox.ErrExec || target == fs.ErrNotExist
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

// Programs are the user's programs that the box has.
type Programs struct {
	// Allowlist is true if the box has only chosen programs.
	Allowlist config.Choice[bool]

	tools    *toolchain.Tools
	venvs    []venv
	agent    string // its path in the box, if it is installed
	shadowed bool   // a program that only starts nsbox has the agent's name
}

// venv is a Python virtual environment in the project. A box can have written it.
type venv struct{ dir, python string }

func planPrograms(in *Inputs, s *site, r *reporter) (p Programs, err error) {
	p = Programs{
		Allowlist: in.Layers.Allowlist(config.Choice[bool]{Value: in.Profile.Allowlist, Origin: in.ByProfile()}),
		venvs:     findVenvs(s.work.dirs),
		tools: toolchain.New(toolchain.Host{
			Home: in.Home, BoxHome: s.home.path, Getenv: in.Host.Getenv, Resolver: in.resolver, Private: s.private, Agents: in.Profile.Installs,
		}),
	}
	r.rule("all-bins", !p.Allowlist.Value, p.Allowlist.Origin)
	if !p.Allowlist.Value {
		p.tools.ShowPath()
	} else if err := allowChosen(in, p.tools, r); err != nil {
		return p, err
	}
	p.tools.ShowDownloads(s.work.has)
	for _, v := range p.venvs {
		p.tools.ShowManaged(v.python, "the Python of "+v.dir)
	}
	// Another command in an agent's box sees the agent too, if that is installed.
	if len(in.Profile.Find) > 0 {
		if err := p.findAgent(in); in.Request.Agent {
			return p, err
		}
	}
	return p, nil
}

// allowChosen allows the programs of the profile and of --bin. It warns of a missing one only if the user asked for it.
func allowChosen(in *Inputs, tools *toolchain.Tools, r *reporter) error {
	names := slices.Concat(profile.BasePrograms(), in.Profile.Bin)
	for _, name := range each(in.Layers, config.Bin) {
		names = append(names, name)
	}
	missing, err := tools.Allow(names...)
	for l, name := range each(in.Layers, config.Bin) {
		if why := missing[name]; why != nil {
			r.note(hint.Of(fmt.Errorf("%s: %w", config.Bin.Origin(l), why)))
		}
	}
	return err
}

// findAgent takes the first of the agent's places that has it. It names a missing program
// that the agent needs, before the agent fails obscurely.
func (p *Programs) findAgent(in *Inputs) error {
	anyShadow := false
	for _, candidate := range in.Profile.Find {
		found, shadowed, err := p.tools.FindAgent(candidate, in.Launcher())
		anyShadow = anyShadow || shadowed
		if missing, ok := errors.AsType[*toolchain.MissingError](err); ok && missing.Role == "" && missing.Refused == "" {
			continue
		} else if ok {
			return NotInstalledError{error: err}
		} else if err != nil {
			return err
		}
		p.agent, p.shadowed = found, anyShadow
		for _, name := range in.Profile.Required(candidate) {
			if err := p.bring(name); err != nil {
				return NotInstalledError{error: fmt.Errorf("%s needs %s: %w", in.Profile.Name, name, err)}
			}
		}
		return nil
	}
	return in.NotInstalled()
}

// bring shows a program by its name, or returns why it will not run.
func (p *Programs) bring(name string) error {
	if !p.Allowlist.Value {
		_, err := p.tools.Find(name)
		return err
	}
	missing, err := p.tools.Allow(name)
	if why := missing[name]; why != nil {
		return why
	}
	return err
}

func findVenvs(dirs []string) (list []venv) {
	for _, dir := range dirs {
		for _, name := range []string{".venv", "venv"} {
			for line := range strings.Lines(readText(filepath.Join(dir, name, "pyvenv.cfg"), 1<<16)) {
				key, value, _ := strings.Cut(line, "=")
				if value = strings.TrimSpace(value); strings.TrimSpace(key) == "home" && filepath.IsAbs(value) {
					list = append(list, venv{filepath.Join(dir, name), filepath.Join(value, "python3")})
					break
				}
			}
		}
	}
	return list
}

// checkVenvs names each virtual environment whose Python the finished tree lacks.
func (p *Programs) checkVenvs(tree layout.Tree, r *reporter) {
	for _, v := range p.venvs {
		if p.Allowlist.Value || tree.Lookup(v.python).Executable() {
			continue
		}
		if options := p.OptionsToRun(v.python); options != "" {
			r.differ(false, hint.Errorf("the box lacks the Python of %q, so uv would delete that folder", v.dir).Hint("if this is your Python, add %s", options))
		}
	}
}

// OptionsToRun returns the options that show a program with its install, or "" if the
// path is no program's.
func (p *Programs) OptionsToRun(path string) string {
	var options []string
	for _, install := range p.tools.InstallOf(path) {
		options = append(options, "--ro "+hostpath.Quote(install))
	}
	return strings.Join(options, " ")
}

// HoldsCredentials reports whether a host path is, holds or lies in a known place for credentials.
func (p *Plan) HoldsCredentials(path string) bool { return p.tools.HoldsCredentials(p.Real(path)) }

// IsBroad reports whether a host folder is a place for many things, such as ~/.config.
func (p *Plan) IsBroad(path string) bool {
	return path == p.Home+"/.config" || p.tools.IsBroad(p.Real(path))
}
