// Package hostpath looks at the host's paths without trusting what a box could
// have left there.
package hostpath

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Path is a resolved host path.
type Path struct {
	// Real has no links in it. Bind it with NoFollow, so that a link swapped
	// in later fails the start.
	Real string

	// Mode holds the permissions, and fs.ModeDir or, for anything that is
	// neither a folder nor a regular file, fs.ModeIrregular.
	Mode fs.FileMode

	// Size is the size that lstat gave.
	Size int64

	// Links make the original spelling lead to Real in a box. They leave out
	// every link that a box could have made or chosen.
	Links []mounts.Mount

	// Loose is the first link in the path that a box could replace, if any.
	Loose string
}

// EscapeError reports a link that a box could have made, and that leads out of
// the folder which the box could write.
type EscapeError struct {
	Link   string // the real path of the link
	Folder string // the writable folder that holds it
}

func (e *EscapeError) Error() string { return e.Unwrap().Error() }

func (e *EscapeError) Unwrap() error {
	return hint.Errorf("the link %q leads out of %q, where a box could have made it", e.Link, e.Folder).
		Hint("if the link is yours, name the path that it points to instead")
}

// Resolver resolves paths, and asks the kernel about each component only once.
// It serves one plan, and is not safe for concurrent use.
type Resolver struct {
	writable []string
	strict   bool // no link in a writable folder is followed
	nodes    map[entry]node
}

type entry struct{ dir, name string }

type node struct {
	path string
	mode fs.FileMode
	size int64
	link string
	err  error
}

// NewResolver returns a resolver that knows the folders a box can write.
func NewResolver(writable ...string) *Resolver {
	r := &Resolver{nodes: make(map[entry]node, 64)}
	for _, dir := range writable {
		r.AddWritable(dir)
	}
	return r
}

// NewStrictResolver is [NewResolver] for paths that the user did not name. It
// refuses every link in a writable folder, even one that stays inside it.
func NewStrictResolver(writable ...string) *Resolver {
	r := NewResolver(writable...)
	r.strict = true
	return r
}

// AddWritable names one more folder that a box can write, by any absolute
// spelling. The folder need not exist yet.
func (r *Resolver) AddWritable(dir string) {
	if p, _ := r.Resolve(dir); p.Real != "" {
		dir = p.Real
	}
	r.writable = append(r.writable, filepath.Clean(dir))
}

// With returns a resolver that takes one more real folder for writable.
func (r *Resolver) With(dir string) *Resolver {
	return &Resolver{writable: append(slices.Clip(r.writable), dir), strict: r.strict, nodes: r.nodes}
}

// Writable returns the innermost writable folder that is or holds the real
// path, or "" if there is none.
func (r *Resolver) Writable(real string) string {
	found := ""
	for _, dir := range r.writable {
		if len(dir) > len(found) && Within(dir, real) {
			found = dir
		}
	}
	return found
}

// HoldsWritable reports whether the real path is a writable folder or a parent
// of one.
func (r *Resolver) HoldsWritable(real string) bool {
	return slices.ContainsFunc(r.writable, func(dir string) bool { return Within(real, dir) })
}

// Resolve follows the links in an absolute path. A link in a writable folder
// that leads out of that folder gives an [*EscapeError]. If the path does not
// exist, the error matches [fs.ErrNotExist], and Real and Links still say where
// it would be.
func (r *Resolver) Resolve(path string) (Path, error) {
	if !filepath.IsAbs(path) {
		return Path{}, fmt.Errorf("%q is not an absolute path", path)
	}
	w := walk{Resolver: r, at: Path{Real: "/", Mode: fs.ModeDir | 0o755}}
	err := w.follow(path)
	for i, link := range w.suspects {
		if r.strict {
			return Path{}, fmt.Errorf("the link %q lies where a box can write", link.Link)
		}
		if !Within(link.Folder, w.at.Real) {
			return Path{}, &w.suspects[i]
		}
	}
	if len(w.suspects) > 0 {
		w.at.Loose = w.suspects[0].Link
	}
	if err == nil {
		return w.at, nil
	}
	if !errors.Is(err, fs.ErrNotExist) {
		w.at = Path{}
	}
	return w.at, &fs.PathError{Op: "resolve", Path: path, Err: err}
}

// walk is the state of one lookup.
type walk struct {
	*Resolver
	at       Path
	suspects []EscapeError // the links passed that a box could have made
}

func (w *walk) follow(rest string) error {
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		switch {
		case name == "":
			continue
		case !w.at.Mode.IsDir():
			return unix.ENOTDIR
		case name == ".":
			continue
		case name == "..":
			w.at.Real = filepath.Dir(w.at.Real)
			continue
		}
		n := w.lstat(w.at.Real, name)
		next := n.path
		if n.err != nil {
			w.at.Real, w.at.Mode = filepath.Join(next, rest), 0
			return n.err
		}
		if n.link == "" {
			w.at.Real, w.at.Mode, w.at.Size = next, n.mode, n.size
			continue
		}
		links++
		if links > safefs.MaxLinks {
			return unix.ELOOP
		}
		if dir := w.Writable(w.at.Real); dir != "" {
			w.suspects = append(w.suspects, EscapeError{Link: next, Folder: dir})
		} else if len(w.suspects) == 0 {
			w.at.Links = append(w.at.Links, mounts.Symlink(n.link, next))
		}
		if filepath.IsAbs(n.link) {
			w.at.Real = "/"
		}
		rest = n.link + "/" + rest
	}
	return nil
}

// lstat returns what is at name in dir.
func (r *Resolver) lstat(dir, name string) node {
	n, ok := r.nodes[entry{dir, name}]
	if ok {
		return n
	}
	path := strings.TrimSuffix(dir, "/") + "/" + name
	n.path = path
	var st unix.Stat_t
	if n.err = unix.Lstat(path, &st); n.err == nil {
		n.mode, n.size = fs.FileMode(st.Mode)&fs.ModePerm, st.Size
		switch st.Mode & unix.S_IFMT {
		case unix.S_IFREG:
		case unix.S_IFDIR:
			n.mode |= fs.ModeDir
		case unix.S_IFLNK:
			n.link, n.err = os.Readlink(path)
		default:
			n.mode |= fs.ModeIrregular
		}
	}
	r.nodes[entry{dir, name}] = n
	return n
}

// Within reports whether path is dir or lies beneath it. It compares text, so
// both must be clean and absolute.
func Within(dir, path string) bool {
	rest, ok := strings.CutPrefix(path, dir)
	return ok && dir != "" && (rest == "" || rest[0] == '/' || dir == "/")
}

// WithinAny is [Within] for any of dirs.
func WithinAny(dirs []string, path string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return Within(dir, path) })
}

// Overlap reports whether one path is [Within] the other.
func Overlap(a, b string) bool { return Within(a, b) || Within(b, a) }
