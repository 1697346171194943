package repo

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// follow finds the git directory that the project's .git file names. A box can
// write that file, so it never earns a mount by itself: the git directory must
// vouch for the project from a place that no box of this project can write.
func (p *Plan) follow(dotGit entry) error {
	project := p.scope.project
	refuse := func(cause, fix string) error {
		return hint.Errorf("%q %s", filepath.Join(project, ".git"), cause).Hint("%s", fix)
	}
	named, ok := parseGitFile(dotGit)
	if !ok {
		return refuse(`is neither a folder nor a file that reads "gitdir: PATH"`, "inspect it, then repair or remove it")
	}
	gitDir, err := filepath.EvalSymlinks(from(project, named))
	if errors.Is(err, fs.ErrNotExist) {
		p.Notes = append(p.Notes, hint.Errorf("the project's .git file names %q, which does not exist", named))
		return nil
	}
	if err != nil {
		return refuse(fmt.Sprintf("names %q, which cannot be reached", named), "inspect it, then repair or remove it")
	}

	common, pointsBack := gitDir, false
	if isWorktreeRecord(gitDir) {
		common = filepath.Dir(filepath.Dir(gitDir))
		back, _ := readPointer(gitDir, "gitdir")
		stated, _ := readPointer(gitDir, "commondir")
		pointsBack = back == filepath.Join(project, ".git") && stated == common
	}
	if !pointsBack && strings.Contains(gitDir, "/modules/") && statedWorktree(gitDir) == project {
		common, pointsBack = gitDir, true
	}
	switch {
	case common == project || !isRepository(common):
		return refuse(fmt.Sprintf("names %q, which is not a git directory", gitDir), "a box may have forged it: inspect it, then repair or remove it")
	case hostpath.WithinAny(p.scope.writable, common) && (pointsBack || common == gitDir):
		// The box has this folder already, so the pointer gains it nothing.
	case !pointsBack || hostpath.WithinAny(p.scope.writable, gitDir):
		return refuse(fmt.Sprintf("names %q, which does not have this project as a worktree or submodule", gitDir),
			"a box may have forged it; if you moved the project, run `git worktree repair`; if you made it with --separate-git-dir, pass that folder with --rw")
	}
	p.scope.gitDir, p.scope.common = gitDir, common
	return nil
}

// parseGitFile returns the path in a .git file.
func parseGitFile(e entry) (string, bool) {
	text, ok := strings.CutPrefix(e.data, "gitdir: ")
	if e.kind != file || !ok {
		return "", false
	}
	return parsePointer(text)
}

// parsePointer returns the path in a file such as commondir. Like git it drops
// line ends and keeps spaces.
func parsePointer(text string) (string, bool) {
	path := strings.TrimRight(text, "\r\n")
	if path == "" || len(path) > maxPath || strings.ContainsAny(path, "\x00\r\n") {
		return "", false
	}
	return path, true
}

// readPointer returns the absolute path that a file in gitDir names. Links are
// not resolved: git writes real paths, and a box could make a link lead anywhere.
func readPointer(gitDir, name string) (string, bool) {
	e := readEntry(gitDir, name)
	path, ok := parsePointer(e.data)
	if e.kind != file || !ok {
		return "", false
	}
	return filepath.Clean(from(gitDir, path)), true
}

// statedWorktree returns the folder that a git directory's core.worktree names.
func statedWorktree(gitDir string) string {
	for _, name := range []string{"config.worktree", "config"} {
		if path := gitconfig.Last(readSettings(gitDir, name), "core.worktree"); path != "" {
			return filepath.Clean(from(gitDir, path))
		}
	}
	return ""
}

func readSettings(gitDir, name string) []gitconfig.Setting {
	e := readEntry(gitDir, name)
	if e.kind != file {
		return nil
	}
	settings, _ := gitconfig.Parse(e.data)
	return settings
}

func isRepository(path string) bool {
	d, err := openDir(path)
	if err != nil {
		return false
	}
	defer d.close()
	return d.mayBeGitDir()
}

// mayBeGitDir is true of every folder that git takes for a git directory.
func (d dir) mayBeGitDir() bool {
	return d.has("HEAD") && (d.has("objects") && d.has("refs") || d.has("commondir"))
}

// isWorktreeRecord reports whether a git directory lies where a linked worktree's does.
func isWorktreeRecord(path string) bool { return filepath.Base(filepath.Dir(path)) == "worktrees" }

// ValidHead is true only of a HEAD that git accepts. With any other, git passes over
// the git directory, and takes the next one that it finds.
func ValidHead(text string) bool {
	return strings.HasPrefix(text, "ref: refs/") || len(text) >= 40 && strings.Trim(text[:40], "0123456789abcdef") == ""
}

// HashSize returns the bytes in an object name of the repository with this common git directory.
func HashSize(common string) int {
	settings := readSettings(common, "config")
	if gitconfig.Last(settings, "extensions.objectformat") == "sha256" && gitconfig.Last(settings, "core.repositoryformatversion") != "" {
		return 32
	}
	return 20
}
