package held

import (
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// The project's own git directory is guarded, so a scan skips it. In any other, such as one that
// a box has made, the config, the hooks and the pointers to further git directories are held.

// anyGitDir stands for all git directories among those that a scan skips.
const anyGitDir = "**/.git"

// maxHooks bounds the files that are named in one new folder of hooks.
const maxHooks = 2000

// gitNames are the names by which a scan knows a git directory, and those in it that git obeys.
var gitNames = []string{".git", "HEAD", "objects", "commondir", "config", "config.worktree", "hooks"}

// looksLikeGitDir judges a folder by its [entry.data]. Git also obeys a bare repository, whatever it is called.
func looksLikeGitDir(names string) bool {
	has := func(name string) bool {
		return strings.HasPrefix(names, name+"/") || strings.Contains(names, "/"+name+"/")
	}
	return has("HEAD") && (has("objects") || has("commondir"))
}

// classInGitDir judges a name at the top of a git directory. A scan skips the objects and refs only in a
// folder named .git, since a box can make any other folder look like a repository in order to hide files there.
func classInGitDir(dir, name string) (class project.Class, marks mark, matters bool) {
	switch name {
	case "config", "config.worktree", "commondir":
		return project.Held, inGitDir, true
	case "hooks":
		return project.Held, 0, true
	}
	return project.Harmless, 0, !project.InGit(dir) || !slices.Contains([]string{"objects", "refs", "logs", "lfs"}, name)
}

// hasGitDir reports whether a scan has found a git directory at a path, and so has judged its config and hooks.
func (all entries) hasGitDir(dir string) bool {
	return all[dir+"/config"].exists() || all[dir+"/commondir"].exists()
}

// harmlessToGit reports whether a change to a config, a commondir or a .git file makes git run nothing new.
// Of a new config that is not harmless it notes the harmless part, without which git would not know the repository's format.
func harmlessToGit(c *comparison, path string, mayPointTo func(gitDir string) bool) bool {
	before, known := c.copyOf(c.record.entries[path])
	after, ok := c.content(path)
	if !ok || !known && c.record.entries[path].exists() {
		return false
	}
	switch filepath.Base(path) {
	case "commondir":
		return string(after) == "../..\n" && c.now.hasGitDir(filepath.Join(path, "../../.."))
	case ".git":
		if _, named, _ := strings.Cut(string(after), " "); strings.Contains(strings.TrimLeft(named, "./"), "/..") {
			return false // after a link, ".." leads elsewhere
		}
		target := project.From(filepath.Join(c.Path, filepath.Dir(path)), strings.TrimPrefix(string(after), "gitdir:"))
		inside, _ := c.files.Relative(target)
		isPart := func(gitDir string) bool { return isPartOf(gitDir, target) }
		return mayPointTo(inside) || c.record.skipsOwnGit() && slices.ContainsFunc(c.gitDirs(), isPart)
	}
	rest, harmless := repo.HarmlessPart(string(before), string(after))
	if !known && rest != "" {
		c.harmlessPart[path] = rest
	}
	return harmless
}

// isPartOf reports whether a path is where a git directory keeps that of a worktree or a submodule.
// Elsewhere in it, as in a worktree's logs, a box could make what looks like a git directory.
func isPartOf(gitDir, path string) bool {
	worktree, isWorktree := strings.CutPrefix(path, gitDir+"/worktrees/")
	_, rest, _ := strings.Cut(worktree, "/")
	return isWorktree && (rest == "" || strings.HasPrefix(rest, "modules/")) || strings.HasPrefix(path, gitDir+"/modules/")
}

// newlyNamedByGit returns the files that were written during a session, and that git runs because of a setting
// that is as new. The box's own settings count, since the user may be about to accept them.
// These files cannot be held, since the record has no earlier version of them.
func newlyNamedByGit(c *comparison, s *Session) (paths []string) {
	var boxConfig []byte
	if own := repo.OwnOf(c.State, c.Path, c.commonGitDir()); own.HasSettings() {
		boxConfig, _ = own.Config() // after an error, the host's settings are all
	}
	for _, named := range c.files.Inside(c.files.NamedByGit(s.options.Getenv, string(boxConfig))) {
		if named == "." || slices.Contains(c.record.paths, named) || project.InGit(named) {
			continue
		}
		inside := []string{""}
		if fd, err := safefs.Open(c.root, named, safefs.ForListing); err == nil {
			folder := os.NewFile(uintptr(fd), named)
			inside, _ = folder.Readdirnames(maxHooks) // hooks lie at the top of their folder
			folder.Close()
		}
		for _, name := range inside {
			var st unix.Stat_t
			path := filepath.Join(named, name)
			if c.now[path].class == project.Harmless && unix.Fstatat(c.root, path, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Ctim.Nano() >= s.began {
				paths = append(paths, path)
			}
		}
	}
	return sortedSet(paths)
}

// inodeOf returns the inode of a folder, or "" if there is no such folder.
func inodeOf(dir int, name string) string {
	var st unix.Stat_t
	if unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return ""
	}
	return strconv.FormatUint(st.Ino, 10)
}

func (r *record) skipsOwnGit() bool { return slices.Contains(r.skipped, ".git") }

// noticeReplacedGit makes scans enter a .git that has taken the place of the project's own, since nothing guarded it.
// Some file systems give all files new inodes at each mount. That is no replacement, and shows in the project's own inode.
func (r *record) noticeReplacedGit(root int) {
	if len(r.inodes) == 2 && inodeOf(root, ".git") != r.inodes[0] && inodeOf(root, ".") == r.inodes[1] {
		r.skipped = slices.DeleteFunc(r.skipped, func(dir string) bool { return dir == ".git" })
	}
}

// isRenamedGit reports whether a folder is the one that the project had as .git, before another took its place.
func (r *record) isRenamedGit(path string, e entry) bool {
	return path != "." && len(r.inodes) > 0 && !r.skipsOwnGit() && strconv.FormatUint(e.inode, 10) == r.inodes[0]
}
