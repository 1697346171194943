package repo

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Limits on what is read from a repository.
const (
	maxFile       = 4 << 20   // a config file, a hook or a pointer
	maxIndex      = 256 << 20 // an index
	maxGitlinks   = 100_000   // nested repositories in one index
	maxPath       = 3072      // leaves room below PATH_MAX for the names in a git directory
	maxAlternates = 16        // folders that a repository borrows objects from
	maxProtected  = 2000      // paths in a plan, each of which takes a mount and a descriptor
)

type kind uint8

const (
	absent kind = iota // also what lies behind a link or a closed folder
	file
	link
	folder
	opaque // a FIFO, a socket, or a file that is unreadable or too large
)

// An entry is what is at a path.
type entry struct {
	kind       kind
	executable bool
	data       string // a file's content, or a link's target
}

// readEntry never follows a link, blocks, or reads more than maxFile bytes.
func readEntry(path string) entry {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.AsIs)
	if safefs.Missing(err) || errors.Is(err, unix.ELOOP) || errors.Is(err, unix.EACCES) || errors.Is(err, unix.ENAMETOOLONG) {
		return entry{}
	} else if err != nil {
		return entry{kind: opaque}
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // without a status, the entry is opaque
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return entry{kind: folder}
	case unix.S_IFLNK:
		if target, err := safefs.Readlink(fd, ""); err == nil {
			return entry{kind: link, data: target}
		}
	case unix.S_IFREG:
		if f, err := safefs.ReadFile(safefs.Cwd, path, maxFile); err == nil {
			return entry{file, f.Stat.Mode&unix.S_IXUSR != 0, string(f.Data)}
		}
	}
	return entry{kind: opaque}
}

// inParent calls work with the open folder that holds a path. It follows no link on the way there.
func inParent(path string, work func(dir int) error) error {
	dir, err := safefs.Open(safefs.Cwd, filepath.Dir(path), safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	return work(dir)
}

// readText returns the content of a regular file that no link leads to, or "".
func readText(path string) string {
	f, _ := safefs.ReadFile(safefs.Cwd, path, maxFile)
	return string(f.Data)
}

// readSettings returns nothing for a config that git would refuse.
func readSettings(path string) []gitconfig.Setting {
	settings, _ := gitconfig.Parse(readText(path))
	return settings
}

// parsePointer returns the path in a file such as commondir, or "". Like git, it drops line ends and keeps spaces.
func parsePointer(text string) string {
	path := strings.TrimRight(text, "\r\n")
	if len(path) > maxPath || strings.ContainsAny(path, "\x00\r\n") {
		return ""
	}
	return path
}

// parseGitFile returns the path in a .git file, or "".
func parseGitFile(text string) string {
	if pointer, ok := strings.CutPrefix(text, "gitdir: "); ok {
		return parsePointer(pointer)
	}
	return ""
}

// readPointer returns the absolute path that a file in gitDir names, or "". It resolves
// no link, since git writes real paths and a box could make a link lead anywhere.
func readPointer(gitDir, name string) string {
	if path := parsePointer(readText(gitDir + "/" + name)); path != "" {
		return filepath.Clean(from(gitDir, path))
	}
	return ""
}

// from makes a path absolute without cleaning it, since "link/.." is not ".".
func from(base, path string) string {
	if filepath.IsAbs(path) {
		return path
	}
	return base + "/" + path
}

// isPlainPath reports whether a path means the same to every process and to filepath.Clean.
// Such a path has ".." only at its start, and does not lead through /proc/self.
func isPlainPath(path string) bool {
	leading := true
	for part := range strings.SplitSeq(path, "/") {
		switch {
		case part == "" || part == "." || part == ".." && leading:
		case part == ".." || leading && (part == "proc" || part == "dev"):
			return false
		default:
			leading = false
		}
	}
	return len(path) <= maxPath && !hasControl(path)
}

func hasControl(text string) bool {
	return strings.ContainsFunc(text, func(r rune) bool { return r < ' ' || r == 0x7f })
}

// isRepository is true of every folder that git would take for a git directory.
func isRepository(path string) bool {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.ForListing)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	has := func(name string) bool {
		return !safefs.Missing(unix.Fstatat(fd, name, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW))
	}
	return has("HEAD") && (has("objects") && has("refs") || has("commondir"))
}

// IsRecord reports whether a git directory lies where the record of a linked worktree does. It goes by the path alone,
// since a box may have written the folders. An absolute path that ends in worktrees/.git is a project of that name,
// unless it lies in a git directory, where a box can give a record any name.
func IsRecord(gitDir string) bool {
	isProject := filepath.IsAbs(gitDir) && filepath.Base(gitDir) == ".git" && !strings.Contains(gitDir, ".git/")
	return filepath.Base(filepath.Dir(gitDir)) == "worktrees" && !isProject
}

// CommonOf returns the git directory that holds a record. Any other git directory is its own.
func CommonOf(gitDir string) string {
	if IsRecord(gitDir) {
		return filepath.Dir(filepath.Dir(gitDir))
	}
	return gitDir
}

// A worktree is the record of a linked worktree, with the .git file that the record names.
type worktree struct{ record, dotGit string }

func worktreesOf(common string) (all []worktree) {
	names, _ := os.ReadDir(common + "/worktrees") // most repositories have none
	for _, name := range names {
		record := filepath.Join(common, "worktrees", name.Name())
		if dotGit := readPointer(record, "gitdir"); dotGit != "" {
			all = append(all, worktree{record, dotGit})
		}
	}
	return all
}

// statedWorktree returns the folder that a git directory's core.worktree names, or "".
func statedWorktree(gitDir string) string {
	settings := append(readSettings(gitDir+"/config"), readSettings(gitDir+"/config.worktree")...)
	if path := gitconfig.Last(settings, "core.worktree"); path != "" {
		return filepath.Clean(from(gitDir, path))
	}
	return ""
}

// HashSize returns the bytes in an object name of the repository with this common git directory.
func HashSize(common string) int { return hashSizeIn(readSettings(common + "/config")) }

func hashSizeIn(settings []gitconfig.Setting) int {
	if gitconfig.Last(settings, "extensions.objectformat") == "sha256" && gitconfig.Last(settings, "core.repositoryformatversion") != "" {
		return 32
	}
	return 20
}

// Alternates returns the folders that a repository borrows objects from, as a clone with --shared or
// --reference does. A box may have written the list, so do not show them to a box without asking the user.
func Alternates(gitDir string) []string {
	all := []string{filepath.Join(gitDir, "objects")}
	for i := 0; i < len(all); i++ {
		for line := range strings.Lines(readText(all[i] + "/info/alternates")) {
			named := parsePointer(line)
			path := filepath.Clean(from(all[i], named))
			if !strings.HasPrefix(named, "#") && filepath.Base(path) == "objects" && len(all) <= maxAlternates && !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
	}
	return all[1:]
}

// Folders returns what git needs to see in its box in order to write a repository. The git directory comes last.
func Folders(gitDir string) (folders []hostgit.Folder) {
	for _, path := range Alternates(gitDir) {
		if isRepository(filepath.Dir(path)) {
			folders = append(folders, hostgit.Folder{Path: path})
		}
	}
	return append(folders, hostgit.Folder{Path: gitDir, Writable: true, GitDir: true})
}
