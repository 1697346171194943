package refs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Move gives a ref another value. An empty value means that the ref does not exist.
type Move struct{ Name, From, To string }

// Work is what git has to do in a repository after its files have been restored.
type Work struct {
	Repository
	Snapshot View   // the tree that the files were restored from
	Message  string // goes into reflogs; the default is "nsbox undo"

	Moves  []Move
	ByFile bool // the refs were restored as files, so Moves only sets again those that had to keep their values

	SetStashes  bool    // the list of stashes has to change
	Stashes     []Entry // what that list should become
	SeenStashes []Entry // the stashes that git could list in the snapshot's reftable while objects were missing
	Dropped     []Entry // if it is not nil, only these stashes may be dropped, since the user can add others meanwhile

	Index   string   // the git directory, relative to Dir, whose index file was restored; or ""
	Restage *Restage // the changes to an index that was not restored as a file; or nil

	Shallow []string // the commits that became shallow after the snapshot; if there are any, Do writes that list
}

// A mover runs git in a box that can write one repository.
type mover struct {
	hostgit.Repository
	message string
	partial bool     // the repository is a partial clone
	refused []string // refs that stay, because their objects are gone
}

func (r Repository) open(ctx context.Context, v View) (*mover, error) {
	git, err := r.Git()
	if err != nil {
		return nil, err
	}
	dir := filepath.Join(r.Project.Path, r.Dir)
	box, err := git.Start(ctx, append(r.objectFolders(v), hostgit.Folder{Path: dir, Writable: true, GitDir: true})...)
	if err != nil {
		return nil, err
	}
	return &mover{Repository: box.In(dir), partial: isPartial(v.Root.Find(r.Dir))}, nil
}

// Do moves each ref that still has the value it is moved from, under git's own locks. It returns the names of the
// refs, and of an index, that could not go back because their objects are gone.
func (w Work) Do(ctx context.Context) (refused []string, err error) {
	if len(w.SeenStashes) > 0 {
		all := w.withRestoredStashes(ctx)
		w.Stashes, w.SetStashes = all, w.SetStashes || len(all) > len(w.Stashes)
	}
	movesNothing := len(w.Moves) == 0 && !w.SetStashes && len(w.Shallow) == 0 && w.Restage == nil
	if movesNothing && w.Index == "" {
		return nil, nil
	}
	m, err := w.open(ctx, w.Snapshot)
	if err != nil && movesNothing {
		return nil, nil // without git, nobody reads the index
	} else if err != nil {
		return nil, err
	}
	defer m.Box.Close()
	m.message = cmp.Or(w.Message, "nsbox undo")
	if len(w.Shallow) > 0 {
		if err := m.setShallow(ctx, w.Snapshot.Text(tree.Join(w.Dir, Shallow)), w.Shallow); err != nil {
			return nil, err
		}
	}
	var ids []string
	for _, move := range w.Moves {
		ids = append(ids, move.From, move.To)
	}
	for _, stash := range w.Stashes {
		ids = append(ids, stash.ID)
	}
	bad, err := m.incomplete(ctx, slices.DeleteFunc(ids, func(id string) bool { return !IsObjectID(id) }))
	if err != nil {
		return nil, err
	}
	if w.Restage != nil { // this comes first, since after a kill a repeat would not know where the refs had been
		if err := m.restage(ctx, w.Restage); err != nil {
			return nil, err
		}
	}
	err = m.moveAll(ctx, w.Moves, bad)
	if w.SetStashes {
		err = errors.Join(err, m.setStashes(ctx, w.Stashes, w.Dropped, bad))
	}
	if slices.ContainsFunc(w.Moves, func(move Move) bool { return bad[move.From] }) {
		// The box removed objects that it had made, and reflogs still name them.
		_, fixErr := m.Run(ctx, "", "reflog", "expire", "--all", "--stale-fix", "--expire=never", "--expire-unreachable=never")
		err = errors.Join(err, fixErr)
	}
	if w.Index != "" {
		err = errors.Join(err, m.checkIndex(ctx, w.Index))
	}
	return m.refused, err
}

// moveAll deletes first, since refs/heads/a and refs/heads/a/b cannot both exist.
func (m *mover) moveAll(ctx context.Context, moves []Move, bad map[string]bool) error {
	var deletions, updates []string
	var symbolic []Move
	for _, move := range moves {
		expected := move.From
		if expected == "" {
			expected = strings.Repeat("0", len(move.To))
		} else if !IsObjectID(expected) {
			expected = "" // git cannot compare a symbolic ref
		}
		switch {
		case bad[move.To] && IsListed(move.Name):
			m.refused = append(m.refused, move.Name)
		case bad[move.To]: // such as ORIG_HEAD, which never kept its commit alive
		case move.To == "":
			deletions = append(deletions, fmt.Sprintf("delete %s\x00%s\x00", move.Name, expected))
		case IsObjectID(move.To):
			updates = append(updates, fmt.Sprintf("update %s\x00%s\x00%s\x00", move.Name, move.To, expected))
		default:
			symbolic = append(symbolic, move)
		}
	}
	err := cmp.Or(m.transact(ctx, deletions), m.transact(ctx, updates))
	for _, move := range symbolic {
		_, linkErr := m.Run(ctx, "", "symbolic-ref", "-m", m.message, move.Name, move.To)
		err = cmp.Or(err, linkErr)
	}
	return err
}

// transact runs commands of git update-ref. If git refuses the transaction, it tries each half, so that one bad ref
// does not hold back the others.
func (m *mover) transact(ctx context.Context, commands []string) error {
	if len(commands) == 0 {
		return nil
	}
	_, err := m.Run(ctx, strings.Join(commands, ""), "update-ref", "-m", m.message, "--no-deref", "-z", "--stdin")
	if err == nil || len(commands) == 1 || ctx.Err() != nil {
		return err
	}
	half := len(commands) / 2
	return cmp.Or(m.transact(ctx, commands[:half]), m.transact(ctx, commands[half:]))
}

// checkIndex replaces an index whose objects are gone with that of the commit that is checked out.
func (m *mover) checkIndex(ctx context.Context, dir string) error {
	g := m.Box.In(filepath.Join(m.Dir, dir))
	if m.hasObjects(ctx, g, "", "--indexed-objects") {
		return nil
	}
	// Git fails with the same status if it is too old for the repository or the index. Such an index must stay.
	if _, err := g.Run(ctx, "", "ls-files", "--unmerged"); err != nil {
		return ctx.Err()
	}
	m.refused = append(m.refused, "the index")
	if _, err := g.Run(ctx, "", "read-tree", "HEAD"); err == nil {
		return nil
	}
	_, err := g.Run(ctx, "", "read-tree", "--empty")
	return err
}

// IsListed reports whether users care about a ref. They do not about the ones that git keeps for itself, such as
// ORIG_HEAD.
func IsListed(name string) bool { return name == "HEAD" || strings.HasPrefix(name, "refs/") }
