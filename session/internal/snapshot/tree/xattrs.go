package tree

import (
	"encoding/binary"
	"errors"
	"iter"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// Xattrs are the extended attributes and ACLs of a file or folder, in the order of their names. They are one string,
// so that they compare with == and cost little where there are none. Each is its name, a NUL, the length of its
// value in four bytes, and the value.
type Xattrs string

// maxXattrs bounds the bytes that are kept for one file. The kernel allows 64 KiB for a value, and for all names.
const maxXattrs = 256 << 10

// ReadXattrs returns the attributes of an open file that its owner may set. It skips those that only the system sets,
// such as SELinux labels. The descriptor must not have O_PATH.
func ReadXattrs(fd int) (Xattrs, error) {
	buf := chunks.Get().(*[ChunkSize]byte)
	defer chunks.Put(buf)
	// Asking for the size first spares the kernel a large buffer for the many files that have none.
	size, err := unix.Flistxattr(fd, nil)
	if size > 0 && err == nil {
		size, err = unix.Flistxattr(fd, buf[:])
	}
	if size == 0 || errors.Is(err, unix.ENOTSUP) || errors.Is(err, unix.E2BIG) {
		return "", nil
	} else if err != nil {
		return "", err
	}
	var all []byte
	for _, name := range slices.Sorted(strings.SplitSeq(string(buf[:size]), "\x00")) {
		if !strings.HasPrefix(name, "user.") && !strings.HasPrefix(name, "system.posix_acl_") {
			continue
		}
		size, err := unix.Fgetxattr(fd, name, buf[:])
		if err == nil && len(all)+size <= maxXattrs {
			all = append(binary.BigEndian.AppendUint32(append(all, name+"\x00"...), uint32(size)), buf[:size]...)
		} else if err != nil && !errors.Is(err, unix.ENODATA) { // it was removed since the listing
			return "", err
		}
	}
	return Xattrs(all), nil
}

// All yields each name and its value.
func (x Xattrs) All() iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for rest := string(x); ; {
			name, after, _ := strings.Cut(rest, "\x00")
			if len(after) < 4 {
				return
			}
			end := 4 + int64(binary.BigEndian.Uint32([]byte(after[:4])))
			if end > int64(len(after)) || !yield(name, []byte(after[4:end])) {
				return
			}
			rest = after[end:]
		}
	}
}
