package private

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// A merger moves the refs of one of the host's repositories as the box has moved them in its copy.
type merger struct {
	*arrival
	dir       string
	host      side
	base, box *refs.State
	rebased   []string // the branches of the rebases that the user has begun
	failure   error    // the first thing that git refused
}

// refs moves the refs of one repository by compare-and-swap. A ref that the user has moved too arrives under nsbox/.
func (a *arrival) refs(ctx context.Context, dir string, checkouts []*checkout) error {
	if !a.hasChanged(dir, repo.Ref) && !slices.ContainsFunc(checkouts, func(c *checkout) bool { return c.stray || a.hasChanged(c.dir, repo.Ref) }) {
		return nil
	}
	m := &merger{arrival: a, dir: dir}
	if err := m.readHost(ctx); err != nil {
		return err
	}
	m.base, m.box = m.host.readImage(ctx, a.base, dir), m.host.readImage(ctx, a.box, dir)
	if err := cmp.Or(m.base.Err, m.box.Err); err != nil {
		return err
	} else if m.box.Damaged && !m.base.Damaged || m.box.Values["HEAD"] == "" {
		return fmt.Errorf("the refs in %q are damaged", dir) // those that cannot be read would pass for deleted ones
	}
	m.findRebases()
	// The branches come first, since a HEAD follows only one that has arrived.
	var moves []refs.Move
	for _, move := range m.changes() {
		if move.Name != "HEAD" && m.host.Values[move.Name] == move.From && !m.isInUse(move.Name) {
			moves = append(moves, move)
		}
	}
	if err := m.do(ctx, moves, true); err != nil {
		return err
	}
	aside := m.collisions()
	moves, notes := nil, map[string]error{}
	for _, c := range checkouts {
		moves = append(moves, m.follow(c, aside)...)
	}
	for _, name := range slices.Sorted(maps.Keys(aside)) {
		move, note := m.stepAside(name, aside[name])
		moves, notes[move.Name] = append(moves, move), note
	}
	if err := m.do(ctx, moves, false); err != nil {
		return err
	}
	for _, move := range moves {
		if m.host.Values[move.Name] != move.To {
			return cmp.Or(m.failure, fmt.Errorf("%q could not be set", move.Name))
		} else if note := notes[move.Name]; note != nil {
			m.note(note)
		}
	}
	a.settle(dir, repo.Ref)
	return nil
}

func (m *merger) readHost(ctx context.Context) (err error) {
	m.host, err = readSide(ctx, m.Git, m.onHostAt(m.dir))
	return err
}

// rebasedBranches returns the branches that a rebase is under way on, in one git directory, by the files that name them.
func rebasedBranches(gitDir string) map[string]string {
	branches := map[string]string{}
	for _, name := range []string{"rebase-merge/head-name", "rebase-apply/head-name"} {
		if file, err := safefs.ReadFile(safefs.Cwd, filepath.Join(gitDir, name), unix.PathMax); err == nil {
			branches[name] = strings.TrimSpace(string(file.Data))
		}
	}
	return branches
}

// findRebases notes the branches of the rebases that the user has begun since the copy was made.
func (m *merger) findRebases() {
	for checkout := range m.host.Heads {
		dir := m.dir
		if checkout != "" {
			dir = filepath.Join(dir, "worktrees", checkout)
		}
		for name, branch := range rebasedBranches(m.onHostAt(dir)) {
			if branch != strings.TrimSpace(m.arrival.base[dir][name].data) {
				m.rebased = append(m.rebased, branch)
			}
		}
	}
}

// changes returns what the box has done to the refs, but for the stash.
func (m *merger) changes() (moves []refs.Move) {
	names := maps.Clone(m.base.Values)
	maps.Copy(names, m.box.Values)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		if from, to := m.base.Values[name], m.box.Values[name]; from != to && name != refs.Stash && to != refs.Broken {
			moves = append(moves, refs.Move{Name: name, From: from, To: to})
		}
	}
	return moves
}

// isInUse reports whether the user has checked a branch out since the copy was made, where the box has not,
// or has begun to rebase it. Git rebase --abort would put the branch back, without the box's commits.
func (m *merger) isInUse(branch string) bool {
	for name, head := range m.host.Heads {
		if head == branch && m.base.Heads[name] != branch && m.box.Heads[name] != branch {
			return true
		}
	}
	return slices.Contains(m.rebased, branch)
}

// do has git make the moves, and reads what came of them.
func (m *merger) do(ctx context.Context, moves []refs.Move, withStashes bool) error {
	work := refs.Work{Repository: m.host.git, Snapshot: m.host.view, Moves: moves, Message: m.reflogMessage(moves)}
	if withStashes {
		work.Stashes, work.Dropped = m.stashes()
		work.SetStashes = !slices.Equal(work.Stashes, m.host.Stashes)
	}
	if len(moves) == 0 && !work.SetStashes {
		return nil
	}
	before := m.host
	var refused []string
	err := m.noting(m.dir, repo.Ref, func() (err error) { refused, err = work.Do(ctx); return err })
	if len(refused) > 0 {
		err = errors.Join(err, fmt.Errorf("objects are missing for %q", refused))
	}
	m.failure = cmp.Or(m.failure, err) // a ref that the user has just moved is no failure
	if err := m.readHost(ctx); err != nil {
		return err
	}
	for _, move := range moves {
		if m.host.Values[move.Name] == move.To {
			m.moved(m.dir, move)
		}
	}
	for _, stash := range work.Dropped {
		if refs.HasStash(before.Stashes, stash) {
			m.moved(m.dir, refs.Move{Name: refs.Stash, From: stash.ID})
		}
	}
	for _, stash := range work.Stashes {
		if !refs.HasStash(before.Stashes, stash) {
			if !refs.HasStash(m.host.Stashes, stash) {
				return cmp.Or(err, errors.New("a stash could not be stored"))
			}
			m.moved(m.dir, refs.Move{Name: refs.Stash, To: stash.ID})
		}
	}
	return nil
}

// reflogMessage words a switch of branches as git does, since git checkout - looks for that in the reflog.
func (m *merger) reflogMessage(moves []refs.Move) string {
	if at := slices.IndexFunc(moves, func(move refs.Move) bool { return move.Name == "HEAD" }); at >= 0 {
		return "checkout: moving from " + strings.TrimPrefix(moves[at].From, "refs/heads/") + " to " + strings.TrimPrefix(moves[at].To, "refs/heads/")
	}
	return "nsbox: from box " + m.Box
}

func (a *arrival) moved(dir string, move refs.Move) {
	if refs.IsListed(move.Name) {
		a.report.Events = append(a.report.Events, repo.RefMoved(a.onHostAt(dir), move.Name, move.From, move.To))
	}
}

// stashes returns the host's list with the box's changes, and those that the box has dropped.
func (m *merger) stashes() (list, dropped []refs.Entry) {
	dropped = []refs.Entry{}
	for _, stash := range m.host.Stashes {
		if refs.HasStash(m.base.Stashes, stash) && !refs.HasStash(m.box.Stashes, stash) {
			dropped = append(dropped, stash)
		} else {
			list = append(list, stash)
		}
	}
	for _, stash := range m.box.Stashes {
		if !refs.HasStash(m.base.Stashes, stash) && !refs.HasStash(list, stash) {
			list = append(list, stash)
		}
	}
	return list, dropped
}

// collisions returns the values that the box gave to refs, and that did not arrive.
func (m *merger) collisions() map[string]string {
	aside := map[string]string{}
	for _, move := range m.changes() {
		// A remote-tracking ref can be fetched again, and a name such as ORIG_HEAD holds no work.
		matters := strings.HasPrefix(move.Name, "refs/") && !strings.HasPrefix(move.Name, "refs/remotes/")
		switch {
		case !matters || m.host.Values[move.Name] == move.To:
		case refs.IsObjectID(move.To):
			aside[move.Name] = move.To
		default:
			m.note(hint.Errorf("the box deleted or redirected %q, which you have moved or are using, so it stays", move.Name))
		}
	}
	return aside
}

// stepAside returns the move that keeps the box's value of a ref under nsbox/, and what to tell the user once it is made.
func (m *merger) stepAside(name, commit string) (_ refs.Move, note error) {
	kind, short := "refs/heads/", strings.TrimPrefix(strings.TrimPrefix(name, "refs/heads/"), "refs/")
	if tag, isTag := strings.CutPrefix(name, "refs/tags/"); isTag {
		kind, short = "refs/tags/", tag
	}
	short = refs.ForkBranch + strings.ReplaceAll(short, "/", "-") + "-" + m.Box
	// It may have arrived there at an earlier turn. If the user has gone on from there, it needs yet another name.
	from := m.host.Values[kind+short]
	if from != "" && from != commit && from != m.base.Values[name] {
		short, from = short+"-"+commit[:8], ""
	}
	where := ""
	if m.dir != "." {
		where = fmt.Sprintf(" in %q", m.onHostAt(m.dir))
	}
	note = hint.Errorf("%q%s could not move as it did in the box, since you have moved it or are using it, so the box's version is %s", name, where, short).
		Hint("compare them: git log --oneline --graph HEAD %s", short)
	return refs.Move{Name: kind + short, From: from, To: commit}, note
}

// follow decides whether the HEAD of a checkout follows the box's. It returns the move of the main checkout's HEAD.
// It adds a detached HEAD that cannot arrive to aside.
func (m *merger) follow(c *checkout, aside map[string]string) (moves []refs.Move) {
	base, box, host := m.base.Heads[headName(c.dir)], m.box.Heads[headName(c.dir)], m.host.Heads[headName(c.dir)]
	c.head, c.commit = refs.Move{Name: "HEAD", From: host, To: box}, m.box.Resolve(box)
	hasMoved := box != base || m.box.Resolve(box) != m.base.Resolve(base)
	isValid := refs.IsObjectID(box) || strings.HasPrefix(box, "refs/")
	switch {
	case c.stray && m.final:
		stray := repo.Stray{GitDir: m.onHostAt(m.dir), Tree: c.tree, Commit: c.commit}
		if m.isInCopy(c.tree) {
			stray.Files = m.path(gitName, c.tree[len(m.GitDir):])
		}
		m.report.Strays = append(m.report.Strays, stray)
		return nil
	case c.stray || !hasMoved:
		return nil
	case !isValid || host != base && host != box || m.host.Resolve(box) != m.box.Resolve(box):
		c.stays = true
		if refs.IsObjectID(box) {
			aside["HEAD"+strings.TrimSuffix("-"+headName(c.dir), "-")] = box
		}
	case host != box && !repo.IsRecord(c.dir):
		moves = append(moves, c.head)
	}
	return moves
}
