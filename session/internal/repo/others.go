package repo

import (
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// spareWorktrees keeps gc and maintenance from the read-only records of other worktrees,
// where they would fail to lock HEAD. One can be added at any time. This is the
// variable of `git -c`: with $GIT_CONFIG_COUNT, an agent that filters out names
// with KEY would break git.
const spareWorktrees = "'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never' " +
	"'maintenance.reflog-expire.enabled=false'"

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
