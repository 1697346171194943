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

// An Account says which refs boxes have moved since a session or a turn began. Unlike what hooks tell, it cannot be
// forged, since nsbox itself makes each move in a guarded repository.
type Account struct {
	Guarded []string // the git directories, by their real paths, for which it is complete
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
	Other compare.Reason // unless it is empty, why some change is not the agent's
}

func (r *repository) isAccounted() bool {
	return hostpath.WithinAny(r.Account.Guarded, filepath.Join(r.Project.Path, r.Dir)) && !r.now.Damaged
}

// moves returns what the session did to a ref. Without an account, that is known only if nobody else was at work.
func (r *repository) moves(name string) (moves []refs.Move) {
	by := r.Authorship[tree.Join(r.Dir, name)]
	if r.end != nil && (r.ByNsbox || !r.isAccounted() && r.KnowsCalls && by == Authors{Agent: true}) {
		return []refs.Move{{Name: name, From: r.before.Values[name], To: r.end.Values[name]}}
	}
	for _, m := range r.Account.Moves {
		if m.Name == name && m.GitDir == filepath.Join(r.Project.Path, r.Dir) {
			moves = append(moves, m.Move)
		}
	}
	return moves
}

// set reports whether the session gave a ref that value.
func (r *repository) set(name, value string) bool {
	return slices.ContainsFunc(r.moves(name), func(m refs.Move) bool { return m.To == value })
}

// withoutTheAgent follows the session's moves back from a ref's present value. It stops where someone else moved the
// ref. If that is at once, and the user may expect otherwise, it says why.
func (r *repository) withoutTheAgent(ref compare.Ref) (value string, why compare.Reason) {
	by, moves := r.Authorship[tree.Join(r.Dir, ref.Name)], r.moves(ref.Name)
	switch {
	case ref.Since && r.end.Values[ref.Name] == ref.Old && len(moves) == 0:
		return ref.New, ""
	case ref.Since || ref.Name == r.ownDir("HEAD") && r.isBranchInUse(ref.New):
		return ref.New, compare.ChangedLater
	case !r.isAccounted() && (r.now.Damaged || ref.New == "" && by.Other == ""):
		return ref.Old, "" // to bring back what is lost costs nobody anything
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
	case r.isAccounted():
		return value, compare.NotTheBoxs
	}
	return value, compare.CannotTell
}

// isUsersSetting reports a change to a hook or a config that the box cannot have made.
func (r *repository) isUsersSetting(ch *compare.Change, rest string) bool {
	if !r.isAccounted() || ch.After == nil && !tree.Within("hooks", rest) {
		return false
	}
	if rest == "config" {
		return ch.Before != nil && !r.Account.MayWrite(r.Start.Text(ch.Path), r.Now.Text(ch.Path))
	}
	return tree.Within("hooks", rest)
}
