package repo

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// errDangling reports a .git file whose git directory is gone.
var errDangling = errors.New("which does not exist")

// followGitFile returns the git directory that a working tree's .git file names, and the common one.
// A box can write that file, and so could name any of the user's repositories. The git directory must
// therefore name the tree in turn, from a place outside the writable paths, unless the box has it already.
func followGitFile(tree string, writable []string) (gitDir, common string, err error) {
	const inspect = "inspect it, then repair or remove it"
	dotGit := filepath.Join(tree, ".git")
	named := parseGitFile(readText(dotGit))
	if named == "" {
		return "", "", hint.Errorf(`%q is neither a folder nor a file that reads "gitdir: PATH"`, dotGit).Hint(inspect)
	}
	if gitDir, err = filepath.EvalSymlinks(from(tree, named)); errors.Is(err, fs.ErrNotExist) {
		return "", "", hint.Errorf("the project's .git file names %q, %w", named, errDangling)
	} else if err != nil {
		return "", "", hint.Errorf("%q names %q, which cannot be reached", dotGit, named).Hint(inspect)
	}

	common = CommonOf(gitDir)
	pointsBack := IsRecord(gitDir) && readPointer(gitDir, "gitdir") == dotGit && readPointer(gitDir, "commondir") == common
	if !pointsBack && strings.Contains(gitDir, "/modules/") && statedWorktree(gitDir) == tree {
		common, pointsBack = gitDir, true
	}
	switch {
	case common == tree || !isRepository(common):
		return "", "", hint.Errorf("%q names %q, which is not a git directory", dotGit, gitDir).Hint("a box may have forged it: " + inspect)
	case hostpath.WithinAny(writable, common) && (pointsBack || common == gitDir):
		// The box has this folder already, so the pointer gains it nothing.
	case !pointsBack || hostpath.WithinAny(writable, gitDir):
		return "", "", hint.Errorf("%q names %q, which does not have this project as a worktree or submodule", dotGit, gitDir).
			Hint("a box may have forged it; if you moved the project, run `git worktree repair`; if you made it with --separate-git-dir, pass that folder with --rw")
	}
	return gitDir, common, nil
}

// commonOfTree returns the common git directory of a working tree, or "" if it has none that can be trusted.
func commonOfTree(tree string) (common string) {
	switch dotGit := filepath.Join(tree, ".git"); readEntry(dotGit).kind {
	case folder:
		common = dotGit
	case file:
		_, common, _ = followGitFile(tree, []string{tree})
	}
	return common
}

// Checkouts returns the other working trees of the repository whose top is given. A box can write
// either end of a worktree's pointers, so a tree counts only if it and the repository name each other.
func Checkouts(top string) (others []string) {
	common := commonOfTree(top)
	if common == "" {
		return nil
	}
	for _, w := range append([]worktree{{dotGit: common}}, worktreesOf(common)...) {
		if tree := filepath.Dir(w.dotGit); tree != top && commonOfTree(tree) == common {
			others = append(others, tree)
		}
	}
	return others
}

// MainWorktree returns the top of the main working tree of the repository that holds dir, or dir if there is none.
func MainWorktree(dir string) string {
	for top := dir; top != "/"; top = filepath.Dir(top) {
		if common := commonOfTree(top); filepath.Base(common) == ".git" {
			return filepath.Dir(common)
		} else if common != "" {
			return top
		}
	}
	return dir
}
