package view

import (
	"cmp"
	"context"
	"os"
	"path"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// placeholder is the content of a real lock while the box writes its draft.
const placeholder = "git holds this lock in a box of nsbox\n"

// takeLock makes the real lock for a draft, which keeps the host's git out as usual.
func (v *View) takeLock(d *draft) error {
	return v.inReal(d.place.path, func(dir int, name string) error {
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
func (v *View) holdsLock(d *draft) bool {
	if d.lock == (stamp{}) {
		return false
	}
	st, err := v.real.stat(d.place.path)
	return err == nil && stampOf(&st) == d.lock
}

// commitLock publishes a lock that the box renames to its file.
func (v *View) commitLock(d *draft, to place) error {
	if err := v.publish(to, d, d.base, d); err != nil {
		return err
	}
	v.discard(d)
	return nil
}

// renameLock fills the real lock and renames it, as git would.
func (v *View) renameLock(lock *draft, data []byte) error {
	if !v.holdsLock(lock) {
		return unix.ENOENT
	}
	return v.real.in(lock.place.path, func(dir int, name string) error {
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
func (v *View) replaceLock(p place, d *draft) error {
	if len(d.data) > p.maxSize() {
		return unix.EFBIG
	}
	old := v.drafts[p.path]
	if old == nil {
		return v.addDraft(p, d)
	}
	d.place, d.id, d.base, d.lock = p, v.newID(), old.base, old.lock
	if err := v.use(d); err != nil {
		return err
	}
	old.lock = stamp{}
	v.discard(old)
	v.drafts[p.path] = d
	return nil
}

// clearStaleLocks removes the locks that a killed nsbox has left. Each view holds a shared
// flock on its folder, so one that gets the exclusive lock knows that no other is alive.
func (v *View) clearStaleLocks() {
	if unix.Flock(v.real.fd, unix.LOCK_EX|unix.LOCK_NB) == nil {
		for used := range v.Plan().Trees {
			if !hostpath.Within(v.Own.GitDir, used) {
				continue
			}
			gitDir := "." + used[len(v.Own.GitDir):]
			head, _ := v.real.read(gitDir+"/HEAD", maxText)
			names := []string{gitDir + "/index", gitDir + "/HEAD", gitDir + "/reftable/tables.list", "reftable/tables.list", "packed-refs"}
			if branch, ok := strings.CutPrefix(strings.TrimSpace(string(head)), "ref: "); ok && within("refs", path.Clean(branch)) {
				names = append(names, branch, path.Join(gitDir, branch))
			}
			for _, name := range names {
				if text, _ := v.real.read(name+".lock", int64(len(placeholder))); string(text) == placeholder {
					_ = v.real.remove(name+".lock", 0) // git names a lock that stays
				}
			}
		}
	}
	// It waits only while another view clears its locks. Some file systems have no such lock.
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = safefs.Retry(ctx, func() error { return unix.Flock(v.real.fd, unix.LOCK_SH|unix.LOCK_NB) })
}
