package mounts

import (
	"io/fs"
	"os"
	"slices"
)

// outsideUsr are the parts of packages that lie in /var, and what /sys says of
// processors and memory. The rest of /sys has serial numbers and hardware addresses.
var outsideUsr = [...]string{
	"/var/lib/texmf", "/var/lib/ghostscript", "/var/lib/gems", "/var/lib/ghc", "/var/lib/aspell", "/var/lib/dictionaries-common",
	"/var/lib/xml-core", "/var/lib/sgml-base", "/var/lib/libreoffice", "/var/lib/dpkg",
	"/sys/devices/system/cpu", "/sys/devices/system/node",
}

// System returns what programs need from this host: /usr and the parts of /etc, /var
// and /sys that hold no secrets, read-only; /bin and /lib as the host has them; and a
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
	for _, dir := range outsideUsr {
		if _, err := os.Stat(dir); err == nil {
			list = append(list, Mount{Source: dir, Target: dir, Optional: true})
		}
	}
	// Clipped, so that two appends to one result cannot overwrite each other.
	return slices.Clip(append(list,
		Mount{Kind: KindProc, Target: "/proc"},
		Mount{Kind: KindDev, Target: "/dev"},
		Mount{Kind: KindTmpfs, Target: "/tmp", Writable: true, Mode: fs.ModeSticky | 0o777},
	))
}
