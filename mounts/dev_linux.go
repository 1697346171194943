package mounts

import (
	"io/fs"
	"path"

	"golang.org/x/sys/unix"
)

func (r *Root) dev(m Mount) error {
	at := func(name string) string { return path.Join(m.Target, name) }
	// A user namespace cannot make device nodes, so these are the host's. Root
	// could chmod them there; on a read-only mount they can still be written.
	writable := !callerIsRoot()
	node := func(source, name string) Mount {
		return Mount{Source: source, Target: at(name), Devices: true, Writable: writable, Optional: true}
	}
	list := []Mount{{Kind: KindTmpfs, Target: m.Target}}
	for _, name := range []string{"null", "zero", "full", "random", "urandom", "tty"} {
		list = append(list, node("/dev/"+name, name))
	}
	if m.Source != "" {
		list = append(list, node(m.Source, "console"))
	}
	list = append(list,
		Symlink("/proc/self/fd", at("fd")),
		Symlink("/proc/self/fd/0", at("stdin")),
		Symlink("/proc/self/fd/1", at("stdout")),
		Symlink("/proc/self/fd/2", at("stderr")),
		Symlink("pts/ptmx", at("ptmx")),
		Mount{Kind: KindTmpfs, Target: at("shm"), Writable: true, Mode: fs.ModeSticky | 0o777, Size: m.Size, NoExec: m.NoExec},
	)
	for _, part := range list {
		if err := r.Add(part); err != nil {
			return err
		}
	}
	pts, err := newFilesystem("devpts", unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NOEXEC, "ptmxmode", "0666", "mode", "0620")
	if err != nil {
		return err
	}
	defer unix.Close(pts)
	return r.attach(pts, true, at("pts"))
}
