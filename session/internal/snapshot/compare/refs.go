package compare

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const (
	maxRefSize        = 4 << 10
	maxPackedRefsSize = 64 << 20
)

// A Repository is what changed in one .git folder.
type Repository struct {
	Path  string `json:"path"`
	Files int    `json:"files"` // changed, added or deleted
	Refs  []Ref  `json:"refs"`
}

// A Ref is a branch, tag or HEAD that moved. Old and New are an object's ID, a ref's name, "?" for what
// cannot be read as either, or empty where the ref does not exist.
type Ref struct {
	Name string `json:"name"`
	Old  string `json:"old"`
	New  string `json:"new"`
}

// summarizeGit reads refs from files. Running git would obey the config that the box wrote.
func (r *Report) summarizeGit(ctx context.Context) error {
	for _, ch := range r.found.Changes {
		dir, _, ok := project.SplitGit(ch.gitPath)
		if r.found.project.GitDir {
			dir = "."
		}
		if !ok || ch.Implied || ch.Routine() {
			continue
		}
		if n := len(r.Repositories); n == 0 || r.Repositories[n-1].Path != dir {
			r.Repositories = append(r.Repositories, Repository{Path: dir, Refs: r.movedRefs(ctx, dir)})
		}
		r.Repositories[len(r.Repositories)-1].Files++
	}
	return ctx.Err()
}

func (r *Report) movedRefs(ctx context.Context, dir string) []Ref {
	moved := []Ref{}
	oldDir, newDir := r.found.Before.Find(dir), r.found.After.Find(dir)
	if newDir.Omitted() {
		return moved
	}
	before := readRefs(ctx, oldDir, func(_ string, n *tree.Node) ([]byte, error) { return r.oldContent(n) })
	after := readRefs(ctx, newDir, func(name string, n *tree.Node) ([]byte, error) { return r.newContent(tree.Join(dir, name), n) })
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		path := tree.Join(dir, name)
		if before[name] != after[name] && r.found.Only.covers(path) && !slices.Contains(r.found.Spared, path) {
			moved = append(moved, Ref{name, before[name], after[name]})
		}
	}
	return moved
}

func readRefs(ctx context.Context, gitDir *tree.Node, read func(string, *tree.Node) ([]byte, error)) map[string]string {
	text := func(name string, n *tree.Node, limit int64) string {
		if !n.HasContent() || n.Size > limit || ctx.Err() != nil {
			return ""
		}
		data, _ := read(name, n) // shows as "?"
		return string(data)
	}
	refs := ParsePackedRefs(text("packed-refs", gitDir.Child("packed-refs"), maxPackedRefsSize))
	var loose func(string, *tree.Node)
	loose = func(name string, n *tree.Node) {
		if n == nil {
			return
		}
		if !n.IsDir() {
			refs[name] = cmp.Or(ParseRef(text(name, n, maxRefSize)), "?")
		}
		for _, child := range n.Children {
			loose(name+"/"+child.Name, child)
		}
	}
	loose("HEAD", gitDir.Child("HEAD"))
	loose("refs", gitDir.Child("refs"))
	return refs
}

// ParsePackedRefs returns the object IDs in a packed-refs file, by name.
func ParsePackedRefs(text string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); IsObjectID(id) && strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs
}

// ParseRef returns the object ID or the name in a loose ref, or "".
func ParseRef(text string) string {
	text = strings.TrimSpace(text)
	if name, ok := strings.CutPrefix(text, "ref:"); ok {
		return strings.TrimSpace(name)
	} else if IsObjectID(text) {
		return text
	}
	return ""
}

// IsObjectID reports whether s is a full SHA-1 or SHA-256 name of a git object.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}
