package repo

import (
	"os"
	"path/filepath"
)

// Checkouts returns the other working trees of the repository whose top is given.
// A box can write either end of a worktree's pointers, so each of the two trees
// and the repository have to name one another.
func Checkouts(top string) (others []string) {
	common := commonOf(top)
	if common == "" {
		return nil
	}
	candidates := []string{filepath.Dir(common)}
	records, _ := os.ReadDir(filepath.Join(common, "worktrees")) // most repositories have none
	for _, record := range records {
		if back, ok := readPointer(filepath.Join(common, "worktrees", record.Name()), "gitdir"); ok {
			candidates = append(candidates, filepath.Dir(back))
		}
	}
	for _, dir := range candidates {
		if dir != top && commonOf(dir) == common {
			others = append(others, dir)
		}
	}
	return others
}

// MainWorktree returns the top of the main working tree of the repository that
// holds dir, or dir if there is none.
func MainWorktree(dir string) string {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		if common := commonOf(top); filepath.Base(common) == ".git" {
			return filepath.Dir(common)
		} else if common != "" {
			return top
		}
	}
	return dir
}

// commonOf returns the git directory that vouches for a working tree, or "".
func commonOf(top string) string {
	p := &Plan{scope: scope{project: top, writable: []string{top}}}
	switch dotGit := readEntry(top, ".git"); {
	case dotGit.kind == folder:
		return filepath.Join(top, ".git")
	case dotGit.kind == file && p.follow(dotGit) == nil:
		return p.scope.common
	}
	return ""
}
