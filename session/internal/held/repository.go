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

// anyGitDir stands for all git directories among those that a scan skips.
const anyGitDir = "**/.git"

// gitNames are the names by which a scan knows a git directory, and those in it that git obeys.
var gitNames = []string{".git", "HEAD", "objects", "commondir", "config", "config.worktree", "hooks"}

// looksLikeGitDir takes a folder's names. Git also obeys a bare repository, whatever it is called.
func looksLikeGitDir(names string) bool {
	has := func(name string) bool {
		return strings.HasPrefix(names, name+"/") || strings.Contains(names, "/"+name+"/")
	}
	return has("HEAD") && (has("objects") || has("commondir"))
}

// classInGitDir judges a name at the top of a git directory. Only in a .git can a folder be passed over,
// since a box can make any other look like a repository.
func classInGitDir(dir, name string) (class project.Class, marks mark, matters bool) {
	switch name {
	case "config", "config.worktree", "commondir":
		return project.Held, inGitDir, true
	case "hooks":
		return project.Held, 0, true
	}
	return project.Harmless, 0, !project.InGit(dir) || !slices.Contains([]string{"objects", "refs", "logs", "lfs"}, name)
}

// judgeGitFile reports whether a box may turn one of git's files from before into after. If not, it returns
// the part of a config that can stay, without which git would not know the repository's format.
func (r *Review) judgeGitFile(path, before, after string) (harmless bool, rest string) {
	// A pointer is harmless if it leads to a git directory that is looked after, here or as the project's own.
	isScanned := func(dir string) bool { return r.now[dir+"/config"].exists() || r.now[dir+"/commondir"].exists() }
	switch files := (&project.Project{Path: r.Path}); filepath.Base(path) {
	case "commondir":
		return after == "../..\n" && isScanned(filepath.Join(path, "../../..")), ""
	case ".git":
		target := project.From(filepath.Join(r.Path, filepath.Dir(path)), strings.TrimPrefix(after, "gitdir:"))
		inside, _ := files.Relative(target)
		isOwn := func(own string) bool { // in a worktree's logs, a box could make what looks like a git directory
			rest, ok := strings.CutPrefix(target, own+"/worktrees/")
			_, rest, _ = strings.Cut(rest, "/")
			return ok && (rest == "" || strings.HasPrefix(rest, "modules/")) || strings.HasPrefix(target, own+"/modules/")
		}
		if _, named, _ := strings.Cut(after, " "); strings.Contains(strings.TrimLeft(named, "./"), "/..") {
			return false, "" // after a link, ".." leads elsewhere
		}
		return !r.onlyGit && isScanned(inside) || slices.Contains(r.record.skipped, ".git") && slices.ContainsFunc(files.GitDirs(), isOwn), ""
	}
	rest, harmless = repo.HarmlessPart(before, after)
	return harmless, rest
}

// newlyNamedByGit returns the files that were written during the session, and that a setting from after its start makes git
// run. The box's own settings count, since the user may be about to accept them. There is no earlier version to put back.
func (r *Review) newlyNamedByGit() (paths []string) {
	if r.session.marker == nil {
		return nil
	}
	files := &project.Project{Path: r.Path}
	gitDirs := files.GitDirs()
	own, _ := repo.OwnOf(r.State, r.Path, gitDirs[len(gitDirs)-1]).Config() // without one, the host's settings are all
	for _, named := range files.Inside(files.NamedByGit(r.session.options.Getenv, string(own))) {
		if named == "." || slices.Contains(r.record.paths, named) || project.InGit(named) {
			continue
		}
		inside := []string{""}
		if fd, err := safefs.Open(r.root, named, safefs.ForListing); err == nil {
			folder := os.NewFile(uintptr(fd), named)
			inside, _ = folder.Readdirnames(maxWatched) // hooks lie at the top of their folder
			folder.Close()
		}
		for _, name := range inside {
			var st unix.Stat_t
			path := filepath.Join(named, name)
			if r.now[path].class == project.Harmless && unix.Fstatat(r.root, path, &st, unix.AT_SYMLINK_NOFOLLOW) == nil && st.Ctim.Nano() >= r.session.began {
				paths = append(paths, path)
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// inodeOf returns the inode of a folder in the project, or "" if there is no such folder.
func (o *opened) inodeOf(name string) string {
	var st unix.Stat_t
	if unix.Fstatat(o.root, name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return ""
	}
	return strconv.FormatUint(st.Ino, 10)
}

// followGit looks after a .git that has taken the place of the project's own. Nothing guarded that one.
// Some file systems number all files anew with each mount, which shows in the project's own number.
func (o *opened) followGit() {
	if was := o.record.git; len(was) == 2 && o.inodeOf(".git") != was[0] && o.inodeOf(".") == was[1] {
		o.record.skipped = slices.DeleteFunc(o.record.skipped, func(dir string) bool { return dir == ".git" })
	}
}

// isOwnGit reports whether a folder is the git directory that the project had as .git, whatever its name is now.
func (r *record) isOwnGit(path string, e entry) bool {
	return path != "." && len(r.git) > 0 && !slices.Contains(r.skipped, ".git") && strconv.FormatUint(e.inode, 10) == r.git[0]
}
