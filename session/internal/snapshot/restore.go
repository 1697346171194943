package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// A restorer takes changes back. All that it removes is in the store already, so it needs no temporary files,
// which a kill would leave in the project. It never writes into a file that exists: that could be a hard link.
type restorer struct {
	Outcome
	store    *Store
	at       cursor
	failures int
	first    error
}

func (r *restorer) restore(ctx context.Context, changes []Change) error {
	defer r.at.leave(0)
	do := func(ch Change, step func(context.Context, Change) error) {
		if ctx.Err() != nil {
			return
		}
		if err := step(ctx, ch); err != nil {
			r.failures++
			r.first = cmp.Or(r.first, fmt.Errorf("%q: %w", ch.Path, err))
		}
	}
	for _, ch := range slices.Backward(changes) {
		if ch.old == nil {
			do(ch, r.remove)
		}
	}
	for _, ch := range changes {
		if ch.old != nil && (!ch.old.isDir() || !ch.now.isDir()) {
			do(ch, r.replace)
		}
	}
	for _, ch := range slices.Backward(changes) {
		if ch.old.isDir() {
			do(ch, r.finishFolder)
		}
	}
	if ctx.Err() != nil {
		return hint.Errorf("the undo is not complete: %w", ctx.Err()).Hint("run it again to finish")
	}
	if r.failures == 0 {
		return nil
	}
	fix := "all else is done; put that right, and run the same undo again"
	if errors.Is(r.first, ErrDamaged) {
		fix = "all else is done; another session may hold a different version: see nsbox sessions"
	}
	return hint.Default(fmt.Errorf("cannot undo %d %s %w", r.failures, plural(r.failures, "path:", "paths, among them"), r.first), fix)
}

func (r *restorer) remove(_ context.Context, ch Change) error {
	if ch.now.omitted() {
		r.LeftAlone = append(r.LeftAlone, Omission{Path: ch.Path, Reason: ch.now.omit})
		return nil
	}
	dir, name, err := r.at.parentOf(ch.Path)
	if err == nil {
		err = unlink(dir, name, ch.now)
	}
	if errors.Is(err, unix.ENOTEMPTY) || errors.Is(err, unix.ENOENT) {
		return nil // it holds something that is left alone, or is gone already
	} else if err == nil && !ch.implied {
		r.Removed++
	}
	return err
}

// unlink removes a name if it still is what was stored.
func unlink(dir int, name string, n *node) error {
	if n.isDir() {
		return unix.Unlinkat(dir, name, unix.AT_REMOVEDIR)
	}
	var st unix.Stat_t
	if err := unix.Fstatat(dir, name, &st, unix.AT_SYMLINK_NOFOLLOW); err != nil {
		return err
	}
	if m := metaOf(&st); m.kind() != n.kind() || m.ino != n.ino || m.size != n.size || m.mtime != n.mtime {
		return errSwapped
	}
	return unix.Unlinkat(dir, name, 0)
}

func (r *restorer) replace(ctx context.Context, ch Change) error {
	if ch.old.hasObject() {
		if err := r.store.verify(ctx, ch.old.sum); err != nil {
			if errors.Is(err, ErrDamaged) {
				r.store.noteDamage()
			}
			return err
		}
	}
	dir, name, err := r.at.parentOf(ch.Path)
	if err != nil {
		return err
	}
	if ch.now.recorded() {
		err = unlink(dir, name, ch.now)
	}
	if ch.now.omitted() || errors.Is(err, unix.ENOTEMPTY) {
		err = r.moveAside(dir, name, ch.Path)
	}
	if err != nil {
		return err
	}
	switch ch.old.kind() {
	case unix.S_IFDIR:
		return unix.Mkdirat(dir, name, 0o700)
	case unix.S_IFREG:
		err = r.writeFile(ctx, dir, name, ch)
	case unix.S_IFLNK:
		if err = unix.Symlinkat(ch.old.target, dir, name); err == nil {
			_ = unix.Fchownat(dir, name, int(ch.old.uid), int(ch.old.gid), unix.AT_SYMLINK_NOFOLLOW)
		}
	default:
		if err = unix.Mkfifoat(dir, name, 0o600); err == nil {
			err = setAttributesAt(dir, name, ch.old)
		}
	}
	if err == nil {
		r.Restored++
	}
	return err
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
			r.MovedAside = append(r.MovedAside, join(filepath.Dir(path), aside))
		}
		return err
	}
}

func (r *restorer) writeFile(ctx context.Context, dir int, name string, ch Change) error {
	src, err := openFile(r.store.objectPath(ch.old.sum), unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer src.Close()
	fd, err := openAt(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL, 0o600)
	if err != nil {
		return err
	}
	dst := os.NewFile(uintptr(fd), strconv.Quote(name))
	if ch.old.size < chunkSize || unix.IoctlFileClone(fd, int(src.Fd())) != nil {
		_, _, err = hashCopy(context.WithoutCancel(ctx), dst, src) // Ctrl-C leaves no half file
	}
	if err == nil {
		err = setAttributes(fd, ch.old)
	}
	// A file that was edited gets the present time, or make would trust what it built from the edit.
	if err == nil && ch.now == nil {
		err = unix.UtimesNano(byDescriptor(fd), []unix.Timespec{{Nsec: unix.UTIME_OMIT}, unix.NsecToTimespec(ch.old.mtime)})
	}
	if err = cmp.Or(err, dst.Close()); err != nil {
		_ = unix.Unlinkat(dir, name, 0)
	}
	return err
}

func (r *restorer) finishFolder(_ context.Context, ch Change) (err error) {
	if ch.Path == "." {
		r.at.leave(0)
		err = setAttributes(r.at.root, ch.old)
	} else if dir, name, openErr := r.at.parentOf(ch.Path); openErr != nil {
		err = openErr
	} else {
		err = setAttributesAt(dir, name, ch.old)
	}
	if err == nil && ch.now.isDir() && ch.now.omitted() {
		return fmt.Errorf("its content was not compared: %s", ch.now.omit)
	} else if err == nil && !ch.implied {
		r.Restored++
	}
	return err
}

func setAttributesAt(dir int, name string, n *node) error {
	fd, err := openAt(dir, name, unix.O_PATH|unix.O_NOFOLLOW, 0)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	return setAttributes(fd, n)
}

func setAttributes(fd int, n *node) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	} else if st.Mode&unix.S_IFMT != n.kind() {
		return errSwapped
	}
	perm := n.perm()
	if (st.Uid != n.uid || st.Gid != n.gid) && unix.Fchownat(fd, "", int(n.uid), int(n.gid), unix.AT_EMPTY_PATH) != nil {
		perm &^= unix.S_ISUID | unix.S_ISGID // they would lend the wrong owner's rights
	}
	return unix.Chmod(byDescriptor(fd), perm)
}
