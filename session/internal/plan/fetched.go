package plan

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// showFetched shows the programs that the user's tools have fetched for this project.
func (p *planner) showFetched() {
	p.tools.ShowDownloads(p.projectHas)
	for _, venv := range p.venvs() {
		p.tools.ShowManaged(venv.python, "the Python of "+venv.dir)
	}
}

// venv is a virtual environment in the project. A box can have written it.
type venv struct{ dir, python string }

func (p *planner) venvs() (list []venv) {
	if p.Project.Path == "" {
		return nil
	}
	for _, dir := range slices.Compact([]string{p.Project.Path, p.Spec.Dir}) {
		for _, name := range []string{".venv", "venv"} {
			config, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(dir, name, "pyvenv.cfg"), 1<<16) // most projects have none
			for line := range strings.Lines(string(config.Data)) {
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

// planFetched works on the finished tree. It names what the project needs and the
// box lacks, and lets the tools that keep records of the project find them.
func (p *planner) planFetched() error {
	for _, venv := range p.venvs() {
		if p.Allowlist.Value || p.Tree.Lookup(venv.python).Executable() {
			continue
		}
		if options := p.OptionsToRun(venv.python); options != "" {
			p.differ(false, hint.Errorf("the box lacks the Python of %q, so uv would delete that folder", venv.dir).
				Hint("if this is your Python, add %s", options))
		}
	}
	if p.Env.Find("MISE_TRUSTED_CONFIG_PATHS") == nil && p.Project.Path != "" {
		if trusted := p.tools.MiseTrust(p.Project.Path); len(trusted) > 0 {
			p.Env.set(Variable{Name: "MISE_TRUSTED_CONFIG_PATHS", Value: strings.Join(trusted, ":"), Origin: "mise trusts it outside", Plain: true})
		}
	}
	return nil
}

// OptionsToRun returns the options that show a program with its install, or "" if the
// path is no program's.
func (p *Plan) OptionsToRun(path string) string {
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
