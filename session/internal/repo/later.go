package repo

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// This file serves the checkouts that the user adds while a box runs. The box could write
// each of them for a moment, so its .git has to be checked once it is protected.

// Again returns the plan for the repositories as they are now. It starts from the same tops,
// so a repository that the box has made in a folder of its own stays the box's.
func (p *Plan) Again() (*Plan, error) {
	now, known := *p, slices.AppendSeq(slices.Clone(p.Guarded), maps.Values(p.Trees))
	now.Notes = nil
	err := now.findProtection(slices.DeleteFunc(slices.Clone(p.writable), func(top string) bool { return !slices.Contains(known, top) }))
	if len(p.Guarded) == 0 && len(now.Guarded) > 0 {
		now.Viewed = CanServe()
	}
	return &now, err
}

// Watched returns the folders in which git changes something when it adds a checkout.
func (p *Protection) Watched() (folders []string) {
	for _, gitDir := range slices.AppendSeq(slices.Clone(p.Guarded), maps.Keys(p.Trees)) {
		records, _ := filepath.Glob(hostpath.QuoteGlob(gitDir) + "/worktrees/*") // the pattern is valid
		folders = append(append(folders, gitDir, gitDir+"/worktrees"), records...)
	}
	for dotGit := range p.Pointers {
		folders = append(folders, filepath.Dir(dotGit))
	}
	return folders
}

// HasWriter reports whether a file can be written in spite of a read-only mount on it:
// through a hard link, or through a descriptor from before the mount.
func HasWriter(path string) bool {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForReading)
	if err != nil {
		return false
	}
	defer safefs.Release(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
		return false
	}
	isOpen, _ := safefs.HasWriter(fd) // after an error, the kernel cannot tell
	return st.Nlink > 1 || isOpen
}

// RenewPointer replaces a .git file with a copy, which no earlier link or descriptor reaches.
// If the file is missing, it writes the one that git would, provided that the git directory exists.
func (p *Protection) RenewPointer(dotGit string) error {
	tree, gitDir, e := filepath.Dir(dotGit), p.Pointers[dotGit], readEntry(dotGit)
	switch relative, err := filepath.Rel(tree, gitDir); {
	case e.kind == absent && IsRecord(gitDir):
		e.data = "gitdir: " + gitDir + "\n"
	case e.kind == absent && err == nil && statedWorktree(gitDir) == tree:
		e.data = "gitdir: " + relative + "\n"
	case e.kind != file:
		return nil
	}
	return safefs.PathError("write", dotGit, inParent(dotGit, func(dir int) error {
		defer safefs.Grant(dir, 0o700)()
		return safefs.Replace(dir, ".git", []byte(e.data), safefs.Attributes{Mode: 0o644})
	}))
}

// IsSound reports whether a .git file names a place where a box cannot write settings. That is its
// worktree's record, or a folder among the modules of the repository that has the gitlink.
func (p *Protection) IsSound(dotGit string) bool {
	named := parseGitFile(readText(dotGit))
	if named == "" || !isPlainPath(named) {
		return false
	}
	named, usual := filepath.Clean(from(filepath.Dir(dotGit), named)), p.Pointers[dotGit]
	for gitDir := range p.Trees {
		if hostpath.Within(gitDir+"/modules", named) && hostpath.Within(gitDir+"/modules", usual) {
			return true
		}
	}
	return named == usual
}

// CanWait reports whether the review of a file can wait until the box has ended. That is so for a hook of a
// newly staged repository, which is probably the user's own, unless git status would run it. It is not so if the
// repository has taken the place of a submodule or a worktree.
func (p *Protection) CanWait(path string) bool {
	hooks := filepath.Dir(path)
	usual, isStaged := p.Pointers[filepath.Dir(hooks)]
	return isStaged && !isRepository(usual) && filepath.Base(hooks) == "hooks" && !strings.EqualFold(filepath.Base(path), "post-index-change")
}
