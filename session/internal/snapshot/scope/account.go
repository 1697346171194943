package scope

import (
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// An Account says what boxes have done in git directories since a session or a turn began. It is exact where
// the session's box could write only through nsbox. Elsewhere, as with --git rw, reflogs and times are all there is.
type Account struct {
	Guarded []string // the git directories, by their real paths, for which it is exact

	Own       []Move // by the session's box, oldest first
	Elsewhere []Move // by the boxes of other worktrees

	// MayWrite reports whether a box can turn one config into the other.
	MayWrite func(before, after string) bool
}

// A Move is a change of a ref in the git directory at a real path.
type Move struct {
	GitDir string
	refs.Move
}

func (r *repository) isAccounted() bool {
	return hostpath.WithinAny(r.Account.Guarded, filepath.Join(r.Project.Path, r.Dir)) && !r.now.Damaged
}

// moves returns those of a list that are of one ref of the repository.
func (r *repository) moves(list []Move, name string) []Move {
	gitDir := filepath.Join(r.Project.Path, r.Dir)
	return slices.DeleteFunc(slices.Clone(list), func(m Move) bool { return m.GitDir != gitDir || m.Name != name })
}

// set reports whether one of the moves gave a ref that value.
func (r *repository) set(list []Move, name, value string) bool {
	return value != "" && slices.ContainsFunc(r.moves(list, name), func(m Move) bool { return m.To == value })
}

// beforeTheBox follows the box's moves back from a ref's present value. It stops where someone else moved the ref.
// A ref that is gone comes back in any case, which costs nobody anything.
func (r *repository) beforeTheBox(ref compare.Ref) string {
	if !r.isAccounted() || ref.New == "" || !refs.IsListed(ref.Name) {
		return ref.Old
	}
	value := ref.New
	for _, m := range slices.Backward(r.moves(r.Account.Own, ref.Name)) {
		if m.To == value && value != ref.Old {
			value = m.From
		}
	}
	return value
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
