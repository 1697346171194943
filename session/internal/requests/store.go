package requests

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/session/internal/config"
)

const (
	// maxWaiting bounds the requests of one kind that wait in a project.
	maxWaiting = 1000
	// maxRefusals bounds the waiting hosts, and the ports. A box makes these at will
	// and loses nothing with one, so a new one pushes out the oldest.
	maxRefusals = 100
)

// ErrFull means that too many requests of one kind wait already.
var ErrFull = fmt.Errorf("%d requests of that kind wait already", maxWaiting)

// Store has the requests of one project, and those about the user's own set-up.
// Any number of processes can use it at once.
type Store struct {
	StateDir string
	Project  string // a real path
}

// All returns what waits and what was answered, with the project's saved grants.
func (s Store) All() ([]Request, error) {
	own, err := read(s.path(false))
	if err != nil {
		return nil, err
	}
	shared, err := read(s.path(true))
	if err != nil {
		return nil, err
	}
	grants, err := config.SavedGrants(s.StateDir, s.Project)
	var saved []Request
	for _, grant := range grants {
		r := ForOption(grant.Name, grant.Value, "")
		r.State = Allowed
		own = without(own, r.ID) // the user may have added it to the file by hand
		saved = append(saved, r)
	}
	return slices.Concat(own, shared, saved), err
}

// Waiting returns the requests that have no answer yet.
func (s Store) Waiting() ([]Request, error) {
	all, err := s.All()
	return slices.DeleteFunc(all, func(r Request) bool { return r.State != Waiting }), err
}

// Add makes a request wait, unless it is known already. It returns the request's state.
func (s Store) Add(ctx context.Context, r Request) (state State, err error) {
	state = Waiting
	err = s.update(ctx, r.Everywhere, func(list []Request) ([]Request, error) {
		if at := index(list, r.ID); at >= 0 {
			state = list[at].State
			return list, nil
		}
		alike := slices.DeleteFunc(slices.Clone(list), func(old Request) bool { return old.Kind != r.Kind || old.State != Waiting })
		switch {
		case (r.Kind == Host || r.Kind == Port) && len(alike) >= maxRefusals:
			list = without(list, alike[0].ID)
		case len(alike) >= maxWaiting:
			return nil, ErrFull
		}
		return append(list, r), nil
	})
	return state, err
}

// Answer remembers the user's answer.
func (s Store) Answer(ctx context.Context, r Request, yes bool) error {
	if yes && r.isGrant() {
		if err := config.SaveGrant(ctx, s.StateDir, s.Project, r.Option, r.Value); err != nil {
			return err
		}
		return s.remove(ctx, r)
	}
	r.State = Denied
	if yes {
		r.State, r.Detail = Allowed, ""
	}
	return s.update(ctx, r.Everywhere, func(list []Request) ([]Request, error) { return append(without(list, r.ID), r), nil })
}

// Forget drops a request with its answer, so that it can be asked again.
func (s Store) Forget(ctx context.Context, r Request) error {
	if r.State == Allowed && r.isGrant() {
		if err := config.RemoveGrant(ctx, s.StateDir, s.Project, r.Option, r.Value); err != nil {
			return err
		}
	}
	return s.remove(ctx, r)
}

// Withdraw drops the project's waiting requests that no longer need an answer.
func (s Store) Withdraw(ctx context.Context, isSettled func(Request) bool) error {
	return s.update(ctx, false, func(list []Request) ([]Request, error) {
		return slices.DeleteFunc(list, func(r Request) bool { return r.State == Waiting && isSettled(r) }), nil
	})
}

func (s Store) remove(ctx context.Context, r Request) error {
	return s.update(ctx, r.Everywhere, func(list []Request) ([]Request, error) { return without(list, r.ID), nil })
}

// StateIn returns the state of the request with that ID in a list, or "" if it is not there.
func StateIn(list []Request, id string) State {
	if at := index(list, id); at >= 0 {
		return list[at].State
	}
	return ""
}

func index(list []Request, id string) int {
	return slices.IndexFunc(list, func(r Request) bool { return r.ID == id })
}

func without(list []Request, id string) []Request {
	return slices.DeleteFunc(list, func(r Request) bool { return r.ID == id })
}

// Nearest returns the store of the closest folder at or above the project that has
// requests or grants of its own, within one repository.
func (s Store) Nearest() (_ Store, found bool) {
	for at := s; at.Project != filepath.Dir(at.Project); at.Project = filepath.Dir(at.Project) {
		if exists(at.path(false)) || exists(config.GrantsPath(at.StateDir, at.Project)) {
			return at, true
		}
		if exists(filepath.Join(at.Project, ".git")) {
			break
		}
	}
	return s, false
}

func exists(path string) bool {
	_, err := os.Lstat(path)
	return err == nil
}
