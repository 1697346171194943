package scope

import (
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

const branch = "refs/heads/topic"

// moved returns a repository whose branch was at "a" before a session, and has had a value since its end.
// The box's moves are pairs of letters.
func moved(guarded bool, now string, moves ...string) *repository {
	state := func(value string) *refs.State {
		return &refs.State{Values: map[string]string{branch: value}, Heads: map[string]string{"": "refs/heads/main"}}
	}
	in := Input{Project: &project.Project{Path: "/p"}, Authorship: Authorship{}}
	if guarded {
		in.Account.Guarded = []string{"/p/.git"}
	}
	for _, m := range moves {
		in.Account.Moves = append(in.Account.Moves, Move{GitDir: "/p/.git", Move: refs.Move{Name: branch, From: m[:1], To: m[1:]}})
	}
	return &repository{chooser: &chooser{Input: in}, Dir: ".git", before: state("a"), end: state(now), now: state(now)}
}

func TestRefGoesBackOnlyAsFarAsTheBoxMovedIt(t *testing.T) {
	for name, c := range map[string]struct {
		*repository
		by   Authors
		told bool
		want string
		why  compare.Reason
	}{
		"two commits":               {repository: moved(true, "c", "ab", "bc"), want: "a"},
		"the user's came first":     {repository: moved(true, "c", "bc"), want: "b"},
		"the user's came between":   {repository: moved(true, "d", "ab", "cd"), want: "c"},
		"the user's came last":      {repository: moved(true, "c", "ab"), want: "c", why: compare.NotTheBoxs},
		"the user's between turns":  {repository: moved(true, "b"), by: Authors{Other: compare.ByUser}, want: "b"},
		"deleted by the user":       {repository: moved(true, ""), why: compare.NotTheBoxs},
		"deleted by the box":        {repository: moved(true, "", "a"), want: "a"},
		"unguarded":                 {repository: moved(false, "b"), by: Authors{Agent: true}, want: "b", why: compare.CannotTell},
		"unguarded and deleted":     {repository: moved(false, ""), by: Authors{Agent: true}, want: "a"},
		"unguarded, in a call":      {repository: moved(false, "b"), by: Authors{Agent: true}, told: true, want: "a"},
		"unguarded, and moved by 2": {repository: moved(false, "b"), by: Authors{true, compare.ByUser}, told: true, want: "b", why: compare.CannotTell},
	} {
		c.Authorship[".git/"+branch], c.KnowsCalls = c.by, c.told
		if got, why := c.withoutTheAgent(compare.Ref{Name: branch, Old: "a", New: c.now.Values[branch]}); got != c.want || why != c.why {
			t.Errorf("%s: got %q (%s), want %q (%s)", name, got, why, c.want, c.why)
		}
	}
}

func TestUndoLeavesWhatAnotherWorktreeMayHaveMoved(t *testing.T) {
	for name, c := range map[string]struct {
		*repository
		checkedOut, stays bool
	}{
		"by the box":       {moved(true, "b", "ab"), false, false},
		"by someone else":  {moved(true, "b"), false, true},
		"by nobody knows":  {moved(false, "b"), false, true},
		"deleted":          {moved(false, ""), false, false},
		"now in use there": {moved(true, "b", "ab"), true, true},
	} {
		ref := compare.Ref{Name: branch, Old: "a", New: c.now.Values[branch]}
		if c.mayBeNeighbours(ref) {
			t.Errorf("%s: it stays although there is no other worktree", name)
		}
		if c.neighbours = []neighbour{{"side", true}}; c.checkedOut {
			c.now.Heads["side"] = branch
		}
		if got := c.mayBeNeighbours(ref); got != c.stays {
			t.Errorf("%s: stays is %v", name, got)
		}
	}
}
