//go:build linux

package spawn

import (
	"errors"
	"io"
	"os"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/vfork"
)

const (
	selfExe  = "/proc/self/exe"
	stepSelf = "re-execute this program"
)

// Self starts this executable again, with files as its descriptors, after the
// steps that prepare adds.
//
// A script that starts with "#!/proc/self/exe" hands a box the executable of the
// process that starts it (CVE-2019-5736). So the child opens the file by name,
// on a mount of its own namespace that it can make noexec later, and checks that
// it is still this program. Where the name is gone or out of reach, it runs a
// sealed copy.
func Self(flags uintptr, prepare func(*Script), files []int, args, env []string) (pid, pidfd int, err error) {
	var self unix.Stat_t
	path, err := os.Readlink(selfExe)
	if err == nil {
		err = unix.Stat(selfExe, &self)
	}
	if err != nil {
		return 0, 0, err
	}
	start := func(files []int, open func(s *Script, fd uintptr)) (int, int, error) {
		var s Script
		s.Files(files)
		exe := uintptr(len(files))
		open(&s, exe)
		prepare(&s)
		s.ResetRuntimeState()
		s.Call(stepSelf, unix.SYS_EXECVEAT, exe, s.String(""), s.Strings(args), s.Strings(env), unix.AT_EMPTY_PATH)
		return s.Start(flags)
	}

	pid, pidfd, err = start(files, func(s *Script, fd uintptr) {
		found := new(unix.Stat_t)
		s.Call(stepSelf, unix.SYS_OPENAT, atCWD, s.String(path), unix.O_PATH|unix.O_CLOEXEC)
		s.Call(stepSelf, unix.SYS_FSTAT, fd, Ref(s, found))
		s.Call(stepSelf, vfork.Compare, Ref(s, found)+unsafe.Offsetof(found.Dev), uintptr(self.Dev))
		s.Call(stepSelf, vfork.Compare, Ref(s, found)+unsafe.Offsetof(found.Ino), uintptr(self.Ino))
	})
	if failed, ok := errors.AsType[*Error](err); !ok || failed.Step != stepSelf {
		return pid, pidfd, err
	}

	sealed, err := sealedCopy()
	if err != nil {
		return 0, 0, err
	}
	defer sealed.Close()
	return start(append(files[:len(files):len(files)], int(sealed.Fd())), func(s *Script, fd uintptr) {
		s.Call(stepSelf, unix.SYS_FCNTL, fd-1, unix.F_DUPFD_CLOEXEC, fd)
		s.Call(stepSelf, unix.SYS_CLOSE, fd-1)
	})
}

func sealedCopy() (*os.File, error) {
	exe, err := os.Open(selfExe)
	if err != nil {
		return nil, err
	}
	defer exe.Close()
	fd, err := unix.MemfdCreate("nsbox", unix.MFD_CLOEXEC|unix.MFD_ALLOW_SEALING)
	if err != nil {
		return nil, os.NewSyscallError("memfd_create", err)
	}
	sealed := os.NewFile(uintptr(fd), "copy of "+selfExe)
	if _, err = io.Copy(sealed, exe); err == nil {
		_, err = unix.FcntlInt(uintptr(fd), unix.F_ADD_SEALS, unix.F_SEAL_WRITE|unix.F_SEAL_GROW|unix.F_SEAL_SHRINK|unix.F_SEAL_SEAL)
	}
	if err != nil {
		sealed.Close()
		return nil, err
	}
	return sealed, nil
}

// ForbidSelf keeps a process started by [Self], and its children, from executing
// its file through /proc. It changes a mount of the host's tree, so it comes
// after the last bind and before the root is switched.
func ForbidSelf() error {
	if fd, err := unix.Open(selfExe, unix.O_RDONLY|unix.O_CLOEXEC, 0); err == nil {
		seals, err := unix.FcntlInt(uintptr(fd), unix.F_GET_SEALS, 0)
		unix.Close(fd)
		if err == nil && seals&unix.F_SEAL_WRITE != 0 {
			return nil
		}
	}
	path, err := os.Readlink(selfExe)
	// Remounting fails on all but the root of a mount.
	for err == nil && unix.Mount("", path, "", unix.MS_REMOUNT|unix.MS_BIND|unix.MS_RDONLY|unix.MS_NOSUID|unix.MS_NODEV|unix.MS_NOEXEC, "") != nil && path != "/" {
		path = filepath.Dir(path)
	}
	// A box may have moved the folders meanwhile: trust only the result.
	var fs unix.Statfs_t
	if err := errors.Join(err, unix.Statfs(selfExe, &fs)); err != nil {
		return err
	}
	if fs.Flags&unix.ST_NOEXEC == 0 {
		return unix.EBUSY
	}
	return nil
}
