package repo

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/copier"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Stray is a worktree that a box made in a folder which the host does not have, such as its /tmp.
type Stray struct {
	GitDir string // of its repository, on the host
	Tree   string // in the box
	Files  string // on the host, if they lie in a private repository or among a view's private files

	// Either the host has its record, or Commit is what it had checked out.
	Record, Commit string
}

// StrayAt describes the worktree of a record on the host. The box had the record at target.
func StrayAt(record, target string) (s Stray, ok bool) {
	named := parsePointer(readText(record + "/gitdir"))
	return Stray{GitDir: CommonOf(record), Tree: filepath.Dir(filepath.Clean(from(target, named))), Record: record}, named != "" && IsRecord(record)
}

// Save puts the worktree's uncommitted files, and its commits that no ref leads to, on a new branch. It returns
// the branch's commit, or "" if there was nothing to save. It then removes the record, since git would go on
// counting the worktree's branch as checked out. Files is the open folder of the worktree, or -1 if that is
// gone. The files are copied to scratch, where they stay after an error.
func (s Stray) Save(ctx context.Context, git *hostgit.Git, files int, scratch, branch string) (commit string, err error) {
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	if err := os.MkdirAll(scratch, 0o700); err != nil {
		return "", err
	}
	if files >= 0 {
		c := copier.New(ctx, new(atomic.Int64), new(atomic.Int64))
		defer c.Close()
		if err := c.Folder(files, scratch+"/files", ".", func(name string) bool { return name != ".git" }); err != nil {
			return "", err
		}
		removeSpecialFiles(scratch + "/files")
	}
	box, err := git.Start(ctx, append(Folders(s.GitDir), hostgit.Folder{Path: scratch, Writable: true})...)
	if err != nil {
		return "", err
	}
	defer box.Close()
	r := box.In(s.GitDir)
	if commit = s.Commit; s.Record != "" {
		commit, _ = r.Line(ctx, "rev-parse", "--verify", "--quiet", "worktrees/"+filepath.Base(s.Record)+"/HEAD") // its branch may be unborn
	}
	if files >= 0 {
		if commit, err = commitAll(ctx, r, commit, scratch, "Uncommitted work in "+s.Tree); err != nil {
			return "", err
		}
	}
	if refs.IsObjectID(commit) {
		var holder string
		if holder, err = r.Line(ctx, "for-each-ref", "--count=1", "--contains", commit); err == nil && holder == "" {
			_, err = r.Line(ctx, "update-ref", "-m", "nsbox: from a worktree in the box", "refs/heads/"+branch, commit, "")
		} else {
			commit = ""
		}
	}
	if err == nil && s.Record != "" {
		err = os.RemoveAll(s.Record)
		_ = unix.Rmdir(filepath.Dir(s.Record)) // it fails if other records remain
	}
	return commit, err
}

// removeSpecialFiles removes what git cannot store. It would wait for ever on a FIFO that is called .gitignore.
func removeSpecialFiles(folder string) {
	_ = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error { // git cannot enter a folder that this cannot
		if err == nil && entry.Type()&^(fs.ModeDir|fs.ModeSymlink) != 0 {
			_ = inParent(path, func(dir int) error { // if the file stays, the timeout ends git
				safefs.Grant(dir, 0o700)
				return unix.Unlinkat(dir, entry.Name(), 0)
			})
		}
		return nil
	})
}

// commitAll returns a commit of the files in scratch, or the parent if they do not differ from it.
func commitAll(ctx context.Context, r hostgit.Repository, parent, scratch, message string) (string, error) {
	var err error
	run := func(args ...string) string {
		output, failed := r.Do(ctx, hostgit.Command{Args: append([]string{"-C", scratch + "/files", "--work-tree", "."}, args...), Env: []string{"GIT_INDEX_FILE=" + scratch + "/index"}})
		err = errors.Join(err, failed)
		return strings.TrimSpace(output)
	}
	commit, before := []string{"commit-tree", "-m", message}, ""
	if refs.IsObjectID(parent) {
		run("read-tree", parent)
		commit, before = append(commit, "-p", parent), run("rev-parse", parent+"^{tree}")
	}
	run("add", "--all", "--no-warn-embedded-repo")
	if tree := run("write-tree"); err == nil && tree != before {
		parent = run(append(commit, tree)...)
	}
	if err != nil {
		return "", fmt.Errorf("cannot commit its files: %w", err)
	}
	return parent, nil
}
