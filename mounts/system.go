package mounts

import (
	"io/fs"
	"os"
	"slices"
)

// System returns what programs need from this host: /usr and the parts of /etc
// that hold no secrets, read-only; /bin and /lib as the host has them; and a
// /proc, /dev and /tmp of the box's own. A settings file in /etc, such as npmrc
// or gitconfig, is shown [WithoutCredentials].
func System() []Mount {
	list := append(make([]Mount, 0, 96), ReadOnly("/usr", "/usr"))
	for _, dir := range []string{"/bin", "/sbin", "/lib", "/lib32", "/lib64", "/libx32"} {
		if link, err := os.Readlink(dir); err == nil {
			list = append(list, Symlink(link, dir))
		} else if !os.IsNotExist(err) { // a host without the /usr merge
			list = append(list, ReadOnly(dir, dir))
		}
	}
	list = append(list, etc("/etc")...)
	// Clipped, so that two appends to one result cannot overwrite each other.
	return slices.Clip(append(list,
		Mount{Kind: KindProc, Target: "/proc"},
		Mount{Kind: KindDev, Target: "/dev"},
		Mount{Kind: KindTmpfs, Target: "/tmp", Writable: true, Mode: fs.ModeSticky | 0o777},
	))
}
