package bwrap

import (
	"errors"
	"io/fs"
	"path"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
)

// tree applies steps to the new root, and words their failures as bubblewrap does.
type tree struct {
	mounts.OpenRoot
	*sandbox
}

// step is an operation whose sources have been found.
type step struct {
	options.Step
	source unix.Stat_t // of the last one

	// Set by openParent.
	target string // Dest, clean and absolute
	dir    int
	name   string
}

func (s *sandbox) buildTree() (t tree, err error) {
	// Nothing is created on the host unless every source is there.
	steps := make([]step, 0, len(s.Steps))
	for _, op := range s.Steps {
		next := step{Step: op}
		if err := s.findSources(&next); err == nil {
			steps = append(steps, next)
		} else if !op.Try || !errors.Is(err, unix.ENOENT) {
			return t, err
		}
	}
	unix.Umask(0)
	t.sandbox = s
	if t.OpenRoot, err = mounts.NewOpenRoot(); err != nil {
		return t, failed(err, "Failed to make / slave")
	}
	for i := range steps {
		if err := t.apply(&steps[i]); err != nil {
			return t, err
		}
	}
	if s.Hostname != nil {
		err = failed(unix.Sethostname([]byte(*s.Hostname)), "Can't set hostname to %s", *s.Hostname)
	}
	return t, err
}

func (s *sandbox) findSources(next *step) error {
	if next.Kind == options.Symlink {
		return nil
	}
	for i, source := range next.Sources {
		err := unix.Stat(source, &next.source)
		if next.Kind == options.BindFD && !inherited(next.FD) {
			err = unix.ENOENT
		}
		if err != nil {
			return failed(err, "Can't find source path %s", source)
		}
		if !path.IsAbs(source) && s.cwd != "" {
			next.Sources[i] = s.cwd + "/" + source
		}
	}
	return nil
}

func (t tree) apply(s *step) error {
	switch s.Kind {
	case options.Chmod:
		return t.chmod(s)
	case options.RemountRO:
		return t.remountReadOnly(s)
	}
	if err := t.openParent(s, s.ParentMode()); err != nil {
		return failed(err, "Can't mkdir parents for %s", s.Dest)
	}
	switch s.Kind {
	case options.File:
		return s.copyTo(s.dir, s.name)
	case options.Symlink:
		return t.symlink(s)
	}
	if err := s.checkDest(); err != nil {
		return err
	}
	switch s.Kind {
	case options.Dir:
		return failed(t.Add(mounts.Mount{Kind: mounts.KindDir, Target: s.target, Mode: fileMode(s.Mode)}), "Can't create file %s", s.Dest)
	case options.Tmpfs:
		return s.explain(t.tmpfs(s.target, s.Mode, s.Size), "Can't mount tmpfs on %s", s.Dest)
	case options.Proc:
		return t.proc(s)
	case options.Dev:
		return t.dev(s)
	case options.Mqueue:
		return s.explain(t.mount("mqueue", s.target, 0, ""), "Can't mount mqueue on %s", s.Dest)
	case options.Overlay, options.TmpOverlay:
		return t.overlay(s)
	case options.BindData:
		return t.bindData(s)
	}
	return t.bind(s)
}

func (t tree) openParent(s *step, parentMode uint32) (err error) {
	s.dir, s.target, err = t.Parent(s.Dest, parentMode)
	s.name = path.Base(s.target)
	if s.target == "/" {
		s.name = "."
	}
	return err
}

// checkDest refuses a destination that is there, and of the wrong type.
func (s *step) checkDest() error {
	var st unix.Stat_t
	if unix.Fstatat(s.dir, s.name, &st, unix.AT_SYMLINK_NOFOLLOW) != nil {
		return nil
	}
	isBind := s.Kind == options.Bind || s.Kind == options.BindFD
	wantsFile := s.Kind == options.BindData || (isBind && !isType(&s.source, unix.S_IFDIR))
	switch isFolder := isType(&st, unix.S_IFDIR); {
	case isType(&st, unix.S_IFLNK) && s.Kind != options.Dir:
		return refusal("Can't mount on symlink destination " + s.Dest)
	case wantsFile && isFolder:
		return refusal("Destination is not a file " + s.Dest)
	case !wantsFile && !isFolder:
		return refusal("Destination is not a directory " + s.Dest)
	}
	return nil
}

// explain is [failed] for a mount, whose mount point may be what failed.
func (s *step) explain(err error, format string, args ...any) error {
	if errors.Is(err, mounts.ErrMountPoint) {
		return failed(err, "Can't create file %s", s.Dest)
	}
	return failed(err, format, args...)
}

func (t tree) bind(s *step) error {
	m := mounts.Mount{Source: s.Sources[0], Target: s.target, Writable: !s.ReadOnly, Devices: s.Devices}
	err := t.Add(m)
	if errors.Is(err, unix.EINVAL) {
		// /proc/self/fd/N leads to the caller's mount, which this namespace has only a copy of.
		if m.Source, err = filepath.EvalSymlinks(m.Source); err == nil {
			err = t.Add(m)
		}
	}
	if err != nil || s.Kind != options.BindFD {
		return s.explain(err, "Can't bind mount %s on %s", s.Sources[0], s.Dest)
	}
	if strings.HasSuffix(s.Dest, "/") && !isType(&s.source, unix.S_IFDIR) {
		return failed(unix.ENOTDIR, "Can't reopen %s", s.Dest)
	}
	// The mount went by name, and someone may have swapped that.
	var st unix.Stat_t
	if err = t.openParent(s, 0); err == nil {
		err = unix.Fstatat(s.dir, s.name, &st, unix.AT_SYMLINK_NOFOLLOW)
	}
	stillTheSource := sameFile(&st, &s.source) && inherited(s.FD)
	if err == nil && !stillTheSource {
		err = unix.ENOENT
	}
	closeInherited(s.FD)
	return failed(err, "Race condition binding dirfd")
}

func isType(st *unix.Stat_t, kind uint32) bool { return st.Mode&unix.S_IFMT == kind }

func sameFile(a, b *unix.Stat_t) bool { return a.Dev == b.Dev && a.Ino == b.Ino }

// fileMode is never zero, which package mounts would take for its default.
func fileMode(bits uint32) fs.FileMode {
	mode := fs.ModeIrregular | fs.FileMode(bits).Perm()
	for i, special := range []fs.FileMode{fs.ModeSticky, fs.ModeSetgid, fs.ModeSetuid} {
		if bits&(unix.S_ISVTX<<i) != 0 {
			mode |= special
		}
	}
	return mode
}
