package view

import (
	"path"
	"slices"
	"strings"
	"unicode"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/repo"
)

// rule says what becomes of a file or a folder that the box writes.
type rule uint8

const (
	refused rule = iota
	private
	shared
	checked
)

// content says which check a checked file has to pass.
type content uint8

const (
	configText content = iota + 1
	headText
	refText
	packedRefs
	tableList
	indexData
	commonDirPointer
	worktreePointer
	modulePointer
	bisectStart
	operationText // see [repo.Disarmer]
)

// checkedFiles are the files in which a box could name a program, a repository or a file outside.
// The config files, the refs in refs/ and names such as ORIG_HEAD are checked too.
var checkedFiles = map[string]content{
	"HEAD": headText, "packed-refs": packedRefs, "reftable/tables.list": tableList, "index": indexData,
	"AUTO_MERGE": refText, "MERGE_AUTOSTASH": refText, "BISECT_EXPECTED_REV": refText, "NOTES_MERGE_REF": refText, "NOTES_MERGE_PARTIAL": refText,
	"BISECT_START": bisectStart,
}

// recordFiles are checked in the record of a linked worktree, and private elsewhere.
var recordFiles = map[string]content{"commondir": commonDirPointer, "gitdir": worktreePointer}

var (
	// sharedFiles hold text that git only shows, or object names.
	sharedFiles = strings.Fields(`COMMIT_EDITMSG MERGE_MSG SQUASH_MSG TAG_EDITMSG NOTES_EDITMSG MERGE_MODE FETCH_HEAD
		BISECT_LOG BISECT_NAMES BISECT_TERMS BISECT_RUN BISECT_ANCESTORS_OK BISECT_FIRST_PARENT
		shallow gc.pid gc.log packed-refs.new locked info/exclude info/sparse-checkout info/refs`)
	// sharedTrees are shared with all that is in them, the checked files aside.
	sharedTrees = strings.Fields(`objects refs logs reftable rebase-merge rebase-apply sequencer NOTES_MERGE_WORKTREE
		lfs/objects lfs/tmp lfs/incomplete lfs/cache lfs/logs lfs/bad`)
	// sharedFolders hold names that have rules of their own.
	sharedFolders = strings.Fields("info lfs modules worktrees")
	// essentials make a folder a git directory. Without one, the host's git would look further,
	// and could find a repository that the box has made.
	essentials = strings.Fields("HEAD objects refs config config.worktree commondir gitdir")
	// lastingFolders stay folders, so the kernel may remember their names.
	lastingFolders = strings.Fields(`objects objects/info objects/pack refs refs/heads refs/remotes refs/tags
		logs logs/refs logs/refs/heads reftable`)
)

// A place is a path in the view, with its rules.
type place struct {
	path   string
	gitDir string // the innermost git directory: the top, a worktree's record or a submodule's
	name   string // the rest of the path
	record string // the outermost record of a worktree on the path, if any

	file, folder rule
	content      content // of a checked file
	isLock       bool    // it is NAME.lock for a checked file
}

// locate returns the rules for a path.
func (v *View) locate(p string) place {
	if v.Modules != "" {
		return inWorkTree(p)
	}
	at := place{path: p, name: p}
	inModule := false
	for {
		first, rest, _ := strings.Cut(at.name, "/")
		var length int // of the inner git directory's name, in rest
		switch {
		case first == "worktrees" && rest != "" && !isRecord(at.gitDir):
			length = strings.IndexByte(rest+"/", '/')
		case first == "modules" && rest != "":
			length, inModule = v.moduleName(path.Join(at.gitDir, first), rest), true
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

func isRecord(gitDir string) bool { return path.Base(path.Dir(gitDir)) == "worktrees" }

// moduleName returns how much of rest is a submodule's name, which may have slashes.
func (v *View) moduleName(modules, rest string) (length int) {
	for end := len(rest); end > 0; end = strings.LastIndexByte(rest[:end], '/') {
		dir := path.Join(modules, rest[:end])
		if v.real.has(dir+"/config", unix.S_IFREG) && v.real.has(dir+"/objects", unix.S_IFDIR) {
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
	return p.file != private || p.folder != private || isOneOf(name, "hooks", "branches", "remotes", "commondir")
}

// applyRules sets the rules for a name in a git directory.
func (p *place) applyRules(inModule bool) {
	name, isLock := strings.CutSuffix(p.name, ".lock")
	tree := slices.IndexFunc(sharedTrees, func(tree string) bool { return within(tree, p.name) })
	if p.content = checkedFiles[name]; isRecord(p.gitDir) && p.content == 0 {
		p.content = recordFiles[name]
	}
	if repo.Disarmer(name) != nil {
		p.content = operationText
	}
	if isOneOf(name, "config", "config.worktree") { // in any case, or the real text would show
		p.content = configText
	}
	switch {
	case p.name == "":
		p.file, p.folder = private, shared
	case p.content != 0:
		p.file = checked
	case tree >= 0:
		p.applyTreeRules(sharedTrees[tree], inModule)
	case slices.Contains(sharedFiles, name):
		p.file = shared
	case slices.Contains(sharedFolders, p.name):
		p.folder = shared
	case strings.HasSuffix(name, "_HEAD") && strings.Trim(name, "ABCDEFGHIJKLMNOPQRSTUVWXYZ_") == "":
		p.file, p.content = checked, refText
	default:
		p.file, p.folder = private, private
	}
	p.isLock = isLock && p.file == checked
}

func (p *place) applyTreeRules(tree string, inModule bool) {
	parts := strings.Split(p.name[len(tree):], "/")[1:]
	has := func(names ...string) bool {
		return slices.ContainsFunc(parts, func(part string) bool { return isOneOf(part, names...) })
	}
	switch {
	case len(parts) == 0:
		p.folder = shared
	case inModule && has("objects", "commondir", "config", "config.worktree", "hooks"):
		// A submodule's name could lead git to this folder, so it must never become a git directory.
	case tree == "objects" && has("alternates", "http-alternates"):
		p.file = private
	case tree == "refs":
		p.file, p.folder, p.content = checked, shared, refText
	case isOneOf(tree, "reftable", "rebase-merge", "rebase-apply", "sequencer") && mayFoldToChecked(p.name):
	default:
		p.file, p.folder = shared, shared
	}
}

// mayFoldToChecked reports whether a file system that ignores case could have a checked file, or its lock, at name.
func mayFoldToChecked(name string) bool {
	name = strings.TrimSuffix(strings.ToLower(name), ".lock")
	return checkedFiles[name] != 0 || repo.Disarmer(name) != nil || strings.ContainsFunc(name, func(c rune) bool { return c > unicode.MaxASCII })
}

// inWorkTree returns the rules for the folder of a submodule.
func inWorkTree(p string) place {
	at := place{path: p, name: p}
	if p == ".git" {
		at.file, at.content = checked, modulePointer
	} else if !slices.ContainsFunc(strings.Split(p, "/"), func(part string) bool { return isOneOf(part, ".git") }) {
		at.file, at.folder = shared, shared
	}
	return at
}

// isOneOf ignores case, as some file systems do.
func isOneOf(name string, names ...string) bool {
	return slices.ContainsFunc(names, func(other string) bool { return strings.EqualFold(name, other) })
}

func within(dir, p string) bool {
	return strings.HasPrefix(p, dir) && (len(p) == len(dir) || p[len(dir)] == '/')
}

// ruleFor returns the rule for a file of this mode.
func (p place) ruleFor(mode uint32) rule {
	if mode&unix.S_IFMT == unix.S_IFDIR {
		return p.folder
	}
	return p.file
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
