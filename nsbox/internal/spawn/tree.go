//go:build linux

package spawn

import (
	"unsafe"

	"golang.org/x/sys/unix"
)

// CloneTree returns a detached copy of the mounts at and beneath a path. Only the
// owner of a mount namespace can take one, so a child does it in a copy of the
// caller's, with the caller's table of descriptors. Its error is an [*Error].
func CloneTree(path string, noFollow bool) (fd int, err error) {
	const step = "open source"
	how := &unix.OpenHow{Flags: unix.O_PATH | unix.O_CLOEXEC}
	if noFollow {
		how.Resolve = unix.RESOLVE_NO_SYMLINKS
	}
	var s Script
	// The host's later mounts must not arrive in the copy, where they would be writable.
	s.Call("make mounts private", unix.SYS_MOUNT, 0, s.String("/"), 0, unix.MS_REC|unix.MS_PRIVATE)
	open := s.Call(step, unix.SYS_OPENAT2, atCWD, s.String(path), Ref(&s, how), unsafe.Sizeof(*how))
	clone := s.Call(step, unix.SYS_OPEN_TREE, atCWD, s.String(""), unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
	s.Pass(open, clone, 0)
	tree := new(atCWD)
	s.Calls[clone].Result = tree

	pid, _, err := s.Start(unix.CLONE_NEWUSER | unix.CLONE_NEWNS | unix.CLONE_FILES)
	if source := s.Calls[clone].Args[0]; source != atCWD {
		unix.Close(int(source))
	}
	if err != nil {
		return -1, err
	}
	Reap(pid)
	if *tree == atCWD { // the child was killed
		return -1, &Error{step, unix.EINTR}
	}
	return int(*tree), nil
}
