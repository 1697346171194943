package plan

import (
	"cmp"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/chats"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// planChats amends the entries, so that the box shares what the agent keeps for
// these working folders, and nothing of another project's.
func (p *planner) planChats(c *home.Config, dirs []string) {
	root, name := p.Profile.ChatFolders()
	if name == nil || len(dirs) == 0 {
		return
	}
	layout := p.Profile.Chats
	s := &chats.Store{Project: p.Project.Path, Name: name, Files: layout.Files}
	s.Host.Root, s.Box.Root = p.bothSides(c, root)
	for _, dir := range dirs {
		path := filepath.Join(root, name(dir))
		rival := s.Rival(dir)
		if rival == "" && len(name(dir)) <= unix.NAME_MAX {
			s.Mounted = append(s.Mounted, dir)
			continue
		}
		c.Entries = slices.DeleteFunc(c.Entries, func(e home.Entry) bool { return hostpath.Within(path, e.Path) })
		if rival != "" {
			s.Contested = append(s.Contested, dir)
			p.note(hint.Errorf("%s uses one folder for %q and %q, so the box does not share its chats with the host", p.Profile.Name, dir, rival).
				Hint("to share them, rename one of them in ASCII letters"))
		}
	}
	if layout.Memory != "" {
		top := repo.MainWorktree(p.Project.Path)
		hasAlready := slices.Contains(dirs, top) && p.Fork == nil
		if !hasAlready && !hostpath.Within(top, c.Real) && s.Rival(top) == "" {
			path := filepath.Join(root, name(top), layout.Memory)
			c.Entries = append(c.Entries, home.Entry{Kind: home.Share, Path: path, Host: p.Profile.HostPath(p.Host.Getenv, path)})
		}
	}
	if layout.Files == "" || s.Host.Root == "" {
		return
	}
	if layout.Worktrees != "" {
		s.Worktrees = filepath.Join(p.Project.Path, layout.Worktrees)
	}
	if host, box := p.bothSides(c, layout.Backups); layout.Backups != "" && host != "" {
		s.Host.Backups, s.Box.Backups = host, box
	}
	p.Chats = s
}

// bothSides returns the real paths of a folder in the user's home and in the
// sandbox home, or "" for both if a box could have chosen the first.
func (p *planner) bothSides(c *home.Config, path string) (host, box string) {
	strict := hostpath.NewStrictResolver(p.Writable...)
	onHost, _ := strict.Resolve(cmp.Or(p.Profile.HostPath(p.Host.Getenv, path), filepath.Join(c.Real, path))) // it may not exist yet
	sandbox, _ := strict.Resolve(c.Dir)
	if onHost.Real == "" || sandbox.Real == "" {
		return "", ""
	}
	return onHost.Real, filepath.Join(sandbox.Real, path)
}
