package bwrap

import (
	"errors"
	"os"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
)

func (t tree) tmpfs(target string, mode uint32, size int64) error {
	return t.Add(mounts.Mount{Kind: mounts.KindTmpfs, Target: target, Writable: true, Mode: fileMode(mode), Size: size})
}

// mount makes a new file system by mount(2): fsconfig takes no option over 255
// bytes, which an overlay's list of layers soon is.
func (t tree) mount(kind, target string, flags uintptr, data string) error {
	dir, err := t.TempDir()
	if err != nil {
		return err
	}
	if err := unix.Mount(kind, dir, kind, flags, data); err != nil {
		return err
	}
	mount, err := unix.OpenTree(unix.AT_FDCWD, dir, unix.OPEN_TREE_CLOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return t.Attach(mount, target)
}

// cannotMountProc names /newroot, since Codex retries without --proc on seeing that.
func cannotMountProc(dest string) string { return "Can't mount proc on " + path.Join("/newroot", dest) }

func (t tree) proc(s *step) error {
	var err error
	if t.PID {
		var config int
		if config, err = t.child.expect(); err != nil {
			return err
		}
		defer unix.Close(config)
		err = t.newProc(config, s.target)
	} else {
		err = t.Add(mounts.Bind("/proc", s.target))
	}
	if err != nil {
		return s.explain(err, "%s", cannotMountProc(s.Dest))
	}
	// Root can change the host through these, even without capabilities.
	for _, name := range []string{"sys", "sysrq-trigger", "irq", "bus"} {
		dir, target, err := t.Parent(path.Join(s.target, name), 0)
		if err == nil && unix.Access(fdPath(dir)+"/"+name, unix.W_OK) == nil {
			err = t.Add(mounts.ReadOnly(fdPath(dir)+"/"+name, target))
		}
		if err != nil {
			return failed(err, "Can't make %s read-only", path.Join(s.Dest, name))
		}
	}
	return nil
}

// newProc completes a /proc that the child began.
func (t tree) newProc(config int, target string) error {
	if err := errors.Join(unix.FsconfigSetString(config, "source", "proc"), unix.FsconfigCreate(config)); err != nil {
		return err
	}
	mount, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV|unix.MOUNT_ATTR_NOEXEC)
	if err != nil {
		return err
	}
	defer unix.Close(mount)
	return t.Attach(mount, target)
}

func (t tree) dev(s *step) error {
	if err := t.tmpfs(s.target, 0o755, 0); err != nil {
		return s.explain(err, "Can't mount tmpfs on %s", s.Dest)
	}
	at := func(name string) string { return path.Join(s.target, name) }
	node := func(source, name string) mounts.Mount {
		return mounts.Mount{Source: source, Target: at(name), Writable: true, Devices: true}
	}
	list := []mounts.Mount{
		mounts.Symlink("/proc/self/fd", at("fd")),
		mounts.Symlink("/proc/kcore", at("core")),
		mounts.Symlink("pts/ptmx", at("ptmx")),
		{Kind: mounts.KindDir, Target: at("shm")},
	}
	for fd, name := range []string{"stdin", "stdout", "stderr"} {
		list = append(list, mounts.Symlink(fdPath(fd), at(name)))
	}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		list = append(list, node("/dev/"+name, name))
	}
	if terminal := terminalName(); terminal != "" {
		list = append(list, node(terminal, "console"))
	}
	for _, m := range list {
		if err := t.Add(m); err != nil {
			return failed(err, "Can't create file %s", m.Target)
		}
	}
	err := t.mount("devpts", at("pts"), unix.MS_NOSUID|unix.MS_NOEXEC, "ptmxmode=0666,mode=0620")
	return failed(err, "Can't mount devpts on %s", at("pts"))
}

// terminalName returns the path of the terminal on standard output, if it has one here.
func terminalName() string {
	if _, err := unix.IoctlGetTermios(unix.Stdout, unix.TCGETS); err != nil {
		return ""
	}
	var open, named unix.Stat_t
	name, err := os.Readlink(fdPath(unix.Stdout))
	if errors.Join(err, unix.Fstat(unix.Stdout, &open), unix.Stat(name, &named)) != nil || !sameFile(&open, &named) {
		return ""
	}
	return name
}

// overlay names its folders by descriptor, so that a comma or a colon in a path stays text.
func (t tree) overlay(s *step) error {
	folders := slices.Clone(s.Sources)
	for s.Kind == options.TmpOverlay && len(folders) < len(s.Sources)+2 {
		dir, err := t.TempDir()
		if err != nil {
			return failed(err, "Can't make overlay mount on %s", s.Dest)
		}
		folders = append(folders, dir)
	}
	for i, folder := range folders {
		fd, err := unix.Open(folder, unix.O_PATH|unix.O_CLOEXEC, 0)
		if err != nil {
			return failed(err, "Can't find source path %s", folder)
		}
		defer unix.Close(fd)
		folders[i] = fdPath(fd)
	}
	data := ""
	if upper := len(folders) - 2; !s.ReadOnly {
		data, folders = "upperdir="+folders[upper]+",workdir="+folders[upper+1]+",", folders[:upper]
	}
	slices.Reverse(folders) // the kernel takes the top layer first
	data += "lowerdir=" + strings.Join(folders, ":") + ",userxattr"

	err := error(unix.E2BIG) // the kernel would cut the list short
	if len(data) < os.Getpagesize() {
		err = t.mount("overlay", s.target, unix.MS_NOSUID|unix.MS_NODEV, data)
	}
	if errors.Is(err, unix.ELOOP) {
		err = refusal("Overlay directories may not overlap")
	}
	return s.explain(err, "Can't make overlay mount on %s", s.Dest)
}
