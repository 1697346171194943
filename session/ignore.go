package session

import (
	"cmp"
	"path/filepath"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// ignore returns what decides, besides the .gitignore files, whether git ignores a path in a folder: the lists of excludes,
// and the tracked files. A file also counts as tracked if a copy of the folder, such as a fork, tracks it.
func (in stores) ignore(folder string, copies ...string) refs.Ignore {
	read := func(path string) string {
		data, _ := state.ReadFile(path, 0, 4<<20) // most users have no such file
		return string(data) + "\n"
	}
	excludes := func(checkout string) (rules string) {
		p := project.Project{Path: filepath.Join(folder, checkout)}
		if git, err := in.hostGit(); err == nil {
			usual := cmp.Or(in.Host.Getenv("XDG_CONFIG_HOME"), in.Home+"/.config") + "/git/ignore"
			rules = read(project.From(p.Path, cmp.Or(git.Setting(in.Host.Env, p.Path, "core.excludesFile"), usual)))
		}
		// For a submodule or a linked worktree, info/exclude is in a git directory outside the checkout.
		if dirs := p.GitDirs(); dirs[len(dirs)-1] != filepath.Join(p.Path, ".git") {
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
