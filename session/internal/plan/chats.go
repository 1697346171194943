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
	"github.com/nsbox/nsbox/session/internal/profile"
)

// shareChats returns the home's entries, amended so that the box shares the chats that the agent
// keeps for the working folders, and nothing of another project's.
func shareChats(in *Inputs, work workspace, c home.Config, r *reporter) ([]home.Entry, *chats.Store) {
	entries, kept := c.Entries, in.Profile.Chats
	root, name := in.Profile.ChatFolders()
	if name == nil || work.project == "" {
		return entries, nil
	}
	// bothSides returns the real paths of a folder in the user's home and in the
	// sandbox home, or "" for both if a box could have chosen the first.
	strict := hostpath.NewStrictResolver(c.Writable...)
	bothSides := func(folder string) (host, box string) {
		onHost, _ := strict.Resolve(cmp.Or(in.Profile.HostPath(in.Host.Getenv, folder), filepath.Join(c.Real, folder))) // it may not exist yet
		sandbox, _ := strict.Resolve(c.Dir)
		if onHost.Real == "" || sandbox.Real == "" {
			return "", ""
		}
		return onHost.Real, filepath.Join(sandbox.Real, folder)
	}
	s := &chats.Store{Project: work.project, Name: name, Files: kept.Files}
	s.Host.Root, s.Box.Root = bothSides(root)
	for _, dir := range work.dirs {
		rival := s.Rival(dir)
		if rival == "" && len(name(dir)) <= unix.NAME_MAX {
			s.Mounted = append(s.Mounted, dir)
			continue
		}
		entries = slices.DeleteFunc(entries, func(e home.Entry) bool { return hostpath.Within(filepath.Join(root, name(dir)), e.Path) })
		if rival != "" {
			s.Contested = append(s.Contested, dir)
			r.note(hint.Errorf("%s uses one folder for %q and %q, so the box does not share its chats with the host", in.Profile.Name, dir, rival).
				Hint("to share them, rename one of them in ASCII letters"))
		}
	}
	if kept.Memory != "" {
		top := work.mainWorktree()
		hasAlready := slices.Contains(work.dirs, top) && in.Fork == nil
		if !hasAlready && !hostpath.Within(top, c.Real) && s.Rival(top) == "" {
			memory := filepath.Join(root, name(top), kept.Memory)
			entries = append(entries, home.Entry{Kind: home.Share, Path: memory, Host: in.Profile.HostPath(in.Host.Getenv, memory)})
		}
	}
	if kept.Files == "" || s.Host.Root == "" {
		return entries, nil
	}
	if kept.Worktrees != "" {
		s.Worktrees = filepath.Join(work.project, kept.Worktrees)
	}
	if kept.Backups != "" {
		s.Host.Backups, s.Box.Backups = bothSides(kept.Backups)
	}
	return entries, s
}

// forkChats returns the entries with the fork's own folders for chats, and points the store there.
// All forks have one path in the box, by which an agent would otherwise find another's latest chat.
func forkChats(agent *profile.Profile, work workspace, entries []home.Entry, store *chats.Store) []home.Entry {
	folders := slices.Clone(agent.Chats.PerFork)
	// The project's part of such a folder, as Cursor has one, is the fork's own too.
	entries = slices.DeleteFunc(entries, func(e home.Entry) bool {
		return e.Kind == home.Share && slices.Contains(folders, filepath.Dir(e.Path))
	})
	if root, name := agent.ChatFolders(); name != nil {
		for _, dir := range work.dirs {
			folders = append(folders, filepath.Join(root, name(dir)))
		}
		if store != nil {
			store.Host.Root, store.Mounted, store.Contested = filepath.Join(work.fork.Chats, root), work.dirs, nil
		}
	}
	for _, folder := range folders {
		entries = slices.DeleteFunc(entries, func(e home.Entry) bool { return e.Path == folder })
		entries = append(entries, home.Entry{Kind: home.Share, Path: folder, Host: filepath.Join(work.fork.Chats, folder)})
	}
	return entries
}

// checkUnsharedChats speaks up before an agent starts an empty chat in place of the one that it cannot find.
func checkUnsharedChats(in *Inputs, r *reporter) {
	kept := in.Profile.Chats
	resumes := slices.ContainsFunc(in.Request.Args, func(arg string) bool { return slices.Contains(kept.ResumedBy, arg) })
	onHost := cmp.Or(in.Profile.HostPath(in.Host.Getenv, kept.Unshared), filepath.Join(in.Home, kept.Unshared))
	if in.Request.Agent && resumes && exists(onHost) {
		r.differ(false, hint.Errorf("%s can resume only the chats of this project's boxes, since %q has those of all your projects", in.Profile.Name, onHost).
			Hint("resume a chat from outside there, or have it write down what the box needs"))
	}
}
