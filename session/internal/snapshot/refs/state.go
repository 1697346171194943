// Package refs reads a repository's refs out of a tree, and moves them by value.
//
// Git keeps a ref in a file of its own, in packed-refs or in a reftable, and moves it between them at any time. Those
// files also hold the refs of other worktrees. Restoring the files would therefore take back far too much.
package refs

import (
	"bytes"
	"context"
	"io"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const (
	// Stash is the ref whose log is the list of stashes.
	Stash = "refs/stash"
	// ForkBranch begins the name of each branch on which a fork's commits arrive.
	ForkBranch = "nsbox/"
	// Broken is the value of a ref that cannot be read.
	Broken = "?"

	maxFileSize = 64 << 20
)

// A State is a repository's refs at one time.
type State struct {
	Values   map[string]string // an object's ID or a ref's name, by name
	Stashes  []Entry
	Heads    map[string]string // the value of each HEAD, by the name of the worktree's record, which is "" for the main checkout
	Reftable bool
	Damaged  bool  // git would refuse it, or a part of it
	Err      error // why a reftable could not be read
}

// Resolve returns the commit that a HEAD with that value has checked out, or "".
func (s *State) Resolve(head string) string {
	if IsObjectID(head) {
		return head
	}
	return s.Values[head]
}

// An Entry is a line of a reflog. Lists of them begin with the oldest.
type Entry struct{ ID, Message string }

// A View is a tree together with a function that reads the content of its files.
type View struct {
	Root *tree.Node
	Copy func(to io.Writer, path string, n *tree.Node) error
}

// Read returns a file's content.
func (v View) Read(path string, n *tree.Node) ([]byte, error) {
	var content bytes.Buffer
	if err := v.Copy(&content, path, n); err != nil {
		return nil, err
	}
	return content.Bytes(), nil
}

// Text returns a file's content. A file that is missing, unreadable or huge is empty.
func (v View) Text(path string) string {
	n := v.Root.Find(path)
	if !n.HasContent() || n.Size > maxFileSize {
		return ""
	}
	data, _ := v.Read(path, n)
	return string(data)
}

// Worktrees returns the names of the linked worktrees of a git directory, which are the folders in its "worktrees".
func (v View) Worktrees(dir string) (names []string) {
	for record := range tree.Pairs(v.Root.Find(tree.Join(dir, "worktrees")), nil) {
		if record.IsDir() {
			names = append(names, record.Name)
		}
	}
	return names
}

// IsRepository reports whether git would take a folder for a git directory.
func IsRepository(n *tree.Node) bool {
	return n.Child("HEAD") != nil && n.Child("objects").IsDir() && n.Child("refs").IsDir()
}

// A Repository is a git directory in a project.
type Repository struct {
	Project *project.Project
	Dir     string                       // relative to the project
	Git     func() (*hostgit.Git, error) // called only if git is needed
}

// Read returns the refs that the repository has in a view.
func (r Repository) Read(ctx context.Context, v View) *State {
	dir := v.Root.Find(r.Dir)
	s := &State{Values: map[string]string{}, Heads: map[string]string{}, Reftable: dir.Child("reftable").IsDir()}
	if s.Reftable {
		s.Err = r.readTables(ctx, v, s)
	} else {
		r.readFiles(v, s)
	}
	s.Damaged = s.Damaged || s.Err != nil || !IsRepository(dir) || s.Values["HEAD"] == ""
	if top := s.Values[Stash]; IsObjectID(top) && len(s.Stashes) == 0 {
		s.Stashes = []Entry{{ID: top}}
	}
	return s
}

func (r Repository) readFiles(v View, s *State) {
	in := func(name string) string { return tree.Join(r.Dir, name) }
	packed := v.Root.Find(in("packed-refs"))
	text := v.Text(in("packed-refs"))
	var sound bool
	s.Values, sound = ParsePacked(text)
	s.Damaged = packed != nil && (!sound || !packed.HasContent() || int64(len(text)) != packed.Size)
	var loose func(string, *tree.Node)
	loose = func(name string, n *tree.Node) {
		if n == nil || strings.HasSuffix(name, ".lock") {
			return
		}
		switch {
		case n.IsDir():
		case name == "HEAD" || isName(name):
			s.Values[name] = ParseLoose(v.Text(in(name)))
		default:
			s.Values[name] = Broken
		}
		s.Damaged = s.Damaged || n.Omitted() || !n.IsDir() && s.Values[name] == Broken
		for _, child := range n.Children {
			loose(name+"/"+child.Name, child)
		}
	}
	loose("HEAD", v.Root.Find(r.Dir).Child("HEAD"))
	loose("refs", v.Root.Find(r.Dir).Child("refs"))
	if s.Values[Stash] != "" {
		s.Stashes = ParseLog(v.Text(in("logs/" + Stash)))
	}
	s.Heads[""] = s.Values["HEAD"]
	for _, name := range v.Worktrees(r.Dir) {
		s.Heads[name] = ParseLoose(v.Text(in("worktrees/" + name + "/HEAD")))
	}
}
