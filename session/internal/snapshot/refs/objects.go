package refs

import (
	"context"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const maxAlternates = 16

// objectFolders returns the repository's folder of objects, and the folders that its alternates file names.
func (r Repository) objectFolders(v View) (folders []hostgit.Folder) {
	own := filepath.Join(r.Project.Path, r.Dir, "objects")
	paths := []string{own}
	for line := range strings.Lines(v.Text(tree.Join(r.Dir, "objects/info/alternates"))) {
		paths = append(paths, project.From(own, line))
	}
	resolver := hostpath.NewStrictResolver(r.Project.Path)
	for _, path := range paths[:min(len(paths), maxAlternates)] {
		found, err := resolver.Resolve(path)
		if err != nil || filepath.Base(found.Real) != "objects" || !found.Mode.IsDir() {
			continue
		}
		// A box may have written the alternates file, so only the objects of a real repository are shown to git.
		if _, err := os.Lstat(filepath.Join(found.Real, "../HEAD")); err == nil || path == own {
			folders = append(folders, hostgit.Folder{Path: found.Real})
		}
	}
	return folders
}

// incomplete returns the IDs whose object is missing, or leads to a missing object.
func (m *mover) incomplete(ctx context.Context, ids []string) (map[string]bool, error) {
	bad := map[string]bool{}
	if len(ids) == 0 {
		return bad, nil
	}
	out, err := m.Run(ctx, strings.Join(ids, "\n")+"\n", "cat-file", "--batch-check=%(objectname)")
	if err != nil {
		return nil, err
	}
	var present []string
	for line := range strings.Lines(out) {
		if id, missing := strings.CutSuffix(strings.TrimSpace(line), " missing"); missing {
			bad[id] = true
		} else {
			present = append(present, id)
		}
	}
	if m.connected(ctx, present...) {
		return bad, nil
	}
	for _, id := range present {
		bad[id] = !m.connected(ctx, id)
	}
	return bad, ctx.Err()
}

// connected runs the check that git runs after a fetch: every object that the given ones lead to must exist. Git skips
// those that a ref leads to already. Any failure counts as a missing object, so that no ref moves in doubt.
func (m *mover) connected(ctx context.Context, ids ...string) bool {
	return m.hasObjects(ctx, m.Repository, strings.Join(ids, "\n"), "--stdin", "--not", "--all")
}

// hasObjects reports whether git can read all the objects that some arguments of git rev-list lead to.
func (m *mover) hasObjects(ctx context.Context, g hostgit.Repository, input string, args ...string) bool {
	if m.partial {
		return true
	}
	_, err := g.Run(ctx, input, append([]string{"rev-list", "--objects", "--quiet", "--single-worktree", "--ignore-missing"}, args...)...)
	return err == nil
}

// isPartial reports whether a git directory is a partial clone, which lacks objects on purpose.
func isPartial(dir *tree.Node) bool {
	for file := range tree.Pairs(dir.Find("objects/pack"), nil) {
		if strings.HasSuffix(file.Name, ".promisor") {
			return true
		}
	}
	return false
}
