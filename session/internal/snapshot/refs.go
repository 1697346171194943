package snapshot

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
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
func (d *Diff) summarizeGit(ctx context.Context) error {
	for _, ch := range d.found.changes {
		dir, _, ok := splitGit(ch.gitPath)
		if d.store.opts.GitDir {
			dir = "."
		}
		if !ok || ch.implied || ch.routine() {
			continue
		}
		if n := len(d.Repositories); n == 0 || d.Repositories[n-1].Path != dir {
			d.Repositories = append(d.Repositories, Repository{Path: dir, Refs: d.movedRefs(ctx, dir)})
		}
		d.Repositories[len(d.Repositories)-1].Files++
	}
	return ctx.Err()
}

func (d *Diff) movedRefs(ctx context.Context, dir string) []Ref {
	moved := []Ref{}
	oldDir, newDir := d.found.old.find(dir), d.found.now.find(dir)
	if newDir.omitted() {
		return moved
	}
	before := readRefs(ctx, oldDir, func(_ string, n *node) ([]byte, error) { return d.oldContent(n) })
	after := readRefs(ctx, newDir, func(name string, n *node) ([]byte, error) { return d.newContent(join(dir, name), n) })
	names := slices.AppendSeq(slices.Collect(maps.Keys(before)), maps.Keys(after))
	slices.Sort(names)
	for _, name := range slices.Compact(names) {
		if path := join(dir, name); before[name] != after[name] && d.found.only.covers(path) && !slices.Contains(d.found.spared, path) {
			moved = append(moved, Ref{name, before[name], after[name]})
		}
	}
	return moved
}

func readRefs(ctx context.Context, gitDir *node, read func(string, *node) ([]byte, error)) map[string]string {
	text := func(name string, n *node, limit int64) string {
		if !n.hasObject() || n.size > limit || ctx.Err() != nil {
			return ""
		}
		data, _ := read(name, n) // shows as "?"
		return string(data)
	}
	refs := parsePackedRefs(text("packed-refs", gitDir.child("packed-refs"), maxPackedRefsSize))
	var loose func(string, *node)
	loose = func(name string, n *node) {
		if n != nil && !n.isDir() {
			refs[name] = cmp.Or(parseRef(text(name, n, maxRefSize)), "?")
		}
		for _, kid := range n.children() {
			loose(name+"/"+kid.name, kid)
		}
	}
	loose("HEAD", gitDir.child("HEAD"))
	loose("refs", gitDir.child("refs"))
	return refs
}

func parsePackedRefs(text string) map[string]string {
	refs := map[string]string{}
	for line := range strings.Lines(text) {
		if id, name, _ := strings.Cut(strings.TrimSpace(line), " "); isObjectID(id) && strings.HasPrefix(name, "refs/") {
			refs[name] = id
		}
	}
	return refs
}

func parseRef(text string) string {
	text = strings.TrimSpace(text)
	if name, ok := strings.CutPrefix(text, "ref:"); ok {
		return strings.TrimSpace(name)
	} else if isObjectID(text) {
		return text
	}
	return ""
}

func isObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}
