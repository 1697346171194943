package scope

import (
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// An Account says which refs boxes have moved since a session or a turn began. A box can lie to its hooks, but it
// cannot forge this, since nsbox itself makes each move in a guarded repository.
type Account struct {
	Guarded []string // the real paths of the git directories for which Moves is complete
	Moves   []Move   // by the boxes of the session's project; those of one box are in order

	// MayWrite reports whether a box can turn one config into the other.
	MayWrite func(before, after string) bool
}

// A Move is a change of a ref in the git directory at a real path.
type Move struct {
	refs.Move
	GitDir, Box string
	Time        time.Time
}

// A Authorship says who changed each path in the course of a session or a turn.
type Authorship map[string]Authors

// Authors are those who changed a path.
type Authors struct {
	Agent bool
	Other compare.Reason // why some change is not the agent's; empty if all are
}

// isGuarded reports whether the account has every move that a box made in the repository.
func (r *repository) isGuarded() bool {
	return hostpath.WithinAny(r.Account.Guarded, filepath.Join(r.Project.Path, r.Dir)) && !r.now.Damaged
}

// moves returns what the session did to a ref. In an unguarded repository, that is known only if nobody else can have
// moved it.
func (r *repository) moves(name string) (moves []refs.Move) {
	by := r.Authorship[tree.Join(r.Dir, name)]
	if r.end != nil && (r.ByNsbox || !r.isGuarded() && r.KnowsCalls && by == Authors{Agent: true}) {
		return []refs.Move{{Name: name, From: r.before.Values[name], To: r.end.Values[name]}}
	}
	for _, m := range r.Account.Moves {
		if m.Name == name && m.GitDir == filepath.Join(r.Project.Path, r.Dir) {
			moves = append(moves, m.Move)
		}
	}
	return moves
}

// boxSet reports whether the session gave a ref that value.
func (r *repository) boxSet(name, value string) bool {
	return slices.ContainsFunc(r.moves(name), func(m refs.Move) bool { return m.To == value })
}

// withoutTheAgent returns the value that a ref would have without the session's moves. It follows them back from the
// present value, and stops where someone else moved the ref. If the ref then stays as it is, and the user may not
// expect that, it also returns why.
func (r *repository) withoutTheAgent(ref compare.Ref) (value string, why compare.Reason) {
	by, moves := r.Authorship[tree.Join(r.Dir, ref.Name)], r.moves(ref.Name)
	switch {
	case ref.Since && r.end.Values[ref.Name] == ref.Old && len(moves) == 0:
		return ref.New, ""
	case ref.Since || ref.Name == r.inOwnDir("HEAD") && r.isBranchInUse(ref.New):
		return ref.New, compare.ChangedLater
	case !r.isGuarded() && (r.now.Damaged || ref.New == "" && by.Other == ""):
		return ref.Old, "" // bringing back a deleted or broken ref loses nobody's work
	}
	value = ref.New
	for _, m := range slices.Backward(moves) {
		if m.To == value && value != ref.Old {
			value = m.From
		}
	}
	switch {
	case value != ref.New || by == Authors{Other: compare.ByUser}:
		return value, ""
	case r.isGuarded():
		return value, compare.NotTheBoxs
	}
	return value, compare.CannotTell
}

// isUsersSetting reports whether a change to a hook or a config must be the user's, because the git guard would not
// have let a box make it.
func (r *repository) isUsersSetting(ch *compare.Change, rest string) bool {
	if !r.isGuarded() || ch.After == nil && !tree.Within("hooks", rest) {
		return false
	}
	if rest == "config" {
		return ch.Before != nil && !r.Account.MayWrite(r.Start.Text(ch.Path), r.Now.Text(ch.Path))
	}
	return tree.Within("hooks", rest)
}
