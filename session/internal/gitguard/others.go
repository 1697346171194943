package gitguard

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// spareWorktrees keeps `git gc` from the read-only records of other worktrees,
// where it would fail to lock HEAD. One can be added at any time. This is the
// variable of `git -c`: with $GIT_CONFIG_COUNT, an agent that filters out names
// with KEY would break git.
const spareWorktrees = "'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never'"

// otherWorktrees lists the records of worktrees that the box cannot see, and
// which `git worktree prune` would therefore delete.
func (p *Plan) otherWorktrees(common dir) ([]string, error) {
	if !common.isFolder("worktrees") {
		return nil, nil
	}
	all, err := openDir(common.join("worktrees"))
	if safefs.Missing(err) {
		return nil, nil // the user has just removed the last one
	}
	if err != nil {
		return nil, err
	}
	defer all.close()
	names, err := all.list()
	if err != nil {
		return nil, err
	}
	var others []string
	for _, name := range names {
		path := all.join(name)
		back, ok := readPointer(path, "gitdir")
		if ok && path != p.scope.gitDir && !hostpath.WithinAny(p.scope.writable, back) && unix.Access(back, unix.F_OK) == nil {
			others = append(others, path)
		}
	}
	if len(others) > maxWorktrees {
		return nil, hint.Errorf("%q lists over %d worktrees", all.path, maxWorktrees).Hint("remove those that you do not use")
	}
	return others, nil
}

// newWorktrees returns the records of unseen worktrees that have been added since
// its last call, or since the start.
func (g *Guard) newWorktrees() (added []string) {
	if g.record.common == "" || hostpath.WithinAny(g.record.readOnly, g.record.common) {
		return nil
	}
	all, err := g.anchors.openDir(g.record.common + "/worktrees")
	if err != nil {
		return nil // most repositories have none
	}
	defer all.close()
	names, _ := all.list() // the sweep reports a folder that cannot be listed
	known := map[string]bool{}
	for _, a := range slices.Concat(g.readOnlyDirs, g.lateWorktrees) {
		known[a.id] = true
	}
	for _, name := range names {
		st, err := all.stat(name)
		if err != nil || known[identity(&st)] || len(g.lateWorktrees) >= maxWorktrees || !g.isUnseenWorktree(all.join(name)) {
			continue
		}
		if a, err := g.anchors.hold(all.join(name)); err == nil {
			g.lateWorktrees, added = append(g.lateWorktrees, a), append(added, a.path)
		}
	}
	return added
}

// isUnseenWorktree asks the worktree itself, since the box can write any path into a record.
func (g *Guard) isUnseenWorktree(record string) bool {
	back, ok := g.anchors.readPointer(record, "gitdir")
	if !ok || record == g.record.gitDir || hostpath.WithinAny(g.record.writable, back) {
		return false
	}
	if g.anchors.current(record) != record {
		return false // the repository has moved, and another may have taken its path
	}
	named, ok := parseGitFile(readEntry(filepath.Dir(back), ".git"))
	return ok && filepath.Clean(from(filepath.Dir(back), named)) == record
}
