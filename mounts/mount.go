// Package mounts describes the file tree of a box as an ordered list of plain
// data, and builds a root from such a list.
//
// Order matters: a later mount covers an earlier one. Whatever no mount makes
// writable is read-only, the root folder included.
package mounts

import "io/fs"

// Kind says what a [Mount] puts at its target.
type Kind uint8

// The kinds of mount.
const (
	KindBind    Kind = iota // the host's Source, with the mounts beneath it
	KindTmpfs               // an empty folder in memory
	KindProc                // a /proc that shows the box's processes
	KindDev                 // a /dev with null, zero, full, random, urandom, tty, pts and shm
	KindSymlink             // a link whose content is Source
	KindDir                 // an empty folder, unless one is there
	KindFile                // a file that holds Data

	// KindHidden is an unreadable mask over what is there, if anything is. It is
	// pinned too. With a Mode, it covers only a file, and with one that holds Data.
	KindHidden

	// KindPinned makes what is there, if anything is, a mount point, which cannot
	// be renamed or removed. The kernel keeps to that only in namespaces that have
	// the mount: a nested sandbox can move any mount point in a writable folder,
	// though not see or change what it covers.
	KindPinned

	// KindFuse is a folder whose files a process outside the box serves, through
	// [FuseDevice]. Source is a name that tells that process what to serve.
	KindFuse
)

// FuseDevice is the device that a [KindFuse] mount needs. The user must be able to open it.
const FuseDevice = "/dev/fuse"

// Mount is one step in building a root. The zero value of each field is the
// safe one.
type Mount struct {
	Kind Kind

	// Source is the host path of a bind, the content of a link, the name of a FUSE
	// mount, or the host's terminal that a /dev shows as its console.
	Source string

	// Target is the absolute path in the box. Missing parents are created.
	Target string

	// Writable lets the box change a bind, a FUSE mount or a tmpfs. A tmpfs that
	// is not writable still takes the mounts that follow it in the list.
	Writable bool

	// Optional skips a bind whose Source does not exist.
	Optional bool

	// NoFollow fails a bind if any part of Source is a link. Set it where a
	// box could have written a folder on the way to Source.
	NoFollow bool

	// NoExec keeps the files of a bind or a tmpfs from being executed.
	NoExec bool

	// Devices lets the box open the device nodes in a bind.
	Devices bool

	// Mode holds the permissions of a tmpfs, a folder or a file. Zero means
	// 0755, or 0644 for a file.
	Mode fs.FileMode

	// Size limits a tmpfs, or the shm folder of a /dev, in bytes. Zero means
	// the kernel's default, half of the memory.
	Size int64

	// Data is the content of a file.
	Data string
}

// Bind shows the host's source at target, writable.
func Bind(source, target string) Mount {
	return Mount{Source: source, Target: target, Writable: true}
}

// ReadOnly shows the host's source at target, read-only at every depth.
func ReadOnly(source, target string) Mount {
	return Mount{Source: source, Target: target}
}

// Tmpfs puts an empty, writable folder at target. It goes with the box.
func Tmpfs(target string) Mount {
	return Mount{Kind: KindTmpfs, Target: target, Writable: true}
}

// Symlink puts a link to source at target.
func Symlink(source, target string) Mount {
	return Mount{Kind: KindSymlink, Source: source, Target: target}
}

// File puts a read-only file that holds data at target.
func File(target, data string) Mount {
	return Mount{Kind: KindFile, Target: target, Data: data}
}

// Masked covers the file at target, if there is one, with a read-only file that
// holds data. Unlike [File], it never makes a mount point.
func Masked(target, data string) Mount {
	return Mount{Kind: KindHidden, Target: target, Data: data, Mode: 0o644}
}

// IsMasked reports whether m is like those that [Masked] returns.
func (m Mount) IsMasked() bool { return m.Kind == KindHidden && m.Mode != 0 }
