package gitguard

import (
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Leftovers tells of git's work in the box that is not where the user expects
// it. Call it just before Finish. OnHost returns the host's path for one in the
// box's own home, or "".
func (g *Guard) Leftovers(onHost func(string) string) (notes []error) {
	if g.record == nil || g.record.project == "" {
		return nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	common := g.record.common
	if common == "" {
		common = g.record.project + "/.git"
	}
	d, err := g.anchors.openDir(common)
	if err != nil {
		return nil // there is no repository, or Finish says what is wrong with it
	}
	defer d.close()
	return append(g.strayWorktrees(d, onHost), g.unsentLFS(d)...)
}

func (g *Guard) gitCommand() string {
	return "git -C " + hostpath.Quote(g.anchors.current(g.record.project))
}

func (g *Guard) changedInSession(d dir, name string) bool {
	st, err := d.stat(name)
	return err == nil && !changedBefore(&st, g.record.started)
}

// strayWorktrees finds new worktrees at paths that only the box had.
func (g *Guard) strayWorktrees(common dir, onHost func(string) string) (notes []error) {
	if !g.changedInSession(common, "worktrees") {
		return nil
	}
	all, err := g.anchors.openDir(common.join("worktrees"))
	if err != nil {
		return nil
	}
	defer all.close()
	names, _ := all.list() // Finish reports a folder that cannot be listed
	for _, name := range names {
		back, ok := g.anchors.readPointer(all.join(name), "gitdir")
		if !ok || !g.changedInSession(all, name+"/gitdir") || hostpath.WithinAny(g.record.writable, back) {
			continue
		}
		inFork := hostpath.Within(g.record.shownAt, back)
		if inFork || !safefs.Missing(unix.Access(back, unix.F_OK)) || len(notes) == maxFindings {
			continue
		}
		tree, files := filepath.Dir(back), "what was not committed there went with the box"
		if kept := onHost(tree); kept != "" && unix.Access(kept, unix.F_OK) == nil {
			files = "its files are in " + hostpath.Quote(kept)
		}
		head := strings.TrimPrefix(strings.TrimSpace(g.anchors.readEntry(all.join(name), "HEAD").data), "ref: refs/heads/")
		notes = append(notes, hint.Errorf("the worktree %q was made inside the box: %s, and its commits are at %.100q", tree, files, head).
			Hint("free its branch: %s worktree remove --force %s", g.gitCommand(), hostpath.Quote(tree)))
	}
	return notes
}

// unsentLFS warns of large files that no push uploads. Git LFS does that from a
// hook, which it installs on first use and which a box may not write.
func (g *Guard) unsentLFS(common dir) []error {
	if !g.changedInSession(common, "lfs/objects") && !g.changedInSession(common, "lfs/tmp") {
		return nil
	}
	config, _ := common.read("config")
	settings, _ := gitconfig.Parse(config.data)
	hook := g.anchors.readEntry(common.join("hooks"), "pre-push")
	hookStays := !g.record.guards(common.join("hooks")) || hook == g.record.baseline[common.join("hooks/pre-push")]
	uploads := hookStays && (hook.kind == link || strings.Contains(hook.data, "lfs"))
	if uploads || !common.isFolder("lfs/objects") || gitconfig.Last(settings, "core.hookspath") != "" {
		return nil
	}
	fix := g.gitCommand() + " lfs update"
	for _, s := range settings {
		if section, remote, name, _ := s.Parts(); section == "remote" && name == "url" && !strings.HasPrefix(remote, "-") {
			fix += " && " + g.gitCommand() + " lfs push --all " + hostpath.Quote(remote)
			break
		}
	}
	return []error{hint.Errorf("Git LFS could not install its hooks from the box, so no push has uploaded its files, or will").Hint("%s", fix)}
}
