package private

import (
	"context"
	"errors"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/copier"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// onHost returns the host's path for one that the box has.
func (s Session) onHost(path string) string {
	if hostpath.Within(s.Project, path) {
		return s.Files + path[len(s.Project):]
	}
	return path
}

// treeOf returns the host's folder that the file gitdir of a worktree's record names, or "".
func (s Session) treeOf(record, gitdir string) string {
	path := strings.TrimSuffix(gitdir, "\n")
	if path != filepath.Clean(path) || filepath.Base(path) != ".git" {
		return "" // after a link, ".." leads elsewhere
	} else if !filepath.IsAbs(path) {
		path = filepath.Join(s.Target, record, path)
	}
	return s.onHost(filepath.Dir(path))
}

// tree returns the working tree of one of the host's git directories, or "".
func (s Session) tree(dir string) string {
	if tree := s.Trees[filepath.Join(s.GitDir, dir)]; tree != "" || !isRecord(dir) {
		return tree
	}
	gitdir, _ := safefs.ReadFile(safefs.Cwd, filepath.Join(s.GitDir, dir, "gitdir"), unix.PathMax) // then it is nobody's
	return s.treeOf(dir, string(gitdir.Data))
}

// owns reports whether the HEAD and the index of one of the host's git directories are the box's to change.
func (s Session) owns(dir string) bool {
	switch tree := s.tree(dir); {
	case tree != "" || isRecord(dir):
		return hostpath.WithinAny(s.Writable, tree)
	case dir == ".": // a bare repository, unless the box reaches it through a worktree
		return slices.Contains(s.Writable, s.GitDir) && !slices.ContainsFunc(slices.Collect(maps.Keys(s.Trees)), func(gitDir string) bool { return hostpath.Within(s.GitDir, gitDir) })
	}
	// A submodule that is not checked out goes with the checkout that has it.
	outer, _, _ := strings.Cut("./"+dir, "/modules/")
	return s.owns(filepath.Clean(outer))
}

// copied returns a test for the names that a copy takes from the host's git directory.
func (s Session) copied() func(dir, top string) bool {
	owned := map[string]bool{}
	return func(dir, top string) bool {
		if _, known := owned[dir]; !known {
			owned[dir] = s.owns(dir)
		}
		c := classOf(top)
		switch {
		case c == object || top == "annex":
			return false
		case !owned[dir] && (c == index || c == operation || isRecord(dir) && c != ref && c != tie):
			return false
		}
		return c != passing || top == "logs"
	}
}

// inCopy is the test for the names that count in a copy.
func inCopy(_, top string) bool { return top != hostFolder }

func (r *Repository) own(dir string) repo.Own {
	return repo.OwnOf(r.State, r.Project, filepath.Join(r.GitDir, dir))
}

// listOwn returns the private files of a git directory, with its private settings.
func (r *Repository) listOwn(dir string) (files, error) {
	im, err := list(r.own(dir).Dir, func(inner, _ string) bool { return inner == "." })
	return im["."], err
}

// hostSide returns what a copy is made from, and a signature of all of that.
func (r *Repository) hostSide() (real image, signature string, err error) {
	if real, err = list(r.GitDir, r.copied()); err != nil {
		return nil, "", err
	}
	sources := image{}
	for dir := range real {
		sources[dir] = real[dir]
		if sources["own "+dir], err = r.listOwn(dir); err != nil {
			return nil, "", err
		}
	}
	// A file can change again within one tick of the file system's clock, and keep its stamp.
	recent := time.Now().Add(-20 * time.Millisecond).UnixNano()
	for _, all := range sources {
		for _, f := range all {
			if age := f.modified.Nano() - recent; age > 0 && age < int64(time.Second) {
				return real, "", nil
			}
		}
	}
	return real, string(pack(append(repo.Alternates(r.GitDir), r.Project, r.Target, sources.signature())...)), nil
}

func (r *Repository) prepare(ctx context.Context) error {
	real, signature, err := r.hostSide()
	if err != nil {
		return err
	}
	r.dirs = real.dirs()
	if host, box := r.made(); host != "" && host == signature {
		if now, err := list(r.path(gitName), inCopy); err == nil && now.signature() == box && r.makeFolders() == nil {
			return errors.Join(home.Remove(r.path(submodulesName)), r.saveSession())
		}
	}
	for _, name := range []string{madeName, baseName, gitName, submodulesName} {
		if err := home.Remove(r.path(name)); err != nil && !errors.Is(err, unix.ENOTDIR) {
			return err
		}
		_ = os.Remove(r.path(name))
	}
	for _, dir := range r.dirs {
		if err := r.fill(ctx, dir, real[dir]); err != nil {
			return err
		}
	}
	return errors.Join(r.makeFolders(), r.agree(signature), r.saveSession())
}

// agree notes that the copy holds nothing that has yet to arrive.
func (r *Repository) agree(host string) error {
	base, err := list(r.path(gitName), inCopy)
	if err == nil {
		err = base.load(r.path(gitName))
	}
	if err == nil {
		err = r.saveBase(base)
	}
	if err == nil {
		err = r.save(madeName, host, base.signature())
	}
	return err
}

// makeFolders makes those that git needs even when they are empty, and the mount points.
func (r *Repository) makeFolders() error {
	for _, dir := range r.dirs {
		for _, name := range []string{"refs", "objects/pack", hostFolder + "/objects", hostFolder + "/lfs/objects"} {
			if isRecord(dir) {
				break
			}
			fd, err := safefs.MkdirAll(r.path(gitName, dir, name), safefs.AsFolder)
			if err != nil {
				return err
			}
			unix.Close(fd)
		}
	}
	return nil
}

// fill copies one git directory, and puts the box's own part over it.
func (r *Repository) fill(ctx context.Context, dir string, real files) error {
	to := r.path(gitName, dir)
	if err := r.copyNames(ctx, dir, real, func(c class) bool { return c != config }); err != nil {
		return err
	}
	private, err := r.listOwn(dir)
	for name := range private {
		if classOf(name) == own {
			err = errors.Join(err, copyFile(r.own(dir).Dir, to, name))
		}
	}
	for _, name := range classes[config] {
		if text, unreadable := r.own(dir).At(name).Config(); unreadable == nil {
			err = errors.Join(err, writeIn(to, name, string(text)))
		} else if errors.Is(unreadable, unix.ELOOP) { // the user has made it a link
			err = errors.Join(err, copyFile(filepath.Join(r.GitDir, dir), to, name))
		} else if !safefs.Missing(unreadable) {
			err = errors.Join(err, safefs.PathError("read", filepath.Join(r.GitDir, dir, name), unreadable))
		}
	}
	if isRecord(dir) {
		return errors.Join(err, writeIn(to, "commondir", "../..\n"))
	}
	// Git LFS also looks beside each of these.
	borrowed := append([]string{filepath.Join(r.Target, dir, hostFolder, "objects")}, repo.Alternates(filepath.Join(r.GitDir, dir))...)
	return errors.Join(err, writeIn(to, "objects/info/alternates", strings.Join(borrowed, "\n")+"\n"))
}

// copyNames copies the names at the top of a git directory that are in real and of a wanted class.
func (r *Repository) copyNames(ctx context.Context, dir string, real files, wanted func(class) bool) error {
	tops := map[string]bool{}
	for name := range real {
		top, _, _ := strings.Cut(name, "/")
		tops[top] = wanted(classOf(top))
	}
	c := copier.New(ctx, new(atomic.Int64), new(atomic.Int64))
	defer c.Close()
	from, to := filepath.Join(r.GitDir, dir), r.path(gitName, dir)
	err := c.Tree(from, to, ".git", func(name string) bool { return name != "packed-refs" && (tops[name] || name == "refs" && wanted(ref)) })
	if err == nil && wanted(ref) { // last, since git moves loose refs into it
		err = c.Tree(from, to, ".git", func(name string) bool { return name == "packed-refs" })
	}
	if dir != "." && safefs.Missing(err) {
		return nil // the user has just removed that worktree
	}
	return err
}

// refresh replaces the refs, the index and what goes with them. Settings and hooks stay, since a mount may hide one.
func (r *Repository) refresh(ctx context.Context) error {
	now, err := list(r.path(gitName), inCopy)
	if _, agreed := r.made(); err != nil || now.signature() != agreed {
		return errors.Join(err, errors.New("it has work that has not arrived"))
	}
	real, _, err := r.hostSide()
	if err != nil {
		return err
	}
	root, err := os.OpenRoot(r.path(gitName))
	if err != nil {
		return err
	}
	defer root.Close()
	// If this is cut short, the refs that are missing must not pass for deleted ones.
	if err := errors.Join(os.Remove(r.path(baseName)), os.Remove(r.path(madeName))); err != nil {
		return err
	}
	replaced := func(c class) bool { return c >= ref && c != config || c == passing }
	for _, dir := range now.dirs() {
		if real[dir] == nil && isRecord(dir) {
			err = errors.Join(err, root.RemoveAll(dir))
		}
		if real[dir] == nil {
			continue
		}
		for name := range now[dir] {
			if top, _, _ := strings.Cut(name, "/"); replaced(classOf(top)) && top != "lfs" {
				err = errors.Join(err, root.RemoveAll(filepath.Join(dir, top)))
			}
		}
		err = errors.Join(err, r.copyNames(ctx, dir, real[dir], replaced))
	}
	if err != nil {
		return err
	}
	return r.agree("")
}

// Widen lets the box change more of the working trees. It gets the index of each, which a copy otherwise lacks.
func (r *Repository) Widen(ctx context.Context, writable []string, trees map[string]string) error {
	return r.locked(ctx, func() error {
		before := r.Session
		r.Writable, r.Trees = writable, trees
		real, _, err := r.hostSide()
		base, unreadable := r.base()
		if err != nil || unreadable != nil {
			return errors.Join(err, unreadable)
		}
		for _, dir := range real.dirs() {
			if before.owns(dir) && base[dir] != nil || !r.owns(dir) || !isRecord(dir) && base[dir] == nil {
				continue
			}
			if isRecord(dir) {
				err = r.fill(ctx, dir, real[dir])
			} else {
				err = r.copyNames(ctx, dir, real[dir], func(c class) bool { return c == index || c == operation })
			}
			added, _, unreadable := read(r.path(gitName), func(inner, top string) bool {
				return inner == dir && (isRecord(dir) || classOf(top) == index || classOf(top) == operation)
			})
			if err = errors.Join(err, unreadable); err != nil {
				return err
			}
			if base[dir] == nil {
				base[dir] = files{}
			}
			maps.Copy(base[dir], added[dir])
		}
		return errors.Join(r.saveBase(base), r.saveSession())
	})
}

// Mounts returns what shows the copy at a target, with the host's objects read-only in it.
func (r *Repository) Mounts(target string) []mounts.Mount {
	list := []mounts.Mount{{Source: r.path(gitName), Target: target, Writable: true, NoFollow: true}}
	for _, dir := range r.dirs {
		for _, name := range classes[object] {
			source := filepath.Join(r.GitDir, dir, name)
			if info, err := os.Lstat(source); err == nil && info.IsDir() {
				list = append(list, mounts.Mount{Source: source, Target: filepath.Join(target, dir, hostFolder, name), NoFollow: true})
			}
		}
	}
	return list
}

// writeIn replaces a file beneath a folder, and makes the folders on the way. It follows no link.
func writeIn(folder, name, text string) error {
	path := filepath.Join(folder, name)
	dir, err := safefs.MkdirAll(filepath.Dir(path), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		err = safefs.Replace(dir, filepath.Base(path), []byte(text), safefs.Attributes{Mode: 0o644})
	}
	return safefs.PathError("write", path, err)
}

// maxOwnFile bounds a hook, or a file of an unknown name, that lasts for the project.
const maxOwnFile = 64 << 20

// copyFile copies a file or a link of the box's own, in the place of whatever is in the way. Other kinds are left out.
func copyFile(from, to, name string) error {
	source, err := safefs.Open(safefs.Cwd, filepath.Dir(filepath.Join(from, name)), safefs.AsFolder)
	if err != nil {
		return safefs.PathError("open", name, err)
	}
	defer unix.Close(source)
	if err := os.MkdirAll(to, 0o700); err != nil {
		return err
	}
	root, err := os.OpenRoot(to)
	if err != nil {
		return err
	}
	defer root.Close()
	for path := name; path != "."; path = filepath.Dir(path) {
		if info, err := root.Lstat(path); err == nil && info.IsDir() == (path == name) {
			_ = root.RemoveAll(path) // the next step says what is still in the way
		}
	}
	dir, err := safefs.MkdirAll(filepath.Dir(filepath.Join(to, name)), safefs.AsFolder)
	if err != nil {
		return safefs.PathError("write", name, err)
	}
	defer unix.Close(dir)
	base := filepath.Base(name)
	if target, notLink := safefs.Readlink(source, base); notLink == nil {
		return safefs.PathError("write", name, safefs.ReplaceLink(dir, base, target))
	}
	f, err := safefs.ReadFile(source, base, maxOwnFile)
	if errors.Is(err, safefs.ErrNotRegular) || errors.Is(err, unix.ENXIO) {
		return nil
	} else if err == nil {
		err = safefs.Replace(dir, base, f.Data, safefs.Attributes{Mode: f.Stat.Mode&0o755 | 0o600})
	}
	return safefs.PathError("copy", name, err)
}
