package view

import (
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
)

var (
	// mixedFolders are real folders in which each name has a rule of its own.
	mixedFolders = []string{"info", "lfs", "modules", "worktrees"}
	// essentials make a folder a git directory. Without one, the host's git would look further,
	// and could find a repository that the box has made.
	essentials = []string{"HEAD", "objects", "refs", "config", "config.worktree", "commondir", "gitdir"}
	// lastingFolders stay folders, so the kernel may remember their names.
	lastingFolders = []string{"objects", "objects/info", "objects/pack", "refs", "refs/heads", "refs/remotes", "refs/tags", "logs", "logs/refs", "logs/refs/heads", "reftable"}
)

// A place is a path in the view, with its rules.
type place struct {
	path   string
	gitDir string // the innermost git directory: the top, a worktree's record or a submodule's
	name   string // the rest of the path
	record string // the outermost record of a worktree on the path, if any

	file, folder repo.Rule // for a file at the path, and for a folder
	use          repo.Use  // it is set only for a checked file and for its lock
	isLock       bool      // the path is NAME.lock for a checked file
}

func (p place) isConfig() bool { return p.use.Class == repo.Config }

// locate returns the rules for a path.
func (r *policy) locate(p string) place {
	if r.isWorkTree() {
		return inWorkTree(p)
	}
	at := place{path: p, name: p}
	inModule := false
	for {
		first, rest, _ := strings.Cut(at.name, "/")
		var length int // of the inner git directory's name, in rest
		switch {
		case first == "worktrees" && rest != "" && !repo.IsRecord(at.gitDir):
			length = strings.IndexByte(rest+"/", '/')
		case first == "modules" && rest != "":
			length, inModule = r.moduleName(path.Join(at.gitDir, first), rest), true
		default:
			at.applyRules(inModule)
			return at
		}
		at.gitDir, at.name = path.Join(at.gitDir, first, rest[:length]), strings.TrimPrefix(rest[length:], "/")
		if first == "worktrees" && at.record == "" {
			at.record = at.gitDir
		}
	}
}

// moduleName returns how much of rest is a submodule's name, which may have slashes.
func (r *policy) moduleName(modules, rest string) (length int) {
	for end := len(rest); end > 0; end = strings.LastIndexByte(rest[:end], '/') {
		dir := path.Join(modules, rest[:end])
		if r.real.has(dir+"/config", unix.S_IFREG) && r.real.has(dir+"/objects", unix.S_IFDIR) {
			return end
		}
	}
	// Git is still making it, so the name ends before the first name that is git's own.
	for part := range strings.SplitSeq(rest, "/") {
		if length > 0 && isGitName(part) {
			break
		}
		length += len(part) + 1
	}
	return length - 1
}

// isGitName reports whether git itself keeps something under this name in a git directory.
func isGitName(name string) bool {
	p := place{name: name}
	p.applyRules(false)
	return p.file != repo.Private || p.folder != repo.Private || isOneOf(name, "hooks", "branches", "remotes", "commondir")
}

// applyRules sets the rules for a name in a git directory. A lock has the rules of the file that it locks.
func (p *place) applyRules(inModule bool) {
	name, isLock := strings.CutSuffix(p.name, ".lock")
	use := repo.UseOf(name)
	if isOneOf(name, "config", "config.worktree") { // where the file system ignores case, the real text would show otherwise
		use = repo.UseOf("config")
	}
	inside := strings.Split(p.name[len(use.Folder):], "/")[1:] // the parts of the name within a listed folder
	isAlternates := func(part string) bool { return isOneOf(part, "alternates", "http-alternates") }
	switch {
	case p.name == "":
		p.file, p.folder = repo.Private, repo.Shared
	case slices.Contains(mixedFolders, p.name), p.name == use.Folder && use.Rule != repo.Private:
		p.folder = repo.Shared
	case use.Rule == repo.Private, name == use.Folder, use.Class == repo.Pointer && !repo.IsRecord(p.gitDir):
		p.file, p.folder = repo.Private, repo.Private
	case use.Folder == "":
		p.file = use.Rule
	case use.Rule == repo.Refused, inModule && slices.ContainsFunc(inside, repo.MakesGitDir):
		// A submodule's name could lead git to this folder, so it must never become a git directory.
	case hostpath.Within("objects", name) && slices.ContainsFunc(inside, isAlternates):
		p.file = repo.Private
	default:
		p.file, p.folder = use.Rule, repo.Shared
	}
	if p.file == repo.Checked {
		p.use, p.isLock = use, isLock
	}
}

// inWorkTree returns the rules for a path in the folder of a submodule.
func inWorkTree(p string) place {
	at := place{path: p, name: p}
	if p == ".git" {
		at.file = repo.Checked
	} else if !isOneOf(".git", strings.Split(p, "/")...) {
		at.file, at.folder = repo.Shared, repo.Shared
	}
	return at
}

// isOneOf ignores case, as some file systems do.
func isOneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

// ruleFor returns the rule for a file of this mode.
func (p place) ruleFor(mode uint32) repo.Rule {
	if mode&unix.S_IFMT == unix.S_IFDIR {
		return p.folder
	}
	return p.file
}

func (p place) maxSize() int {
	if p.use.Class == repo.Index || strings.TrimSuffix(p.name, ".lock") == "packed-refs" {
		return maxData
	}
	return maxText
}

// isLasting reports whether the kernel may remember that a folder has this name.
func (p place) isLasting() bool {
	return slices.Contains(lastingFolders, p.name) || len(p.name) == len("objects/ab") && strings.HasPrefix(p.name, "objects/")
}

// isFinishedObject reports whether the name follows from the content, which therefore never changes.
func (p place) isFinishedObject() bool {
	folder, file := path.Split(p.name)
	return folder == "objects/pack/" && strings.HasPrefix(file, "pack-") && isOneOf(path.Ext(file), ".pack", ".idx") ||
		len(folder) == len("objects/ab/") && strings.HasPrefix(folder, "objects/") && len(file) >= 38
}
