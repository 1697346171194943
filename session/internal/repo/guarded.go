package repo

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// maxProtected bounds the paths of a plan. Each takes a mount and a descriptor.
const maxProtected = 2000

// Unfilled is the empty folder of a submodule that is not initialised. The host's next
// git status would enter a repository that the box made there.
type Unfilled struct {
	Path   string
	GitDir string // the git directory whose index has the gitlink
}

// MakeUnfilled makes each of those folders that is missing, as git's own checkout would.
// Nothing can be mounted where there is no folder.
func (p *Plan) MakeUnfilled() error {
	for _, sub := range p.Unfilled {
		fd, err := safefs.MkdirAll(sub.Path, safefs.AsFolder)
		if err != nil {
			return hint.Errorf("%w", pathError("make the folder of the submodule", sub.Path, err)).Hint("make it yourself: git submodule update")
		}
		unix.Close(fd)
	}
	return nil
}

// CanServe reports whether this user can open the device that a view needs.
func CanServe() bool {
	fd, err := unix.Open("/dev/fuse", unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil
}

// finder fills a plan with all that the host's git would obey, and that the box could write.
type finder struct {
	*Plan
	seen map[string]bool
}

func (p *Plan) findGuarded() error {
	f := finder{p, map[string]bool{}}
	if p.scope.common != "" {
		f.gitDir(p.scope.gitDir, p.scope.project)
	}
	if p.scope.above != "" {
		f.checkout(p.scope.above)
	}
	for _, top := range p.scope.writable {
		f.checkout(top)
		if top != p.scope.project && isRepository(top) {
			f.gitDir(top, "")
		}
	}
	// A git directory in another, such as a submodule's, is reached through that one.
	all := slices.Clone(p.Guarded)
	inAnother := func(path string) bool {
		return slices.ContainsFunc(all, func(outer string) bool {
			return hostpath.Within(outer+"/modules", path) || hostpath.Within(outer+"/worktrees", path)
		})
	}
	p.Guarded = slices.DeleteFunc(p.Guarded, inAnother)
	if p.mode == ReadOnly {
		p.Guarded = slices.DeleteFunc(p.Guarded, func(path string) bool { return hostpath.Within(p.scope.common, path) })
	}
	if len(p.Guarded)+len(p.ReadOnly)+len(p.Unfilled) > maxProtected {
		return hint.Errorf("the box could write over %d repositories and submodules", maxProtected).Hint("choose a smaller project, or do without the protection: --git rw")
	}
	p.Viewed = len(p.Guarded) > 0 && CanServe()
	return nil
}

func (f finder) firstVisit(path string) bool {
	seen := f.seen[path]
	f.seen[path] = true
	return !seen && len(f.seen) <= 4*maxProtected
}

func (f finder) writes(path string) bool { return hostpath.WithinAny(f.scope.writable, path) }

// checkout follows the .git of a working tree.
func (f finder) checkout(tree string) {
	dotGit := filepath.Join(tree, ".git")
	e := readEntry(tree, ".git")
	if e.kind == absent || !f.firstVisit(dotGit+"/") {
		return
	}
	target := dotGit
	if e.kind == file || e.kind == opaque {
		if f.writes(dotGit) {
			f.ReadOnly = append(f.ReadOnly, dotGit)
		}
		named, _ := parseGitFile(e)
		target = from(tree, named)
	}
	if real, err := filepath.EvalSymlinks(target); err == nil && (real == dotGit && e.kind == folder || isRepository(real)) {
		f.gitDir(real, tree)
	}
}

// gitDir guards a git directory, and what it leads to. Tree is its working tree, if it has one.
func (f finder) gitDir(path, tree string) {
	common := path
	if named, ok := readPointer(path, "commondir"); ok && isWorktreeRecord(path) && isRepository(named) {
		common = named
	}
	if f.firstVisit(common) {
		if f.writes(common) && common != f.scope.project {
			f.Guarded = append(f.Guarded, common)
		}
		f.config(filepath.Join(common, "config"), cmp.Or(tree, common), 0)
		defer f.worktrees(common)
	}
	// A box can make a second tree that names this git directory, which must not stand in for the user's.
	if tree == "" || !f.firstVisit(path+"\x00"+tree) {
		return
	}
	f.Trees[path] = cmp.Or(f.Trees[path], tree)
	f.config(filepath.Join(path, "config.worktree"), tree, 0)
	links, err := GitlinksOf(path, HashSize(common))
	if err != nil && f.writes(tree) {
		f.Notes = append(f.Notes, hint.Errorf("the index in %q cannot be read, so its submodules are not protected: %w", path, err))
	}
	links = append(links, sparseSubmodules(tree, links)...)
	f.Gitlinks[path] = links
	for _, name := range links {
		inner := filepath.Join(tree, name)
		switch isSparse := strings.HasSuffix(name, "/"); {
		case isSparse || !slices.ContainsFunc(f.scope.writable, func(w string) bool { return hostpath.Overlap(w, inner) }):
		case readEntry(inner, ".git").kind != absent:
			f.checkout(inner)
		case f.writes(inner) && !slices.Contains(f.scope.writable, inner) && canBeFolder(inner) && f.firstVisit(inner+"/.git/"):
			f.Unfilled = append(f.Unfilled, Unfilled{inner, path})
		}
	}
}

// canBeFolder reports whether a folder is at path, or can be made there.
func canBeFolder(path string) bool {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.AsFolder)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil || errors.Is(err, unix.ENOENT)
}

// sparseSubmodules returns the submodules in the folders that a sparse index does not spell out.
func sparseSubmodules(tree string, links []string) (paths []string) {
	folders := slices.DeleteFunc(slices.Clone(links), func(name string) bool { return !strings.HasSuffix(name, "/") })
	if len(folders) == 0 {
		return nil
	}
	for _, s := range readSettings(tree, ".gitmodules") {
		inFolder := func(folder string) bool { return strings.HasPrefix(s.Value, folder) }
		if strings.HasSuffix(s.Key, ".path") && filepath.Clean(s.Value) == s.Value && !leavesWorkTree([]byte(s.Value)) && slices.ContainsFunc(folders, inFolder) {
			paths = append(paths, s.Value)
		}
	}
	return paths
}

// MadeInBox is a file in the record of a worktree that a box has made. Such a worktree has been
// the box's own from the first, and a later box may remove it.
const MadeInBox = "made-in-nsbox"

// worktrees protects the user's other worktrees of a repository, where the box can write them.
func (f finder) worktrees(common string) {
	records, _ := os.ReadDir(filepath.Join(common, "worktrees")) // most repositories have none
	for _, entry := range records {
		record := filepath.Join(common, "worktrees", entry.Name())
		if back, ok := readPointer(record, "gitdir"); ok && f.writes(back) && readEntry(record, MadeInBox).kind == absent {
			f.checkout(filepath.Dir(back))
		}
	}
}

// GitlinksOf is [Gitlinks] for the index of a git directory. Without an index there are none.
func GitlinksOf(gitDir string, hashSize int) ([]string, error) {
	read := func(name string) ([]byte, error) {
		file, err := safefs.ReadFile(safefs.Cwd, filepath.Join(gitDir, name), maxIndex)
		return file.Data, err
	}
	data, err := read("index")
	if safefs.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return Gitlinks(data, hashSize, read)
}

// config protects the files that a config includes, and its remotes on this machine, whose hooks a push runs.
func (f finder) config(path, top string, depth int) {
	for _, s := range readSettings(filepath.Split(path)) {
		section, _, name, _ := s.Parts()
		value := s.Value
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			value = filepath.Join(f.scope.home, rest)
		}
		switch {
		case s.IsInclude() && depth < gitconfig.MaxIncludeDepth:
			f.include(from(filepath.Dir(path), value), top, depth)
		case section == "remote" && (name == "url" || name == "pushurl") && (!strings.Contains(value, ":") || strings.HasPrefix(value, "file://")):
			local := from(top, strings.TrimPrefix(value, "file://"))
			for _, candidate := range [...]string{local, local + ".git"} {
				if real, err := filepath.EvalSymlinks(candidate); err == nil && f.writes(real) {
					if f.checkout(real); isRepository(real) {
						f.gitDir(real, "")
					}
				}
			}
		}
	}
}

func (f finder) include(named, top string, depth int) {
	path, err := filepath.EvalSymlinks(named)
	if err != nil {
		path = filepath.Clean(named)
	}
	if !f.firstVisit(path) {
		return
	}
	switch {
	case !f.writes(path) || hostpath.WithinAny(f.Guarded, path):
	case err != nil:
		f.Notes = append(f.Notes, hint.Errorf("git's config includes %q, which the box could make, and your git would then obey", path).
			Hint("make it yourself, and boxes cannot change it: touch %s", hostpath.Quote(path)))
	default:
		f.ReadOnly = append(f.ReadOnly, path)
	}
	f.config(path, top, depth+1)
}

// maxAlternates bounds the folders that a repository borrows objects from.
const maxAlternates = 16

// Alternates returns the folders of objects that a repository borrows, as a clone with --shared or
// --reference does. A box may have written the list, so nothing in it earns a mount unasked.
func Alternates(gitDir string) []string {
	all := []string{filepath.Join(gitDir, "objects")}
	for i := 0; i < len(all); i++ {
		for line := range strings.Lines(readEntry(all[i]+"/info", "alternates").data) {
			named, ok := parsePointer(line)
			path := filepath.Clean(from(all[i], named))
			if ok && named[0] != '#' && filepath.Base(path) == "objects" && len(all) <= maxAlternates && !slices.Contains(all, path) {
				all = append(all, path)
			}
		}
	}
	return all[1:]
}

// Folders returns what a git of nsbox's needs to see in order to write a repository.
func Folders(gitDir string) (folders []hostgit.Folder) {
	for _, path := range Alternates(gitDir) {
		if isRepository(filepath.Dir(path)) {
			folders = append(folders, hostgit.Folder{Path: path})
		}
	}
	return append(folders, hostgit.Folder{Path: gitDir, Writable: true, GitDir: true})
}
