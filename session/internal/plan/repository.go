package plan

import (
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// repositoryTop returns the top of the repository that holds a real folder. It is
// the folder itself if there is none that could be a project.
func (u *User) repositoryTop(dir string) (top string, found bool) {
	for top = dir; top != "/"; top = filepath.Dir(top) {
		if _, err := os.Lstat(top + "/.git"); err != nil {
			continue
		}
		if top == dir || u.unfit(top) == "" {
			return top, true
		}
		break
	}
	return dir, false
}

// WeighConfigs reads the configs from the repository's top down to a project, which may be
// empty. It compares them with the user's, to tell what they widen and so need trust for.
func (in *Inputs) WeighConfigs(project string) (c *config.Project, err error) {
	c = &config.Project{StateDir: in.State, Dir: project, User: in.Config, TrustedAt: in.inEveryCheckout}
	if project == "" {
		return c, c.Weigh()
	}
	c.Top, _ = in.repositoryTop(project)
	c.Own, err = config.LoadProject(project)
	for inner, dir := c.Own, project; err == nil && dir != c.Top; {
		dir = filepath.Dir(dir)
		var outer *config.File
		if outer, err = config.LoadProject(dir); err == nil && outer.Data != nil {
			inner.Outer, inner = outer, outer
		}
	}
	if err != nil {
		return nil, err
	}
	return c, c.Weigh()
}

// inEveryCheckout returns a file's path, and those that it has in the other worktrees of its repository.
func (u *User) inEveryCheckout(file *config.File) []string {
	paths := []string{file.Path}
	top, _ := u.repositoryTop(filepath.Dir(file.Path))
	for _, other := range repo.Checkouts(top) {
		// A box can make a worktree in its project, where ../data would be a link of its choice.
		if other != top && (filepath.Dir(other) == filepath.Dir(top) || !file.NamesPathsAbove()) {
			paths = append(paths, other+file.Path[len(top):])
		}
	}
	return paths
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
		for _, l := range in.Layers.Users() {
			l.Dir = top
		}
		in.Project.Path, in.Project.origin = top, choice.Origin
	}
	return nil
}

// resolverFor returns the resolver for a layer's paths. An earlier box may have had
// the folder of a config above the project, so the links there are suspect too.
func (u *User) resolverFor(l *config.Layer, project string) *hostpath.Resolver {
	if !l.FromProject() || hostpath.Within(project, l.Dir) {
		return u.resolver
	}
	top, _ := u.repositoryTop(l.Dir)
	return u.resolver.With(top)
}
