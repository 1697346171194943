package session

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// A stray is a worktree that a box has made in a folder that only the box has, such as its /tmp.
// Its files would go with the box, so at exit its work is committed to a branch.

// straysAmong returns the strays among the worktrees that a box made through a view, given their git directories.
func straysAmong(p *plan.Plan, records []string) (strays []repo.Stray) {
	for _, record := range records {
		for _, e := range p.Tree {
			if e.Origin.Kind != layout.Guarded || !hostpath.Within(e.Source, record) {
				continue
			}
			s, ok := repo.StrayAt(record, e.Target+record[len(e.Source):])
			if s.Files = privateFiles(p, s.Tree); ok && (s.Files != "" || !isUsers(p, s.Tree)) {
				strays = append(strays, s)
			}
			break
		}
	}
	return strays
}

// privateFiles returns where the host has a worktree that a box made inside a view, or "" if it is elsewhere.
func privateFiles(p *plan.Plan, tree string) string {
	e := p.Tree.Deciding(tree)
	if e == nil || e.Origin.Kind != layout.Guarded {
		return ""
	}
	files := repo.OwnOf(p.State, p.Project.Path, e.Source).Dir + tree[len(e.Target):]
	// Only a worktree has a .git, so the box's settings and hooks cannot pass for one.
	fd, err := safefs.Open(safefs.Cwd, files+"/.git", unix.O_PATH)
	if err != nil || tree == e.Target {
		return ""
	}
	unix.Close(fd)
	return files
}

// removePrivateFiles frees a worktree's place in the view for later boxes. It follows no link, since another
// box that is running could put one on the way there.
func removePrivateFiles(files string) {
	parent, err := safefs.Open(safefs.Cwd, filepath.Dir(files), safefs.AsFolder)
	if err != nil {
		return
	}
	defer unix.Close(parent)
	if root, err := os.OpenRoot(safefs.ProcPath(parent)); err == nil {
		_ = root.RemoveAll(filepath.Base(files)) // what stays only takes room
		root.Close()
	}
}

// isUsers reports whether a path in the box is a folder of the user's that the box can write.
func isUsers(p *plan.Plan, path string) bool {
	e := p.Tree.Deciding(path)
	return e != nil && e.Kind == mounts.KindBind && e.Writable && !p.Layout.IsHome(e.Mount)
}

// openStray opens the files of a worktree in the box's /tmp or its home. It returns -1 if they are gone.
func openStray(p *plan.Plan, tmp *os.File, tree string) (fd int) {
	fd = -1
	if e := p.Tree.Deciding(tree); e != nil && p.Layout.IsHome(e.Mount) {
		fd, _ = safefs.Open(safefs.Cwd, e.Source+tree[len(e.Target):], safefs.ForListing)
	} else if rest, ok := strings.CutPrefix(tree, "/tmp/"); ok && tmp != nil {
		fd, _ = safefs.Open(int(tmp.Fd()), rest, safefs.ForListing)
	}
	return fd
}

// saveStray saves the work in a worktree that only a box had, and closes its files. It returns what to tell the user.
func (g hostGit) saveStray(ctx context.Context, box string, s repo.Stray, files int, record func(event.Event)) error {
	if s.Files != "" {
		unix.Close(files)
		files, _ = safefs.Open(safefs.Cwd, s.Files, safefs.ForListing) // the user is told if they are gone
	}
	defer unix.Close(files)
	host := g.private()
	name := safefs.RandomName()
	scratch := filepath.Join(repo.Folder(host.State), "kept", box+"-"+name)
	branch := refs.ForkBranch + "worktree-" + box + "-" + name[:min(len(name), 4)]
	var commit string
	git, err := host.Git()
	if err == nil {
		commit, err = s.Save(ctx, git, files, scratch, branch)
	}
	if err != nil {
		return hint.Errorf("the work in %q, which only the box had, cannot be committed: %w", s.Tree, err).Hint("what could be copied is in %q", scratch)
	}
	_ = home.Remove(scratch) // it only takes room
	if s.Files != "" && s.Record != "" {
		removePrivateFiles(s.Files)
	}
	if commit != "" {
		record(repo.RefMoved(s.GitDir, "refs/heads/"+branch, "", commit))
	}
	switch {
	case files < 0 && commit == "":
		return hint.Errorf("the worktree %q went with the box, with any uncommitted work in it", s.Tree)
	case files < 0:
		return hint.Errorf("the worktree %q went with the box, with any uncommitted work in it; its commits are on the branch %s", s.Tree, branch)
	case commit != "":
		return hint.Errorf("only the box had the worktree %q, so its work is saved on the branch %s", s.Tree, branch)
	}
	return nil
}
