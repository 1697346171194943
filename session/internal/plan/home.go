package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
)

func (p *planner) planHome() error {
	realHome, _ := p.resolver.Resolve(p.Home) // a home that does not exist has nothing to copy
	state, err := p.resolveOwn(byState, p.State, "XDG_STATE_HOME")
	if err != nil {
		return err
	}
	p.State, p.private = state.Real, []string{state.Real}
	// A box that has its state elsewhere could otherwise widen the boxes that use the usual place.
	usual, err := p.resolver.Resolve(p.usualState())
	if err == nil && !hostpath.Overlap(usual.Real, p.State) && !hostpath.Within(usual.Real, p.Project.Path) {
		p.private = append(p.private, usual.Real)
	}
	config := home.Config{
		Real:     cmp.Or(realHome.Real, p.Home),
		Dir:      home.Folder(p.State, p.Profile.Name, p.Project.Path, p.Profile.Account(p.Host.Getenv, p.Home)),
		Writable: p.Writable,
		Private:  p.private,
		Project:  p.Project.Path,
		Allowed:  p.askForSecret,
	}
	if shared := cmp.Or(p.Host.Getenv(p.Profile.Vars.State), p.Profile.State); shared != "" {
		if shared, err = p.Absolute(shared, p.Cwd); err != nil {
			return err
		}
		config.Dir = filepath.Join(shared, "home")
	}

	p.BoxHome, config.Target = p.Home, config.Real
	if own := cmp.Or(p.Host.Getenv(p.Profile.Vars.HomePath), p.Profile.HomePath); own != "" {
		p.BoxHome, config.Target, realHome.Links = filepath.Clean(own), filepath.Clean(own), nil
	}
	if !filepath.IsAbs(config.Target) || config.Target == "/" {
		return hint.Errorf("the box's home cannot be %q", config.Target).Hint("set %s to a folder such as /home/agent", cmp.Or(p.Profile.Vars.HomePath, "HOME"))
	}

	p.Spec.Dir = config.Target
	var dirs []string
	if p.Project.Path != "" {
		p.Spec.Dir, dirs = p.Project.Path, []string{p.Project.Path}
	}
	if p.Cwd != p.Project.Path && hostpath.Within(p.Project.Path, p.Cwd) {
		p.Spec.Dir, dirs = p.Cwd, append(dirs, p.Cwd)
	}
	config.Entries = p.withSettings(p.Profile.Entries(p.Host.Getenv, dirs...))
	for _, e := range config.Entries {
		if e.Rules != nil && e.Rules.ByFolder != nil && p.Project.Path != "" {
			// Agents keep what is a worktree's under the name of its repository.
			if top := repo.MainWorktree(p.Project.Path); !hostpath.Within(top, config.Real) {
				e.Rules.Project = append(slices.Clip(dirs), top)
			}
		}
	}
	p.planChats(&config, dirs)
	if p.Fork != nil {
		p.forkChats(&config, dirs)
	}
	if p.HomePlan, err = config.Plan(); err != nil {
		return err
	}
	for _, dir := range p.homeWritable() {
		p.resolver.AddWritable(dir)
	}
	p.Layout.Home, p.Layout.Made, p.Layout.Apart = p.HomePlan.Mounts[0], p.HomePlan.Create, p.HomePlan.Apart
	p.Layout.Add(layout.By("the sandbox home"), append(realHome.Links, p.Layout.Home)...)
	p.Layout.Add(layout.By(p.ByProfile()), p.HomePlan.Mounts[1:]...)
	return nil
}

// askForSecret reports whether the user lets the box have a secret from an agent's settings.
func (p *planner) askForSecret(s home.Secret) bool {
	if p.Call.NoProject || s.OfSomeProject && !p.projectHas(".mcp.json") {
		return false
	}
	subject := s.Setting + " in " + s.File
	allowed := requests.Allowed == p.ask(requests.New(requests.Request{
		Kind: requests.Secret, Subject: subject, Everywhere: !s.OfSomeProject,
		Text: subject + " may hold a secret",
	}))
	if !allowed && p.Profile.IsGuard(s.Setting) {
		p.differ(true, hint.Errorf("%s may hold a secret, so the box would lack a hook that can block", subject).Hint("run nsbox allow"))
	}
	return allowed
}

// homeWritable returns the sandbox home and the shared folders, as real host paths.
func (p *planner) homeWritable() (dirs []string) {
	for _, m := range p.HomePlan.Mounts {
		if m.Writable {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}

// toolsWrite reports whether a folder in the box's home is one where programs
// keep their own files, so that it stays writable with the project beneath it.
func (p *planner) toolsWrite(dir string) bool {
	name, inHome := strings.CutPrefix(dir, p.Layout.Home.Target+"/")
	if !inHome {
		return false
	}
	dotFolder := name[0] == '.' && !strings.Contains(name, "/")
	holdsCopy := slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return hostpath.Within(dir, c.Target) })
	return dotFolder || holdsCopy || slices.Contains([]string{"go", ".local/share", ".local/state"}, name)
}
