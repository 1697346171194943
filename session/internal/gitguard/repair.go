package gitguard

import (
	"context"
	"errors"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// rejectedMark is part of the new name of what is set aside where it lies.
const rejectedMark = ".nsbox-rejected-"

// lockPatience is how long one sweep waits for git, all together.
const lockPatience = 100 * time.Millisecond

// waitUntil returns the sweep's deadline, which its first wait sets.
func (s *sweep) waitUntil() time.Time {
	if s.deadline.IsZero() {
		s.deadline = time.Now().Add(lockPatience)
	}
	return s.deadline
}

// awaitRemoval lets a `git worktree remove` of the user's finish with the record d.
// Putting its files back would make that fail, and leave half a record.
func (s *sweep) awaitRemoval(d dir) {
	var st unix.Stat_t
	for unix.Fstat(d.fd, &st) == nil && st.Nlink > 0 && time.Now().Before(s.waitUntil()) {
		time.Sleep(time.Millisecond)
	}
}

// revert puts back what the baseline has for a name, and returns that.
func (s *sweep) revert(d dir, name string, now entry, what string) entry {
	before := s.baseline[d.join(name)]
	if before.kind != file && before.kind != link {
		before = entry{}
	}
	if now.kind == absent && s.purpose == finishing && isWorktreeRecord(d.path) {
		s.awaitRemoval(d)
	}
	return s.replace(d, name, change{rejected: now}, before, what)
}

// reject sets a name aside without reading it.
func (s *sweep) reject(d dir, name, what string) {
	s.replace(d, name, change{rejected: entry{kind: opaque}}, entry{}, what)
}

// replace keeps what is rejected aside, puts want in its place and tells the
// user. It returns want even if it changed nothing, so that a sweep follows no
// pointer that it has refused.
func (s *sweep) replace(d dir, name string, c change, want entry, what string) entry {
	if s.purpose == recording {
		return want
	}
	if s.seen != nil {
		s.seen.fresh = true
	}
	c.path = d.join(name)
	finding := Finding{Path: s.anchors.current(c.path), What: what}
	if !s.repairs() {
		s.report.add(finding)
		return want
	}
	if s.outdated() {
		s.fail(errOutdated)
		return want
	}
	copied := c.rejected.kind == file || c.rejected.kind == link
	if copied {
		finding.Kept = s.report.keep(name, c.rejected.data)
	}
	// What has no copy is renamed instead, so nothing is lost. Past the
	// limit of findings, a box that keeps planting would fill the disk.
	aside := ""
	if c.rejected.kind != absent && finding.Kept == "" && (!copied || !s.report.full()) {
		aside = name[:min(len(name), 200)] + rejectedMark + safefs.RandomName()
	}
	err := d.put(name, want, aside)
	if errors.Is(err, unix.EACCES) && s.anchors.grant(d.path, 0o700) {
		err = d.put(name, want, aside)
	}
	if noRoom(err) && d.putInPlace(name, want) == nil {
		if err = nil; aside != "" {
			finding.What += "; the disk had no room for a copy"
		}
	} else if err == nil && aside != "" {
		finding.Kept = s.anchors.current(d.join(aside))
	}
	if safefs.Missing(err) {
		return want // the folder has been deleted
	}
	if err != nil {
		s.fail(pathError("repair", finding.Path, err))
		if s.purpose == watching {
			return want // the next sweep tries again
		}
	}
	if finding.Reverted = err == nil; finding.Reverted {
		finding.Change = s.report.offer(c)
	}
	s.report.add(finding)
	return want
}

func noRoom(err error) bool { return errors.Is(err, unix.ENOSPC) || errors.Is(err, unix.EDQUOT) }

// put makes name hold want. What was there is renamed to aside, if that is set.
// After an error, name is as it was.
func (d dir) put(name string, want entry, aside string) error {
	switch {
	case want.kind == absent && aside == "":
		return unix.Unlinkat(d.fd, name, 0)
	case want.kind == absent:
		return unix.Renameat(d.fd, name, d.fd, aside)
	case aside == "":
		return d.write(name, want)
	}
	if err := d.write(aside, want); err != nil {
		return err
	}
	err := unix.Renameat2(d.fd, aside, d.fd, name, unix.RENAME_EXCHANGE)
	if errors.Is(err, unix.EINVAL) { // NFS cannot exchange
		if err = unix.Renameat(d.fd, name, d.fd, aside); err == nil {
			return d.write(name, want)
		}
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd, aside, 0) // the first error is the one to report
	}
	return err
}

// putInPlace is put for a full disk. It uses the blocks that the file has.
func (d dir) putInPlace(name string, want entry) error {
	if want.kind == absent {
		return unix.Unlinkat(d.fd, name, 0)
	}
	fd, err := safefs.Open(d.fd, name, unix.O_WRONLY|unix.O_NONBLOCK|unix.O_NOCTTY)
	if err != nil {
		return err
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	// With a second name, it could be any file of the user's.
	if unix.Fstat(fd, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG || st.Nlink != 1 || want.kind != file {
		return safefs.ErrNotRegular
	}
	// A write within one block cannot stop half way. A longer one gets its blocks first.
	size := int64(len(want.data))
	if size > 1024 {
		if err := unix.Fallocate(fd, unix.FALLOC_FL_KEEP_SIZE, 0, size); err != nil {
			return err
		}
	}
	if err := writeWhole(fd, []byte(want.data)); err != nil {
		return err
	}
	return errors.Join(unix.Ftruncate(fd, size), unix.Fchmod(fd, want.mode))
}

// write replaces name in one step, and never writes through what is there.
func (d dir) write(name string, e entry) error {
	if e.kind == link {
		return safefs.ReplaceLink(d.fd, name, e.data)
	}
	// With the file type in it, a mode of 000 is not taken for the default.
	return safefs.Replace(d.fd, name, []byte(e.data), safefs.Attributes{Mode: unix.S_IFREG | e.mode})
}

// lock takes git's lock on a config file, so that no write of git's is lost.
// A box can hold that lock for ever, so after the deadline the work goes on without.
func (d dir) lock(name string, deadline time.Time) (unlock func()) {
	ctx, cancel := context.WithDeadline(context.Background(), deadline)
	defer cancel()
	err := safefs.Retry(ctx, func() error {
		err := unix.Mknodat(d.fd, name+".lock", unix.S_IFREG|0o600, 0)
		if errors.Is(err, unix.EEXIST) {
			return unix.EAGAIN
		}
		return err
	})
	if err != nil {
		return func() {}
	}
	return func() { _ = unix.Unlinkat(d.fd, name+".lock", 0) } // git names a lock that stays
}
