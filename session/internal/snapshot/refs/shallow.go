package refs

import (
	"context"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Shallow is the file that lists the commits whose parents git does not look for.
const Shallow = "shallow"

// NewShallow returns the commits that are shallow in a view of the repository, and were not in the snapshot.
func (w Work) NewShallow(now View) []string {
	path := tree.Join(w.Dir, Shallow)
	old := strings.Fields(w.Snapshot.Text(path))
	return slices.DeleteFunc(strings.Fields(now.Text(path)), func(id string) bool { return !IsObjectID(id) || slices.Contains(old, id) })
}

// setShallow writes the snapshot's list of shallow commits, and adds each of the given commits whose parents were never
// fetched. An undo leaves such a commit in the repository, and git would take it for corrupt if it were not listed.
func (m *mover) setShallow(ctx context.Context, list string, commits []string) error {
	for _, id := range commits {
		if m.lacksParent(ctx, id) {
			list += id + "\n"
		}
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	dir, err := safefs.Open(safefs.Cwd, m.Dir, safefs.AsFolder)
	if err != nil {
		return err
	}
	defer unix.Close(dir)
	if list == "" {
		return unix.Unlinkat(dir, Shallow, 0)
	}
	return safefs.Replace(dir, Shallow, []byte(list), safefs.Attributes{Mode: 0o644, Durable: true})
}

// lacksParent reads the commit itself, since git's other commands hide the parents of a shallow one.
func (m *mover) lacksParent(ctx context.Context, id string) bool {
	commit, _ := m.Run(ctx, "", "cat-file", "commit", id) // one that is gone needs no line
	header, _, _ := strings.Cut(commit, "\n\n")
	for line := range strings.SplitSeq(header, "\n") {
		if parent, ok := strings.CutPrefix(line, "parent "); ok && IsObjectID(parent) {
			if _, err := m.Run(ctx, "", "cat-file", "-e", parent); err != nil {
				return true
			}
		}
	}
	return false
}
