package mounts

import (
	"errors"
	"io/fs"
	"strconv"

	"golang.org/x/sys/unix"
)

// cloneTree returns a detached copy of the mounts at and beneath a path.
func cloneTree(dir int, name string) (int, error) {
	return unix.OpenTree(dir, name, unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_RECURSIVE|unix.AT_EMPTY_PATH)
}

// moveMount attaches tree. It does not follow a link at name.
func moveMount(tree, dir int, name string) error {
	return unix.MoveMount(tree, "", dir, name, unix.MOVE_MOUNT_F_EMPTY_PATH)
}

// newFilesystem returns a detached mount. Options come as key, value, key, value.
func newFilesystem(kind string, attrs int, options ...string) (int, error) {
	config, err := unix.Fsopen(kind, unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	for options = append(options, "source", kind); len(options) > 0; options = options[2:] {
		if err := unix.FsconfigSetString(config, options[0], options[1]); err != nil {
			return -1, err
		}
	}
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	return unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, attrs)
}

func newTmpfs(mode uint32, size int64, attrs int) (int, error) {
	options := []string{"mode", strconv.FormatUint(uint64(mode), 8)}
	if size > 0 {
		options = append(options, "size", strconv.FormatInt(size, 10))
	}
	return newFilesystem("tmpfs", attrs|unix.MOUNT_ATTR_NOSUID|unix.MOUNT_ATTR_NODEV, options...)
}

func mountID(fd int) (uint64, error) {
	var st unix.Statx_t
	err := unix.Statx(fd, "", unix.AT_EMPTY_PATH, unix.STATX_MNT_ID, &st)
	return st.Mnt_id, err
}

func isFolder(fd int) (bool, error) {
	var st unix.Stat_t
	err := unix.Fstat(fd, &st)
	return st.Mode&unix.S_IFMT == unix.S_IFDIR, err
}

func dup(fd int) (int, error) { return unix.FcntlInt(uintptr(fd), unix.F_DUPFD_CLOEXEC, 0) }

func readlink(dir int, name string) (string, error) {
	var buf [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buf[:])
	return string(buf[:max(n, 0)]), err
}

func ignoreExist(err error) error {
	if errors.Is(err, unix.EEXIST) {
		return nil
	}
	return err
}

// permissions turns mode into the kernel's bits, or returns byDefault for zero.
func permissions(mode fs.FileMode, byDefault uint32) uint32 {
	if mode == 0 {
		return byDefault
	}
	bits := uint32(mode.Perm())
	if mode&fs.ModeSticky != 0 {
		bits |= unix.S_ISVTX
	}
	if mode&fs.ModeSetuid != 0 {
		bits |= unix.S_ISUID
	}
	if mode&fs.ModeSetgid != 0 {
		bits |= unix.S_ISGID
	}
	return bits
}
