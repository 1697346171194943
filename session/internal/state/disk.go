package state

import (
	"io/fs"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// DiskUse returns the bytes of disk that a folder takes, as far as it can be read. It follows no link in the folder.
// Each hard link to a file counts for its share, so the figures of several folders add up.
func DiskUse(dir string) (size int64) {
	_ = filepath.WalkDir(dir+"/", func(path string, entry fs.DirEntry, err error) error {
		var st unix.Stat_t
		if err != nil || unix.Lstat(path, &st) != nil {
			return nil //nolint:nilerr // the rest still counts
		}
		if entry.IsDir() {
			st.Nlink = 1
		}
		size += st.Blocks * 512 / max(int64(st.Nlink), 1)
		return nil
	})
	return size
}
