package session

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

func (p *plan) planHome() error {
	realHome, _ := p.resolver.Resolve(p.home) // a home that does not exist has nothing to copy
	state, err := p.resolveOwn(byState, p.state, "XDG_STATE_HOME")
	if err != nil {
		return err
	}
	p.state, p.private = state.Real, []string{state.Real}
	config := home.Config{
		Real:     cmp.Or(realHome.Real, p.home),
		Dir:      home.Folder(p.state, p.profile.Name, p.project.path, p.profile.Account(os.Getenv, p.home)),
		Writable: p.writable,
		Private:  p.private,
	}
	if shared := cmp.Or(os.Getenv(p.profile.Vars.State), p.profile.State); shared != "" {
		if shared, err = p.absolute(shared, p.cwd); err != nil {
			return err
		}
		config.Dir = filepath.Join(shared, "home")
	}

	p.boxHome, config.Target = p.home, config.Real
	if own := cmp.Or(os.Getenv(p.profile.Vars.HomePath), p.profile.HomePath); own != "" {
		p.boxHome, config.Target, realHome.Links = filepath.Clean(own), filepath.Clean(own), nil
	}
	if !filepath.IsAbs(config.Target) || config.Target == "/" {
		return hint.Errorf("the box's home cannot be %q", config.Target).Hint("set %s to a folder such as /home/agent", cmp.Or(p.profile.Vars.HomePath, "HOME"))
	}

	p.spec.Dir = config.Target
	var dirs []string
	if p.project.path != "" {
		p.spec.Dir, dirs = p.project.path, []string{p.project.path}
	}
	if p.cwd != p.project.path && hostpath.Within(p.project.path, p.cwd) {
		p.spec.Dir, dirs = p.cwd, append(dirs, p.cwd)
	}
	config.Entries = p.profile.Entries(os.Getenv, dirs...)
	if p.homePlan, err = config.Plan(); err != nil {
		return err
	}
	for _, dir := range p.homeWritable() {
		p.resolver.AddWritable(dir)
	}
	p.layout.Home = p.homePlan.Mounts[0]
	p.layout.Add("the sandbox home", append(realHome.Links, p.layout.Home)...)
	p.layout.Add(p.byProfile(), p.homePlan.Mounts[1:]...)
	return nil
}

// homeWritable returns the sandbox home and the shared folders, as real host paths.
func (p *plan) homeWritable() (dirs []string) {
	for _, m := range p.homePlan.Mounts {
		if m.Writable {
			dirs = append(dirs, m.Source)
		}
	}
	return dirs
}

// toolsWrite reports whether a folder in the box's home is one where programs
// keep their own files, so that it stays writable with the project beneath it.
func (p *plan) toolsWrite(dir string) bool {
	name, inHome := strings.CutPrefix(dir, p.layout.Home.Target+"/")
	return inHome && (name[0] == '.' && !strings.Contains(name, "/") ||
		slices.Contains([]string{"go", ".local/share", ".local/state"}, name) ||
		slices.ContainsFunc(p.homePlan.Copies, func(c home.Copy) bool { return hostpath.Within(dir, c.Target) }))
}
