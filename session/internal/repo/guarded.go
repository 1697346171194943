package repo

import (
	"cmp"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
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

// MakeUnfilled makes each of those folders that is missing, as git's own checkout would, and each
// missing file that a config includes. Nothing can be mounted where nothing is.
func (p *Plan) MakeUnfilled() error {
	for _, sub := range p.Unfilled {
		fd, err := safefs.MkdirAll(sub.Path, safefs.AsFolder)
		if err != nil {
			return hint.Errorf("%w", pathError("make the folder of the submodule", sub.Path, err)).Hint("make it yourself: git submodule update")
		}
		unix.Close(fd)
	}
	for _, path := range p.missing {
		folder, err := safefs.MkdirAll(filepath.Dir(path), safefs.AsFolder)
		if err == nil {
			err = dir{fd: folder}.createWhole(filepath.Base(path), nil, 0, unix.Timespec{})
			unix.Close(folder)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return hint.Errorf("%w", pathError("make the file that git's config includes,", path, err)).Hint("make it yourself, or remove the include")
		}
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

// Again returns the plan for the repositories as they are now. It starts from the same tops,
// so a repository that the box has made in a folder of its own stays the box's.
func (p *Plan) Again() (*Plan, error) {
	now := *p
	now.Guarded, now.Unfilled, now.ReadOnly, now.missing, now.Pinned, now.Notes = nil, nil, nil, nil, nil, nil
	now.Trees, now.Gitlinks = map[string]string{}, map[string][]string{}
	trees := slices.Collect(maps.Values(p.Trees))
	return &now, now.findGuarded(slices.DeleteFunc(slices.Clone(p.scope.writable), func(top string) bool {
		return !slices.Contains(trees, top) && !slices.Contains(p.Guarded, top)
	}))
}

// Watched returns the folders in which git shows that a checkout has come.
func (p *Plan) Watched() (folders []string) {
	for _, gitDir := range slices.Concat(p.Guarded, slices.Collect(maps.Keys(p.Trees))) {
		folders = append(folders, gitDir, gitDir+"/worktrees")
		records, _ := filepath.Glob(hostpath.QuoteGlob(gitDir) + "/worktrees/*") // the pattern is sound
		folders = append(folders, records...)
	}
	for dotGit := range p.Pointers {
		folders = append(folders, filepath.Dir(dotGit))
	}
	return folders
}

func (p *Plan) findGuarded(tops []string) error {
	p.Pointers = map[string]string{}
	if project := p.scope.project; readEntry(project, ".git").kind == absent && isRepository(project) {
		return hint.Errorf("%q is a git directory, so the box could write its config and hooks", project).
			Hint("start in one of its worktrees, or do without the protection: --git rw")
	}
	f := finder{p, map[string]bool{}}
	if p.scope.common != "" {
		f.gitDir(p.scope.gitDir, p.scope.project)
	}
	if p.scope.above != "" {
		f.checkout(p.scope.above)
	}
	for _, top := range tops {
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
	p.Pinned = slices.DeleteFunc(p.Pinned, func(path string) bool { return hostpath.WithinAny(all, path) })
	if len(p.Guarded)+len(p.ReadOnly)+len(p.Pinned)+len(p.Unfilled) > maxProtected {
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

// follow returns the real path that an absolute one leads to. If nothing is there yet, it returns where that
// would be, and ENOENT. It keeps the box from leading git elsewhere by changing what is on the way:
// a link, a file in the place of a folder, or a folder that an earlier box has closed to hide what is in it.
func (f finder) follow(path string) (string, error) {
	real := "/"
	for links := 0; path != ""; {
		var name string
		name, path, _ = strings.Cut(path, "/")
		next := filepath.Join(real, name)
		switch target, err := os.Readlink(next); {
		case errors.Is(err, unix.EINVAL): // it is no link
			real = next
		case errors.Is(err, unix.ENOENT):
			return filepath.Join(next, path), unix.ENOENT
		case errors.Is(err, unix.EACCES):
			f.protect(&f.ReadOnly, real)
			return "", err
		case err != nil:
			f.protect(&f.Pinned, real)
			return "", err
		case links == safefs.MaxLinks:
			return "", unix.ELOOP
		default:
			f.protect(&f.Pinned, next)
			if links, path = links+1, target+"/"+path; filepath.IsAbs(target) {
				real = "/"
			}
		}
	}
	return real, nil
}

// protect adds a path to a list, if the box could write it.
func (f finder) protect(list *[]string, path string) {
	if f.writes(path) && !slices.Contains(*list, path) {
		*list = append(*list, path)
	}
}

// checkout follows the .git of a working tree.
func (f finder) checkout(tree string) {
	dotGit := filepath.Join(tree, ".git")
	e := readEntry(tree, ".git")
	if e.kind == absent || !f.firstVisit(dotGit+"/") {
		return
	}
	target := dotGit
	if e.kind == file || e.kind == opaque {
		f.protect(&f.ReadOnly, dotGit)
		named, _ := parseGitFile(e)
		target = from(tree, named)
	}
	if real, err := f.follow(target); err == nil && (real == dotGit && e.kind == folder || isRepository(real)) {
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
		if strings.HasSuffix(name, "/") || !slices.ContainsFunc(f.scope.writable, func(w string) bool { return hostpath.Overlap(w, inner) }) {
			continue
		}
		f.Pointers[inner+"/.git"] = filepath.Join(path, "modules", name)
		switch real, err := f.follow(inner + "/.git"); {
		case err == nil:
			f.checkout(inner)
		case real == inner+"/.git" && f.writes(inner) && !slices.Contains(f.scope.writable, inner) && f.firstVisit(inner+"/.git/"):
			f.Unfilled = append(f.Unfilled, Unfilled{inner, path})
		}
	}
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
			f.Pointers[filepath.Dir(back)+"/.git"] = record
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

// config protects a config file, those that it includes, and its remotes on this machine, whose hooks a push runs.
func (f finder) config(path, top string, depth int) {
	real, err := f.follow(path)
	// Git looks for an included file beside the name that it opened, even if that is a link.
	folder, _ := f.follow(path[:strings.LastIndexByte(path, '/')])
	if real == "" || !f.firstVisit(folder+"\x00"+real) {
		return
	}
	if f.writes(real) && !hostpath.WithinAny(f.Guarded, real) && (err == nil || depth > 0) {
		f.protect(&f.ReadOnly, real)
		if err != nil {
			f.missing = append(f.missing, real)
			f.Notes = append(f.Notes, hint.Errorf("git's config includes %q, so nsbox makes it empty before the box can write it", real))
		}
	}
	for _, s := range readSettings(filepath.Split(real)) {
		section, _, name, _ := s.Parts()
		value := s.Value
		if rest, ok := strings.CutPrefix(value, "~/"); ok {
			value = filepath.Join(f.scope.home, rest)
		}
		switch {
		case s.IsInclude() && depth < gitconfig.MaxIncludeDepth:
			f.config(from(folder, value), top, depth+1)
		case section == "remote" && (name == "url" || name == "pushurl") && (!strings.Contains(value, ":") || strings.HasPrefix(value, "file://")):
			local := from(top, strings.TrimPrefix(value, "file://"))
			for _, candidate := range [...]string{local, local + ".git"} {
				if real, err := f.follow(candidate); err == nil && f.writes(real) {
					if f.checkout(real); isRepository(real) {
						f.gitDir(real, "")
					}
				}
			}
		}
	}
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
