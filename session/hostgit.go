package session

import (
	"cmp"
	"path/filepath"
	"sync"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// hostGit reads and writes the user's repositories from outside any box.
type hostGit struct{ *plan.Inputs }

func gitFor(in *plan.Inputs) hostGit { return hostGit{in} }

// repositoryOf finds the repository of a folder as a start would, so a forged .git file earns nothing.
func (g hostGit) repositoryOf(folder string) (*repo.Plan, error) {
	var writable []string
	for _, l := range g.Layers {
		for _, text := range config.RW.In(l) {
			if path, err := g.Absolute(text, l.Dir); err == nil && g.Real(path) != "" {
				writable = append(writable, g.Real(path))
			}
		}
	}
	return repo.NewPlan(folder, g.Host.Getenv("HOME"), repo.ReadWrite, writable)
}

// program finds the git that nsbox itself runs, which no box could have written.
func (g hostGit) program() (*hostgit.Git, error) {
	return hostgit.Find(g.Host.Getenv("PATH"), g.Project.Path, g.State)
}

// private returns the keeper of the private repositories.
func (g hostGit) private() private.Host {
	return private.Host{State: cmp.Or(g.Real(g.State), g.State), Git: sync.OnceValues(g.program)}
}

// trackedIn returns a function that picks, from some paths, those that git tracks in the checkout.
func (g hostGit) trackedIn(checkout string) func([]string) []string {
	return func(paths []string) []string {
		git, err := repo.NewPlan(checkout, g.Home, repo.ReadWrite, nil)
		if err != nil {
			return nil
		}
		return git.Tracked(paths)
	}
}

// ignore returns what decides, besides the .gitignore files, whether git ignores a path in a folder: the lists of excludes,
// and the tracked files. A file also counts as tracked if a copy of the folder, such as a fork, tracks it.
func (g hostGit) ignore(folder string, copies ...string) refs.Ignore {
	read := func(path string) string {
		data, _ := state.ReadFile(path, 0, 4<<20) // most users have no such file
		return string(data) + "\n"
	}
	excludes := func(checkout string) (rules string) {
		p := project.Project{Path: filepath.Join(folder, checkout)}
		dirs := p.GitDirs()
		if git, err := g.program(); err == nil {
			usual := cmp.Or(g.Host.Getenv("XDG_CONFIG_HOME"), g.Home+"/.config") + "/git/ignore"
			rules = read(project.From(p.Path, cmp.Or(git.Setting(g.Host.Env, p.Path, dirs, "core.excludesFile"), usual)))
		}
		// For a submodule or a linked worktree, info/exclude is in a git directory outside the checkout.
		if dirs[len(dirs)-1] != filepath.Join(p.Path, ".git") {
			rules += read(dirs[len(dirs)-1] + "/info/exclude")
		}
		return rules
	}
	tracked := func(checkout string, paths []string) (tracked []string) {
		for _, top := range append(copies, folder) {
			if git, err := repo.NewPlan(filepath.Join(top, checkout), "", repo.ReadWrite, nil); err == nil {
				tracked = append(tracked, git.Tracked(paths)...)
			}
		}
		return tracked
	}
	return refs.Ignore{Excludes: excludes, Tracked: tracked}
}
