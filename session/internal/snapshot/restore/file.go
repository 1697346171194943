package restore

import (
	"cmp"
	"context"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// unlink removes a name if it still is what was stored.
func unlink(dir int, name string, n *tree.Node) error {
	if n.IsDir() {
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if m := tree.MetaOf(&st); m.Kind() != n.Kind() || m.Inode != n.Inode || m.Size != n.Size || m.Mtime != n.Mtime {
		return project.ErrChanged
	}
	return unix.Unlinkat(dir, name, 0)
}

// moveAside renames what is in the way and could not be stored.
func (r *restorer) moveAside(dir int, name, path string) error {
	for i := r.ID; ; i++ {
		aside := name[:min(len(name), 200)] + ".nsbox-" + strconv.Itoa(i)
		if err := unix.Fstatat(dir, aside, new(unix.Stat_t), unix.AT_SYMLINK_NOFOLLOW); err == nil {
			continue
		}
		err := unix.Renameat(dir, name, dir, aside)
		if err == nil {
			r.MovedAside = append(r.MovedAside, tree.Join(filepath.Dir(path), aside))
		}
		return err
	}
}

// link restores a file as a hard link to a path that already has its old state. If it returns false, the caller writes
// a copy.
func (r *restorer) link(dir int, name string, n *tree.Node) bool {
	other, found := r.intact[inodeOf(n)]
	if !found || n.Links < 2 {
		return false
	}
	fd, err := safefs.Open(r.at.root, other, safefs.AsIs)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	return unix.Linkat(safefs.Cwd, safefs.ProcPath(fd), dir, name, unix.AT_SYMLINK_FOLLOW) == nil
}

func (r *restorer) writeFile(ctx context.Context, dir int, name string, ch compare.Change) error {
	fd, err := safefs.Open(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return err
	}
	dst := os.NewFile(uintptr(fd), strconv.Quote(name))
	err = r.store.CopyTo(context.WithoutCancel(ctx), dst, ch.Before) // Ctrl-C leaves no half file
	if err == nil {
		err = setAttributes(fd, ch.Before)
	}
	// A file that was edited gets the present time, or make would trust what it built from the edit.
	if err == nil && ch.After == nil {
		err = setTime(fd, ch.Before)
	}
	err = cmp.Or(err, dst.Close())
	if err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}

func setTime(fd int, n *tree.Node) error {
	return unix.UtimesNano(safefs.ProcPath(fd), []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(n.Mtime)})
}

func setAttributesAt(dir int, name string, n *tree.Node) error {
	fd, err := safefs.Open(dir, name, safefs.AsIs)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	// A file's other names, which may be outside the project, would get the attributes too.
	if st, err := project.StatAs(fd, n.Kind()); err != nil || n.Is(tree.File) && st.Nlink > 1 {
		return cmp.Or(err, project.ErrChanged)
	}
	return setAttributes(fd, n)
}

func setAttributes(fd int, n *tree.Node) error {
	st, err := project.StatAs(fd, n.Kind())
	if err != nil {
		return err
	}
	perm := n.Perm()
	if st.Uid != n.UID || st.Gid != n.GID {
		if err := unix.Fchownat(fd, "", int(n.UID), int(n.GID), unix.AT_EMPTY_PATH); err != nil {
			perm &^= unix.S_ISUID | unix.S_ISGID // they would lend the wrong owner's rights
		}
	}
	if n.Is(tree.Link) { // a link has no permissions of its own
		return nil
	}
	if n.Links != 0 && !n.Is(tree.FIFO) {
		err = setXattrs(fd, n.Xattrs)
	}
	return cmp.Or(safefs.Chmod(fd, perm), err) // it comes last, since an ACL sets the mode too
}

// setXattrs gives a file or folder these extended attributes, and no others. A new one may have inherited an ACL.
func setXattrs(handle int, want tree.Xattrs) error {
	safefs.Grant(handle, 0o600) // the caller sets the mode afterwards
	fd, err := safefs.OpenTrusted(safefs.ProcPath(handle), safefs.ForReading)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	have, err := tree.ReadXattrs(fd)
	if err != nil || have == want {
		return err
	}
	for name := range have.All() {
		err = cmp.Or(err, unix.Fremovexattr(fd, name))
	}
	for name, value := range want.All() {
		safefs.Grant(fd, 0o600) // an ACL that was just set may have taken away the permission
		err = cmp.Or(err, unix.Fsetxattr(fd, name, value, 0))
	}
	return err
}

// A cursor holds the folders from the project's root down to one, open and writable.
// A folder gets its permissions back when the cursor leaves it.
type cursor struct {
	root  int
	steps []step
}

type step struct {
	name   string
	fd     int
	revoke func()
}

// parentOf moves to the folder that holds path, and returns it with path's last name.
func (c *cursor) parentOf(path string) (dir int, name string, err error) {
	names := strings.Split("./"+path, "/")
	names, name = names[:len(names)-1], names[len(names)-1]
	shared := 0
	for shared < min(len(names), len(c.steps)) && c.steps[shared].name == names[shared] {
		shared++
	}
	c.leave(shared)
	for _, next := range names[shared:] {
		fd := c.root
		if len(c.steps) > 0 {
			if fd, err = safefs.Open(c.steps[len(c.steps)-1].fd, next, safefs.AsFolder); err != nil {
				return -1, "", err
			}
		}
		c.steps = append(c.steps, step{next, fd, safefs.Grant(fd, 0o700)})
	}
	return c.steps[len(c.steps)-1].fd, name, nil
}

// leave goes up until depth folders are open.
func (c *cursor) leave(depth int) {
	for i := len(c.steps) - 1; i >= depth; i-- {
		c.steps[i].revoke()
		if i > 0 {
			unix.Close(c.steps[i].fd)
		}
	}
	c.steps = c.steps[:depth]
}
