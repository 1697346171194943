package plan

import (
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// repositoryTop returns the top of the repository that holds a real folder. It is
// the folder itself if there is none that could be a project.
func (in *Inputs) repositoryTop(dir string) (top string, found bool) {
	for top = dir; top != "/"; top = filepath.Dir(top) {
		if _, err := os.Lstat(top + "/.git"); err != nil {
			continue
		}
		if top == dir || in.unfit(top) == "" {
			return top, true
		}
		break
	}
	return dir, false
}

// ProjectConfig reads the configs from the repository's top down to a project. It
// returns the last of them, which leads to the others, and checks no trust.
func (in *Inputs) ProjectConfig(project string) (*config.File, error) {
	top, _ := in.repositoryTop(project)
	own, err := config.LoadProject(project)
	for inner, dir := own, project; err == nil && dir != top; {
		dir = filepath.Dir(dir)
		var outer *config.File
		if outer, err = config.LoadProject(dir); err == nil && outer.Data != nil {
			inner.Outer, inner = outer, outer
		}
	}
	return own, err
}

// Beneath returns the settings that a project's file would override. A box in a
// subfolder must not lift what the repository's file has set.
func (in *Inputs) Beneath(file *config.File) *config.File {
	all := config.Settings{}
	maps.Copy(all, in.Config.Settings)
	for _, outer := range file.Outer.Chain() {
		maps.Copy(all, outer.Settings)
	}
	return &config.File{Settings: all}
}

// TrustedConfig is [Inputs.ProjectConfig] for use. It returns nil if there is no project.
func (in *Inputs) TrustedConfig(project string) (*config.File, error) {
	if project == "" {
		return nil, nil
	}
	own, err := in.ProjectConfig(project)
	if err != nil {
		return nil, err
	}
	for _, file := range own.Chain() {
		if err := config.Trusted(in.State, file, in.Beneath(file)); err != nil && !in.trustedInAnotherCheckout(file) {
			return nil, fmt.Errorf("%w%s", err, in.OptionsToFind(in.Project.Path))
		}
	}
	return own, nil
}

// trustedInAnotherCheckout reports whether the user trusts the very same file in
// another worktree of its repository.
func (in *Inputs) trustedInAnotherCheckout(file *config.File) bool {
	top, _ := in.repositoryTop(filepath.Dir(file.Path))
	return slices.ContainsFunc(repo.Checkouts(top), func(other string) bool {
		// A box can make a worktree in its project, where ../data would be a link of its choice.
		if filepath.Dir(other) != filepath.Dir(top) && file.NamesPathsAbove() {
			return false
		}
		twin := *file
		twin.Path = other + file.Path[len(top):]
		return config.Trusted(in.State, &twin, in.Beneath(file)) == nil
	})
}

// widenToRepository applies --repo. A project that the user named beats a config's key.
func (in *Inputs) widenToRepository() error {
	choice := config.Repo.Last(in.Layers)
	asked := choice.Origin == "--"+config.Repo.Name
	if !choice.Value || in.Project.Path == "" || in.Project.origin != byCwd && !asked {
		return nil
	}
	top, found := in.repositoryTop(in.Project.Path)
	if !found && asked {
		return hint.Errorf("%q is in no git repository that could be the project", in.Project.Path).Hint("leave out --repo")
	}
	if top != in.Project.Path {
		in.Layers[0].Dir = top
		in.Project.Path, in.Project.origin = top, choice.Origin
	}
	return nil
}

// resolverFor returns the resolver for a layer's paths. An earlier box may have had
// the folder of a config above the project, so its links are suspect too.
func (p *planner) resolverFor(l *config.Layer) *hostpath.Resolver {
	if !p.fromProject(l) || hostpath.Within(p.Project.Path, l.Dir) {
		return p.resolver
	}
	top, _ := p.repositoryTop(l.Dir)
	return p.resolver.With(top)
}
