//go:build linux

package boxinit

import (
	"errors"
	"path"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/nsbox/internal/confine"
	"github.com/nsbox/nsbox/nsbox/internal/spawn"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// defaultPath is where commands are looked for without a PATH, as by execvp.
const defaultPath = "/usr/local/bin:/usr/bin:/bin"

func (b *box) spawn(c *wire.Command, files []int) (pid int, err error) {
	name := c.Args[0]
	if len(files) == 0 {
		return 0, failed("pass descriptors to", name, unix.EMFILE)
	}
	if b.children.timedOut.Load() {
		return 0, failed(wire.StepLate, name, unix.ETIME)
	}
	if b.children.shuttingDown.Load() {
		return 0, failed(wire.StepEnding, name, unix.ESHUTDOWN)
	}
	program := lookPath(name, c.Dir, c.Env)
	for _, fd := range files {
		replaceNull(fd)
	}

	var s spawn.Script
	if c.Detach {
		s.NewSession()
	} else {
		s.NewGroup() // or "kill 0" would reach the supervisor and its pipeline
	}
	if c.Terminal {
		last := len(files) - 1
		s.Call("take the terminal", unix.SYS_IOCTL, uintptr(files[last]), unix.TIOCSCTTY)
		files = files[:last]
	}
	if c.Foreground {
		s.TakeTerminal(files[0])
	}
	s.Files(files)
	s.Chdir(c.Dir) // after Files, or /proc/self/fd/N could name a folder of the host
	if err := b.limits.apply(&s); err != nil {
		return 0, err
	}
	if c.BlockingOutput {
		filter, err := confine.BlockingOutput()
		if err != nil {
			return 0, failed("filter the calls of", name, err)
		}
		s.Call("filter calls", unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, confine.FilterFlags, spawn.Ref(&s, filter))
	}
	s.ResetRuntimeState()
	s.Exec(program, c.Args, c.Env)

	b.limits.oom.raise()
	pid, _, err = s.Start(0)
	b.limits.oom.restore()
	cause, ok := errors.AsType[*spawn.Error](err)
	switch {
	case !ok:
		return pid, err
	case cause.Step == spawn.StepChdir:
		return 0, failed("change to folder", c.Dir, cause.Errno)
	case cause.Step != spawn.StepExec:
		return 0, failed(cause.Step, "", cause.Errno)
	case cause.Errno == unix.ENOENT && program != "" && unix.Access(program, unix.F_OK) == nil:
		return 0, failed(wire.StepInterpreter, program, cause.Errno)
	}
	return 0, failed(wire.StepExec, name, cause.Errno)
}

// replaceNull swaps the host's null device for the box's, if the box has one. The
// node's owner, root, could chmod it through a descriptor from the host's mount.
func replaceNull(fd int) {
	var given, own unix.Stat_t
	if unix.Fstat(fd, &given) != nil {
		return
	}
	isNull := given.Mode&unix.S_IFMT == unix.S_IFCHR && given.Rdev == unix.Mkdev(1, 3)
	if !isNull || int(given.Uid) != unix.Geteuid() {
		return
	}
	null, err := unix.Open("/dev/null", unix.O_RDWR|unix.O_NONBLOCK|unix.O_NOCTTY|unix.O_CLOEXEC, 0)
	if err != nil {
		return
	}
	defer unix.Close(null)
	if unix.Fstat(null, &own) == nil && own.Rdev == given.Rdev && unix.SetNonblock(null, false) == nil {
		_ = unix.Dup3(null, fd, unix.O_CLOEXEC) // both are open
	}
}

// lookPath finds name as a shell in dir would. Failing that it returns a file
// that cannot be executed, or "", so that execve gives the right errno.
func lookPath(name, dir string, env []string) (found string) {
	fromDir := func(p string) string {
		if path.IsAbs(p) {
			return p
		}
		return strings.TrimSuffix(dir, "/") + "/" + strings.TrimPrefix(p, "./")
	}
	if strings.Contains(name, "/") {
		return fromDir(name)
	}
	search := defaultPath
	for _, variable := range env {
		if value, ok := strings.CutPrefix(variable, "PATH="); ok {
			search = value
		}
	}
	for folder := range strings.SplitSeq(search, ":") {
		candidate := fromDir(path.Join(folder, name))
		var st unix.Stat_t
		if unix.Stat(candidate, &st) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG {
			continue
		}
		if unix.Access(candidate, unix.X_OK) == nil {
			return candidate
		}
		found = candidate
	}
	return found
}
