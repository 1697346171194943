package private

import (
	"cmp"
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
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// prepare makes the copy, unless the one in the slot is still right.
func (r *Repository) prepare(ctx context.Context) error {
	real, err := list(r.GitDir, r.copied())
	if err != nil {
		return err
	}
	r.dirs = real.dirs()
	signature, err := r.hostSignature(real)
	if err = cmp.Or(err, safefs.RemoveAll(r.path(submodulesName))); err != nil {
		return err
	}
	if host, _ := r.made(); host != "" && host == signature {
		if _, unchanged, _ := r.listCopy(); unchanged && r.makeFolders() == nil {
			return r.saveSession()
		}
	}
	for _, name := range []string{madeName, baseName, oldName} {
		if err := safefs.RemoveAll(r.path(name)); err != nil {
			return err
		}
	}
	// To remove the earlier copy takes almost as long as to make the new one, so the start does not wait for that.
	if err := unix.Renameat(r.fd, gitName, r.fd, oldName); err != nil && !safefs.Missing(err) {
		return safefs.PathError("rename", r.path(gitName), err)
	}
	defer r.removing.Go(func() { _ = safefs.RemoveAll(r.path(oldName)) }) // the next start tries again
	for _, dir := range r.dirs {
		if err := r.fill(ctx, dir, real[dir]); err != nil {
			return err
		}
	}
	return errors.Join(r.makeFolders(), r.agree(signature), r.saveSession())
}

// hostSignature changes whenever something does that the copy is made from. It is empty if it cannot be relied on.
func (r *Repository) hostSignature(real image) (string, error) {
	sources := maps.Clone(real)
	for dir := range real {
		own, err := listOwn(r.own(dir))
		if sources["own "+dir] = own; err != nil {
			return "", err
		}
	}
	// A file can change again within one tick of the file system's clock, and keep its stamp.
	recent := time.Now().Add(-20 * time.Millisecond).UnixNano()
	for _, all := range sources {
		for _, f := range all {
			if age := f.modified.Nano() - recent; age > 0 && age < int64(time.Second) {
				return "", nil
			}
		}
	}
	return string(pack(append(repo.Alternates(r.GitDir), r.Project, r.Target, sources.signature())...)), nil
}

// own returns the project's own part of one of the git directories in the copy.
func (r *Repository) own(dir string) repo.Own {
	return repo.Own{GitDir: filepath.Join(r.GitDir, dir), Dir: filepath.Join(r.ownDir, dir)}
}

// listOwn returns the private files of a git directory, with its private settings.
func listOwn(own repo.Own) (files, error) {
	im, err := list(own.Dir, func(dir, _ string) bool { return dir == "." })
	return im["."], err
}

// makeFolders makes the folders that git needs even when they are empty, and the mount points.
func (r *Repository) makeFolders() error {
	for _, dir := range slices.DeleteFunc(slices.Clone(r.dirs), repo.IsRecord) {
		for _, name := range []string{"refs", "objects/pack", repo.HostFolder + "/objects", repo.HostFolder + "/lfs/objects"} {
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
	if err := r.copyNames(ctx, dir, real, func(c repo.Class) bool { return c != repo.Config }); err != nil {
		return err
	}
	private, err := listOwn(r.own(dir))
	for name := range private {
		if repo.ClassOf(name) == repo.Unknown {
			err = errors.Join(err, copyFile(r.own(dir).Dir, to, name))
		}
	}
	for _, name := range []string{"config", "config.worktree"} {
		if text, unreadable := r.own(dir).At(name).Config(); unreadable == nil {
			err = errors.Join(err, writeIn(to, name, string(text)))
		} else if errors.Is(unreadable, unix.ELOOP) { // the user has made it a link
			err = errors.Join(err, copyFile(filepath.Join(r.GitDir, dir), to, name))
		} else if !safefs.Missing(unreadable) {
			err = errors.Join(err, safefs.PathError("read", filepath.Join(r.GitDir, dir, name), unreadable))
		}
	}
	if repo.IsRecord(dir) {
		return errors.Join(err, writeIn(to, "commondir", "../..\n"))
	}
	// Git borrows the objects in these folders, and Git LFS looks for its own in the folder lfs beside each.
	borrowed := append([]string{filepath.Join(r.Target, dir, repo.HostFolder, "objects")}, repo.Alternates(filepath.Join(r.GitDir, dir))...)
	return errors.Join(err, writeIn(to, "objects/info/alternates", strings.Join(borrowed, "\n")+"\n"))
}

// copyNames copies those names at the top of a git directory that are of a wanted class. Real is the listing of that directory.
func (r *Repository) copyNames(ctx context.Context, dir string, real files, wanted func(repo.Class) bool) error {
	tops, copied := map[string]bool{"refs": true, "logs": true}, r.copied() // a listing may have no file in those two
	for name := range real {
		tops[topOf(name)] = true
	}
	c := copier.New(ctx, new(atomic.Int64), new(atomic.Int64))
	defer c.Close()
	from, to := filepath.Join(r.GitDir, dir), r.path(gitName, dir)
	err := c.Tree(from, to, ".git", func(name string) bool {
		return tops[name] && wanted(repo.ClassOf(name)) && copied(dir, name) && name != "packed-refs" && (name != "hooks" || real[name].special)
	})
	if err == nil && wanted(repo.Ref) { // this comes last, since git moves loose refs into it
		err = c.Tree(from, to, ".git", func(name string) bool { return name == "packed-refs" })
	}
	if info, missing := os.Lstat(from + "/hooks"); err == nil && wanted(repo.Unknown) && missing == nil && info.IsDir() {
		// The samples would be half of the files of a small repository.
		err = c.Tree(from+"/hooks", to+"/hooks", "hooks", func(name string) bool { return !repo.IsSampleHook("hooks/" + name) })
	}
	if dir != "." && safefs.Missing(err) {
		return nil // the user has just removed that worktree
	}
	return err
}

// Widen lets the box change more working trees, after a grant. The box gets the index of each, which the copy lacks until then.
func (r *Repository) Widen(ctx context.Context, writable []string, trees map[string]string) error {
	return r.locked(ctx, func() error {
		before := r.Session
		r.Writable, r.Trees = writable, trees
		real, err := list(r.GitDir, r.copied())
		base, unreadable := r.base()
		if err != nil || unreadable != nil {
			return errors.Join(err, unreadable)
		}
		ofCheckout := func(c repo.Class) bool { return c == repo.Index || c == repo.Operation }
		for _, dir := range real.dirs() {
			if before.owns(dir) && base[dir] != nil || !r.owns(dir) || !repo.IsRecord(dir) && base[dir] == nil {
				continue
			}
			if repo.IsRecord(dir) {
				err = r.fill(ctx, dir, real[dir])
			} else {
				err = r.copyNames(ctx, dir, real[dir], ofCheckout)
			}
			added, _, unreadable := read(r.path(gitName), func(inner, path string) bool {
				return inner == dir && mayHoldWork(dir, path) && (repo.IsRecord(dir) || ofCheckout(repo.ClassOf(path)))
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
		for _, name := range []string{"objects", "lfs/objects"} {
			source := filepath.Join(r.GitDir, dir, name)
			if info, err := os.Lstat(source); err == nil && info.IsDir() {
				list = append(list, mounts.Mount{Source: source, Target: filepath.Join(target, dir, repo.HostFolder, name), NoFollow: true})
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
