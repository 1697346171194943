package mounts

import (
	"os"

	"golang.org/x/sys/unix"
)

// openSubfolder follows no link, and fails unless the folder can be both listed
// and searched, which is what the "/." is for.
func openSubfolder(parent *os.File, name string) (*os.File, error) {
	fd, err := unix.Openat2(int(parent.Fd()), name+"/.", &unix.OpenHow{
		Flags:   unix.O_RDONLY | unix.O_DIRECTORY | unix.O_CLOEXEC,
		Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), parent.Name()+"/"+name), nil
}
