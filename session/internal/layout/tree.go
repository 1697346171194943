package layout

import (
	"io/fs"
	"os"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Tree is a finished layout.
type Tree []Entry

// Mounts returns the tree for the engine.
func (t Tree) Mounts() []mounts.Mount {
	list := make([]mounts.Mount, len(t))
	for i, e := range t {
		list[i] = e.Mount
		list[i].Writable = e.Writable && e.Origin.Kind != Guarded
	}
	return list
}

// Place is what a box has at a path.
type Place struct {
	Path  string      // the path in the box, after links
	Entry *Entry      // the mount that decides, or nil for the empty root
	Host  string      // for a bind, the path that it shows
	Info  fs.FileInfo // of Host; nil if nothing is there
}

// Executable reports whether a program of the host's is there.
func (p Place) Executable() bool {
	return p.Info != nil && p.Info.Mode().IsRegular() && p.Info.Mode()&0o111 != 0
}

// Lookup follows an absolute path as the box would, through the tree's links
// and through those in the host's folders.
func (t Tree) Lookup(path string) (place Place) {
	walk(path, func(path string) string {
		place = t.at(path)
		return place.link()
	})
	return place
}

// Deciding returns the mount that decides about a path without links, or nil for
// the empty root. It looks at no file.
func (t Tree) Deciding(path string) *Entry {
	for i := len(t) - 1; i >= 0; i-- {
		if e := &t[i]; e.Kind != mounts.KindPinned && e.Kind != mounts.KindDir && hostpath.Within(e.Target, path) {
			return e
		}
	}
	return nil
}

// at looks at a path that has no links before its last part.
func (t Tree) at(path string) Place {
	place := Place{Path: path, Entry: t.Deciding(path)}
	if e := place.Entry; e != nil && e.Kind == mounts.KindBind {
		stat := os.Lstat
		if path == e.Target { // a bind follows the links in its source
			stat = os.Stat
		}
		place.Host = e.Source + path[len(e.Target):]
		place.Info, _ = stat(place.Host)
	}
	return place
}

func (p Place) link() string {
	if p.Entry != nil && p.Entry.Kind == mounts.KindSymlink {
		return p.Entry.Source
	}
	if p.Info == nil || p.Info.Mode().Type() != fs.ModeSymlink {
		return ""
	}
	link, _ := os.Readlink(p.Host)
	return link
}

// KindName returns the word for an entry in --dry-run and why.
func (e Entry) KindName() string {
	switch {
	case e.Kind == mounts.KindBind && e.Writable:
		return "rw"
	case e.Kind == mounts.KindTmpfs && !e.Writable:
		return "ro-tmpfs"
	case e.IsMasked():
		return "masked"
	}
	return [...]string{
		mounts.KindBind: "ro", mounts.KindTmpfs: "tmpfs", mounts.KindProc: "proc", mounts.KindDev: "dev", mounts.KindSymlink: "link",
		mounts.KindDir: "dir", mounts.KindFile: "file", mounts.KindHidden: "hidden", mounts.KindPinned: "pinned",
	}[e.Kind]
}
