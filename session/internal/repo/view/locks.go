package view

import (
	"cmp"
	"context"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// placeholder is the content of a real lock while the box writes its draft.
const placeholder = "git holds this lock in a box of nsbox\n"

// takeLock makes the real lock for a draft, which keeps the host's git out as usual.
func (o *overlay) takeLock(d *draft) error {
	return o.inReal(d.place.path, func(dir int, name string) error {
		fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o666)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		// On a full disk git can still lock a ref in order to delete it.
		_, _ = unix.Write(fd, []byte(placeholder))
		var st unix.Stat_t
		err = unix.Fstat(fd, &st)
		d.lock = stampOf(&st)
		return err
	})
}

// holdsLock reports whether the real lock is still the draft's. The user may have removed it.
func (o *overlay) holdsLock(d *draft) bool {
	if d.lock == (stamp{}) {
		return false
	}
	st, err := o.real.stat(d.place.path)
	return err == nil && stampOf(&st) == d.lock
}

// commitLock publishes a lock that the box renames to its file.
func (o *overlay) commitLock(d *draft, to place) error {
	if err := o.publish(to, d, d.base, d); err != nil {
		return err
	}
	o.discard(d)
	return nil
}

// renameLock fills the real lock and renames it, as git would.
func (o *overlay) renameLock(lock *draft, data []byte) error {
	if !o.holdsLock(lock) {
		return unix.ENOENT
	}
	return o.real.in(lock.place.path, func(dir int, name string) error {
		fd, err := safefs.Open(dir, name, unix.O_WRONLY|unix.O_NONBLOCK)
		if err != nil {
			return err
		}
		file, a := os.NewFile(uintptr(fd), name), lock.attributes()
		_, err = file.Write(data)
		err = cmp.Or(err, file.Truncate(int64(len(data))), unix.Fchmod(fd, a.Mode),
			unix.UtimesNanoAt(dir, name, []unix.Timespec{a.Modified, a.Modified}, unix.AT_SYMLINK_NOFOLLOW))
		if err == nil && a.Durable {
			err = file.Sync()
		}
		if err = cmp.Or(err, file.Close()); err == nil {
			err = unix.Renameat(dir, name, dir, strings.TrimSuffix(name, ".lock"))
		}
		if lock.lock = (stamp{}); err != nil {
			_ = unix.Unlinkat(dir, name, 0) // the first error is the one to report
		}
		return err
	})
}

// replaceLock gives a lock new content. It takes the lock unless the box has it already.
func (o *overlay) replaceLock(p place, d *draft) error {
	if len(d.data) > p.maxSize() {
		return unix.EFBIG
	}
	old := o.drafts[p.path]
	if old == nil {
		return o.addDraft(p, d)
	}
	d.place, d.id, d.base, d.lock = p, o.newID(), old.base, old.lock
	if err := o.use(d); err != nil {
		return err
	}
	old.lock = stamp{}
	o.discard(old)
	o.drafts[p.path] = d
	return nil
}

// clearStaleLocks removes the locks that a killed nsbox has left. Each view holds a shared
// flock on its folder, so one that gets the exclusive lock knows that no other is alive.
func (r *policy) clearStaleLocks() {
	if unix.Flock(r.real.fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		for _, name := range r.usuallyLocked() {
			if text, _ := r.real.read(name+".lock", int64(len(placeholder))); string(text) == placeholder {
				_ = r.real.remove(name+".lock", 0) // if the lock stays, git tells the user
			}
		}
	}
	// This waits only while another view clears the locks. Some file systems have no flock, and that is no reason to fail.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = safefs.Retry(ctx, func() error { return unix.Flock(r.real.fd, unix.LOCK_SH|unix.LOCK_NB) })
}

// usuallyLocked returns the files that daily work locks. To look at every ref would slow each start.
func (r *policy) usuallyLocked() []string {
	names := []string{"packed-refs", "reftable/tables.list"}
	for used := range r.Plan().Trees {
		if !hostpath.Within(r.Own.GitDir, used) {
			continue
		}
		gitDir := "." + used[len(r.Own.GitDir):]
		names = append(names, gitDir+"/index", gitDir+"/HEAD", path.Join(gitDir, "reftable/tables.list"))
		head, _ := r.real.read(gitDir+"/HEAD", maxText) // without a HEAD there is no branch
		if branch := refs.ParseLoose(string(head)); hostpath.Within("refs", path.Clean(branch)) {
			names = append(names, path.Join(repo.CommonOf(gitDir), branch))
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}
