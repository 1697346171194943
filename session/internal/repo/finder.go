package repo

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Protection lists all that the host's git would obey, and that the box could otherwise write.
type Protection struct {
	// Guarded are the git directories that the box can write only through nsbox: the project's,
	// those of the repositories in it that an index lists, and those that were passed with --rw.
	Guarded  []string
	Unfilled []Unfilled
	ReadOnly []string // files that lead git to a git directory, or to more settings
	Pinned   []string // links on the way to all these, and files that a folder must not replace

	Trees    map[string]string   // the working tree of each git directory that was found through one
	Gitlinks map[string][]string // the gitlinks in the index of each of those git directories
	Pointers map[string]string   // for the .git of each submodule and worktree, the git directory that git would give it

	missing []string // the read-only files that do not exist yet
}

// Unfilled is the empty folder of a submodule that is not initialised. The host's next
// git status would enter a repository that the box made there.
type Unfilled struct {
	Path   string
	GitDir string // the git directory whose index has the gitlink
}

// MadeInBox is a file in the record of a worktree that a box has made. Such a worktree has been
// the box's own from the first, so it is not protected, and a later box may remove it.
const MadeInBox = "made-in-nsbox"

// MakeUnfilled makes what is missing, since a mount needs something to cover. That is the folder of
// each unfilled submodule, as git's own checkout would make it, and each file that a config includes.
func (p *Protection) MakeUnfilled() error {
	for _, sub := range p.Unfilled {
		fd, err := safefs.MkdirAll(sub.Path, safefs.AsFolder)
		if err != nil {
			return hint.Errorf("make the folder of the submodule %q: %w", sub.Path, err).Hint("make it yourself: git submodule update")
		}
		unix.Close(fd)
	}
	for _, path := range p.missing {
		folder, err := safefs.MkdirAll(filepath.Dir(path), safefs.AsFolder)
		if err == nil {
			err = createWhole(folder, filepath.Base(path), nil, safefs.Attributes{})
			unix.Close(folder)
		}
		if err != nil && !errors.Is(err, unix.EEXIST) {
			return hint.Errorf("make the file that git's config includes, %q: %w", path, err).Hint("make it yourself, or remove the include")
		}
	}
	return nil
}

// Covers reports whether a path is in a guarded git directory, where a box writes nothing that
// runs, or is a .git file that leads to a git directory there.
func (p *Protection) Covers(path string) bool {
	if filepath.Base(path) == ".git" {
		if named := parseGitFile(readText(path)); named != "" {
			path, _ = filepath.EvalSymlinks(from(filepath.Dir(path), named))
		}
	}
	return hostpath.WithinAny(p.Guarded, path)
}

// findProtection fills in the plan's [Protection]. It starts at the project, and at the repositories whose tops are given.
func (p *Plan) findProtection(tops []string) error {
	p.Protection = Protection{Trees: map[string]string{}, Gitlinks: map[string][]string{}, Pointers: map[string]string{}}
	f := finder{p, map[visit]bool{}}
	if p.common != "" {
		f.repository(p.gitDir, p.project)
	}
	if p.above != "" {
		f.checkout(p.above)
	}
	for _, top := range tops {
		f.checkout(top)
		if top != p.project && isRepository(top) {
			f.repository(top, "")
		}
	}
	// A git directory in another, such as a submodule's, is guarded with that one.
	all := slices.Clone(p.Guarded)
	p.Guarded = slices.DeleteFunc(p.Guarded, func(path string) bool {
		return p.mode == ReadOnly && hostpath.Within(p.common, path) || slices.ContainsFunc(all, func(outer string) bool {
			return hostpath.Within(outer+"/modules", path) || hostpath.Within(outer+"/worktrees", path)
		})
	})
	p.Pinned = slices.DeleteFunc(p.Pinned, func(path string) bool { return hostpath.WithinAny(all, path) })
	if len(p.Guarded)+len(p.ReadOnly)+len(p.Pinned)+len(p.Unfilled) > maxProtected {
		return hint.Errorf("the box could write over %d repositories and submodules", maxProtected).Hint("choose a smaller project, or do without the protection: --git rw")
	}
	return nil
}

// A finder follows all that the host's git would follow, and adds what it meets to a plan.
type finder struct {
	*Plan
	seen map[visit]bool
}

// A visit is one step of a finder, with the paths that decide its result.
type visit struct{ step, path, from string }

// isFirst ends the circles that a box can build of includes, remotes and gitlinks.
func (f finder) isFirst(v visit) bool {
	seen := f.seen[v]
	f.seen[v] = true
	return !seen && len(f.seen) <= 4*maxProtected
}

func (f finder) isWritable(path string) bool { return hostpath.WithinAny(f.writable, path) }

// protect adds a path to a list, if the box could write it.
func (f finder) protect(list *[]string, path string) {
	if f.isWritable(path) && !slices.Contains(*list, path) {
		*list = append(*list, path)
	}
}

// resolve returns the real path that a path leads to from a real folder. If nothing is there yet, it returns where
// that would be, and ENOENT. It protects all on the way by which the box could lead git elsewhere: a link, a file
// in the place of a folder, or a folder that an earlier box has closed in order to hide what is in it.
func (f finder) resolve(real, path string) (string, error) {
	if filepath.IsAbs(path) {
		real = "/"
	}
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

// checkout follows the .git of a working tree.
func (f finder) checkout(tree string) {
	dotGit, named := filepath.Join(tree, ".git"), ".git"
	e := readEntry(dotGit)
	if e.kind == absent || !f.isFirst(visit{"checkout", tree, ""}) {
		return
	}
	if e.kind == file || e.kind == opaque {
		f.protect(&f.ReadOnly, dotGit)
		named = parseGitFile(e.data)
	}
	if real, err := f.resolve(tree, named); err == nil && (real == dotGit && e.kind == folder || isRepository(real)) {
		f.repository(real, tree)
	}
}

// repository guards a git directory, and follows its settings, worktrees and submodules. Tree is its working tree, or "".
func (f finder) repository(gitDir, tree string) {
	common := gitDir
	if IsRecord(gitDir) {
		if named := readPointer(gitDir, "commondir"); isRepository(named) {
			common = named
		}
	}
	var settings []gitconfig.Setting
	if f.isFirst(visit{"repository", common, ""}) {
		if f.isWritable(common) && common != f.project {
			f.Guarded = append(f.Guarded, common)
		}
		settings = f.config(common, "config", cmp.Or(tree, common), 0)
		defer f.worktrees(common)
	}
	// A box can make a second tree that names this git directory. Each tree is followed, and the first stays the user's.
	if tree == "" || !f.isFirst(visit{"tree", gitDir, tree}) {
		return
	}
	f.Trees[gitDir] = cmp.Or(f.Trees[gitDir], tree)
	f.config(gitDir, "config.worktree", tree, 0)
	if settings == nil {
		settings = readSettings(common + "/config")
	}
	f.submodules(gitDir, tree, hashSizeIn(settings))
}

// submodules follows each gitlink in an index, as git status does.
func (f finder) submodules(gitDir, tree string, hashSize int) {
	links, err := GitlinksOf(gitDir, hashSize)
	if err != nil && f.isWritable(tree) {
		f.Notes = append(f.Notes, hint.Errorf("the index in %q cannot be read, so its submodules are not protected: %w", gitDir, err))
	}
	f.Gitlinks[gitDir] = append(links, sparseSubmodules(tree, links)...)
	for _, name := range f.Gitlinks[gitDir] {
		inner := filepath.Join(tree, name)
		if IsSparseFolder(name) || !slices.ContainsFunc(f.writable, func(w string) bool { return hostpath.Overlap(w, inner) }) {
			continue
		}
		f.Pointers[inner+"/.git"] = filepath.Join(gitDir, "modules", name)
		switch real, err := f.resolve(tree, name+"/.git"); {
		case err == nil:
			f.checkout(inner)
		case real == inner+"/.git" && f.isWritable(inner) && !slices.Contains(f.writable, inner) && f.isFirst(visit{"checkout", inner, ""}):
			f.Unfilled = append(f.Unfilled, Unfilled{inner, gitDir})
		}
	}
}

// sparseSubmodules returns the submodules that .gitmodules places in the folders which a sparse index does not spell out.
func sparseSubmodules(tree string, links []string) (paths []string) {
	if !slices.ContainsFunc(links, IsSparseFolder) {
		return nil
	}
	for _, s := range readSettings(tree + "/.gitmodules") {
		holdsIt := func(name string) bool { return IsSparseFolder(name) && strings.HasPrefix(s.Value, name) }
		if strings.HasSuffix(s.Key, ".path") && filepath.Clean(s.Value) == s.Value && !leavesWorkTree([]byte(s.Value)) && slices.ContainsFunc(links, holdsIt) {
			paths = append(paths, s.Value)
		}
	}
	return paths
}

// worktrees follows the user's linked worktrees, where the box can write them.
func (f finder) worktrees(common string) {
	for _, w := range worktreesOf(common) {
		if tree := filepath.Dir(w.dotGit); f.isWritable(w.dotGit) && readEntry(w.record+"/"+MadeInBox).kind == absent {
			f.Pointers[tree+"/.git"] = w.record
			f.checkout(tree)
		}
	}
}

// config protects a config file, those that it includes, and its remotes on this machine, whose hooks a push runs.
// The file's path is relative to base, and a remote's is relative to top. It returns the file's own settings.
func (f finder) config(base, path, top string, depth int) []gitconfig.Setting {
	real, err := f.resolve(base, path)
	// Git looks for an included file beside the name that it opened, even if that is a link.
	folder, _ := f.resolve(base, path[:strings.LastIndexByte(path, '/')+1])
	if real == "" || !f.isFirst(visit{"config", real, folder}) {
		return nil
	}
	if f.isWritable(real) && !hostpath.WithinAny(f.Guarded, real) && (err == nil || depth > 0) {
		f.protect(&f.ReadOnly, real)
		if err != nil {
			f.missing = append(f.missing, real)
			f.Notes = append(f.Notes, hint.Errorf("git's config includes %q, so nsbox makes it empty before the box can write it", real))
		}
	}
	settings := readSettings(real)
	for _, s := range settings {
		section, _, name, _ := s.Parts()
		if rest, ok := strings.CutPrefix(s.Value, "~/"); ok {
			s.Value = filepath.Join(f.home, rest)
		}
		local, isFileURL := strings.CutPrefix(s.Value, "file://")
		switch {
		case s.IsInclude() && depth < gitconfig.MaxIncludeDepth:
			f.config(folder, s.Value, top, depth+1)
		case section == "remote" && (name == "url" || name == "pushurl") && (isFileURL || !strings.Contains(local, ":")):
			f.remote(top, local)
			f.remote(top, local+".git")
		}
	}
	return settings
}

// remote follows a remote on this machine, which may be bare.
func (f finder) remote(top, path string) {
	if real, err := f.resolve(top, path); err == nil && f.isWritable(real) {
		if f.checkout(real); isRepository(real) {
			f.repository(real, "")
		}
	}
}
