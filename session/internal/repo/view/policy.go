package view

import (
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A policy decides what the box may do at each path, and which content the host may have.
type policy struct {
	Options
	real layer
	made map[string]bool // the git directories that the box has made
}

// isWorkTree reports whether this is the view of an empty submodule's folder, and not of a git directory.
func (r *policy) isWorkTree() bool { return r.Modules != "" }

// currentPath returns where the real folder is now. The user may have renamed the project.
func (r *policy) currentPath() string {
	path, _ := safefs.Readlink(safefs.Cwd, safefs.ProcPath(r.real.fd)) // nsbox cannot start without /proc
	return path
}

// ownAt returns the Own of a config file.
func (r *policy) ownAt(p string) repo.Own {
	return repo.Own{GitDir: r.currentPath(), Dir: r.Own.Dir}.At(p)
}

func (r *policy) onHost(p string) string { return path.Join(r.Own.GitDir, p) }

// resolve returns the path in the box that a pointer in a folder of the view names.
func (r *policy) resolve(folder, pointer string) string {
	if pointer = strings.TrimRight(pointer, "\r\n"); filepath.IsAbs(pointer) {
		return filepath.Clean(pointer)
	}
	return filepath.Join(r.Target, folder, pointer)
}

// excludes returns the text of a place that [Options.Excludes] stands in for.
func (r *policy) excludes(p place) (string, bool) {
	if p.name != "info/exclude" || r.Excludes == nil {
		return "", false
	}
	return r.Excludes(path.Join(r.Target, p.path))
}

// mayOpen refuses the paths of [Options.Covered].
func (r *policy) mayOpen(p place) error {
	if _, ok := r.excludes(p); ok {
		return nil
	}
	if slices.ContainsFunc(r.Covered, func(covered string) bool { return hostpath.Within(covered, p.path) }) {
		return unix.EACCES
	}
	return nil
}

// mayChange comes before each write. Among other things, it refuses the records of worktrees that the box
// cannot see. To git in the box those worktrees look deleted, so it would prune their records.
func (r *policy) mayChange(p place) error {
	if name := strings.ToLower(p.name); hostpath.Within("logs/refs/remotes", name) && r.Reflog != nil { // some file systems ignore case
		r.Reflog(strings.TrimPrefix(name, "logs/"))
	}
	if _, ok := r.excludes(p); ok {
		return unix.EROFS
	}
	if p.record != "" && !r.isInUse(p.record) {
		if pointer, err := r.real.read(p.record+"/gitdir", maxText); err == nil && r.isOthersWorktree(p.record, string(pointer)) {
			return unix.EROFS
		}
	}
	return r.mayOpen(p)
}

// isOthersWorktree reports whether a record's gitdir file names a folder of the host that the box cannot write.
func (r *policy) isOthersWorktree(record, pointer string) bool {
	folder := filepath.Dir(r.resolve(record, pointer))
	return !r.Writable(folder) && unix.Access(folder, unix.F_OK) == nil
}

// isInUse reports whether the box was given the working tree of a git directory, or of one that lies in it.
func (r *policy) isInUse(gitDir string) bool {
	for used := range r.Plan().Trees {
		if hostpath.Within(r.onHost(gitDir), used) {
			return true
		}
	}
	return false
}

// mayRemove decides whether the box may remove a real file or folder. Call mayChange first.
func (r *policy) mayRemove(p place, mode uint32) error {
	switch how := p.ruleFor(mode); {
	case p.name == "HEAD.lock":
		// This lock is the host's. If the box made another in its place, the host's git would rename that to HEAD.
		return unix.EPERM
	case r.made[p.gitDir], p.record != "" && !r.isInUse(p.record):
		return nil // git removes the whole git directory after a clone that has failed, and with its worktree
	case hostpath.Within("rr-cache", p.name):
		return nil // git gc fails if it cannot clear this cache
	case how == repo.Refused, how == repo.Private, !r.isWorkTree() && slices.Contains(essentials, p.name):
		return unix.EPERM
	}
	return nil
}

// check returns what the host gets for the content that the box has written at a checked name.
func (r *policy) check(p place, data []byte) ([]byte, error) {
	ok := true
	switch {
	case r.isWorkTree():
		return r.checkGitFile(string(data))
	case p.use.Disarm != nil:
		data = []byte(p.use.Disarm(string(data)))
	case p.use.Valid != nil:
		ok = p.use.Valid(string(data))
	case p.use.Class == repo.Index:
		ok = r.allowsIndex(p.gitDir, data)
	case p.name == "commondir": // libgit2 spells it differently from git
		ok, data = r.resolve(p.gitDir, string(data)) == filepath.Join(r.Target, p.gitDir, "../.."), []byte("../..\n")
	case p.name == "gitdir": // git worktree repair writes the file that this names
		text := string(data)
		ok = !r.isInUse(p.gitDir) && path.Base(r.resolve(p.gitDir, text)) == ".git" && !r.isOthersWorktree(p.gitDir, text) &&
			!strings.ContainsRune(text, 0) && path.Clean(text) == text
	}
	if !ok {
		return nil, unix.EPERM
	}
	return data, nil
}

// checkGitFile lets the .git of a submodule name only a git directory that a view guards.
// The host gets a relative path, which holds in a fork too.
func (r *policy) checkGitFile(text string) ([]byte, error) {
	pointer, ok := strings.CutPrefix(text, "gitdir: ")
	named := r.resolve("", pointer)
	name, inModules := strings.CutPrefix(named, r.Modules+"/")
	if !ok || !inModules || strings.ContainsAny(name, "\x00\r\n") || slices.ContainsFunc(strings.Split(name, "/")[1:], isGitName) {
		return nil, unix.EPERM
	}
	relative, err := filepath.Rel(r.Target, named)
	return []byte("gitdir: " + relative + "\n"), err
}

// allowsIndex refuses an index with a new gitlink. The host's git status enters the folder of
// each gitlink, and would run the commands of a repository that the box has put there.
func (r *policy) allowsIndex(gitDir string, data []byte) bool {
	top, common := r.currentPath(), r.onHost(repo.CommonOf(gitDir))
	realDir, hashSize := path.Join(top, gitDir), repo.HashSize(path.Join(top, repo.CommonOf(gitDir)))
	gitlinks, err := repo.Gitlinks(data, realDir, hashSize)
	protected := r.protectedGitlinks(gitDir, common)
	staged := sync.OnceValue(func() []string { // the user may have staged more since the start
		all, _ := repo.GitlinksOf(realDir, hashSize) // without a readable index, each gitlink is new
		return slices.Sorted(slices.Values(all))
	})
	return err == nil && !slices.ContainsFunc(gitlinks, func(name string) bool {
		if repo.IsSparseFolder(name) || protected[name] {
			return repo.IsSparseFolder(name)
		}
		_, isStaged := slices.BinarySearch(staged(), name)
		return !isStaged && !r.AllowGitlink(common, name)
	})
}

// protectedGitlinks returns the gitlinks whose folders were protected when the box started. A worktree
// that the box has made is the box's own anyway, and may have those of the repository's other worktrees.
func (r *policy) protectedGitlinks(gitDir, repository string) map[string]bool {
	known, isNew := map[string]bool{}, repo.IsRecord(gitDir) && !r.isInUse(gitDir)
	for other, gitlinks := range r.Plan().Gitlinks {
		if other == r.onHost(gitDir) || isNew && (other == repository || path.Dir(other) == repository+"/worktrees") {
			for _, gitlink := range gitlinks {
				known[gitlink] = true
			}
		}
	}
	return known
}
