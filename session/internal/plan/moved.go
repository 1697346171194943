package plan

import (
	"cmp"
	"context"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Projects returns what keeps a project's state with it when it moves.
func (in *Inputs) Projects() state.Projects {
	return state.Projects{StateDir: in.State, Home: in.Real(in.Home), Distrust: in.distrust}
}

// FollowMoves brings the state of a real folder up to date with where it is, and that of the folders above it.
func (in *Inputs) FollowMoves(folder string, isProject bool) error {
	return in.Projects().Follow(context.Background(), folder, isProject)
}

// distrust keeps what the user allowed one folder from passing to another. A config is trusted at its path, since
// that gives its relative paths their meaning, so trust never follows a project.
func (in *Inputs) distrust(path string, inherits bool) error {
	if err := config.Distrust(in.State, path); err != nil || !inherits {
		return err
	}
	store := requests.Store{StateDir: in.State, Project: path}
	all, err := store.All()
	for _, r := range all {
		if r.State == requests.Allowed && !r.Everywhere {
			err = cmp.Or(err, store.Forget(context.Background(), r))
		}
	}
	return err
}
