package bwrap

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
)

// copyTo fills a file from the step's descriptor.
func (s *step) copyTo(dir int, name string) error {
	fd, err := unix.Openat(dir, name, unix.O_WRONLY|unix.O_CREAT|unix.O_TRUNC|unix.O_NOFOLLOW|unix.O_NOCTTY|unix.O_CLOEXEC, s.Mode)
	if err != nil {
		return failed(err, "Can't create file %s", s.Dest)
	}
	defer unix.Close(fd)
	return failed(drain(s.FD, func(part []byte) error { return writeAll(fd, part) }), "Can't write data to file %s", s.Dest)
}

func (t tree) bindData(s *step) error {
	dir, err := t.TempDir()
	if err == nil {
		if err := s.copyTo(unix.AT_FDCWD, dir+"/data"); err != nil {
			return err
		}
		err = t.Add(mounts.Mount{Source: dir + "/data", Target: s.target, Writable: !s.ReadOnly})
	}
	return s.explain(err, "Can't bind mount tmpfile on %s", s.Dest)
}

func (t tree) symlink(s *step) error {
	err := t.Add(mounts.Symlink(s.Sources[0], s.target))
	if errors.Is(err, unix.EEXIST) {
		err = refusal("destination exists and is not a symlink")
		content := make([]byte, unix.PathMax)
		if n, _ := unix.Readlinkat(s.dir, s.name, content); n > 0 {
			err = refusal("existing destination is " + string(content[:n]))
		}
	}
	return failed(err, "Can't make symlink at %s", s.Dest)
}

// openDest opens a destination that must be there. It follows no link at the end.
func (t tree) openDest(s *step) (fd int, isLink bool, err error) {
	if err := t.openParent(s, 0); err != nil {
		return -1, false, err
	}
	if fd, err = unix.Openat(s.dir, s.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0); err != nil {
		return -1, false, err
	}
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		unix.Close(fd)
		return -1, false, err
	}
	return fd, isType(&st, unix.S_IFLNK), nil
}

func (t tree) chmod(s *step) error {
	fd, isLink, err := t.openDest(s)
	if err != nil {
		return failed(err, "Can't open %s", s.Dest)
	}
	defer unix.Close(fd)
	err = unix.EOPNOTSUPP // for a link
	if !isLink {
		err = unix.Chmod(fdPath(fd), s.Mode)
	}
	return failed(err, "Can't chmod %#o %s", s.Mode, s.Dest)
}

func (t tree) remountReadOnly(s *step) error {
	fd, isLink, err := t.openDest(s)
	if err != nil {
		return failed(err, "Can't create file %s", s.Dest)
	}
	defer unix.Close(fd)
	if isLink {
		return refusal("Can't mount on symlink destination " + s.Dest)
	}
	err = t.Seal(fd)
	if errors.Is(err, unix.EINVAL) {
		err = refusal(`Unable to find "/newroot` + s.target + `" in mount table`)
	}
	return failed(err, "Can't remount readonly on %s", s.Dest)
}
