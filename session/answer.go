package session

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/held"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/state"
)

// answer carries out the user's answer to a request, and remembers it. The boxes
// that run already get a yes from [Running.deliver].
func answer(ctx context.Context, store requests.Store, r requests.Request, yes bool) error {
	if yes && r.Kind == requests.Git {
		return acceptGit(ctx, store, r)
	}
	if yes && r.Kind == requests.Held {
		if err := (&held.Project{State: store.StateDir, Path: store.Project}).Accept(ctx, r.ID); err != nil {
			return err
		}
	}
	return store.Answer(ctx, r, yes)
}

// acceptGit gives the host a setting or a hook, if the box's version is still the one that the user saw.
func acceptGit(ctx context.Context, store requests.Store, r requests.Request) error {
	for _, change := range repo.Changes(store.StateDir, store.Project) {
		if change.Request.ID == r.ID {
			if err := change.Accept(); err != nil {
				return err
			}
			return store.Forget(ctx, r) // a saved yes would let a box put it back after the user has removed it
		}
	}
	return hint.Errorf("%s has changed since", describe(r)).Hint("nsbox allow shows it as it is now")
}

// renewGit brings the requests about git's settings and hooks up to date with what the boxes have written.
func renewGit(ctx context.Context, in stores, store requests.Store) error {
	in.settleCopiesIn(store.Project)
	now := map[string]bool{}
	for _, change := range repo.Changes(store.StateDir, store.Project) {
		if _, err := store.Add(ctx, change.Request); err != nil && !errors.Is(err, requests.ErrFull) {
			return err
		}
		now[change.Request.ID] = true
	}
	if waiting, _ := store.Waiting(); !slices.ContainsFunc(waiting, func(r requests.Request) bool { return r.Kind == requests.Git }) {
		return nil
	}
	return store.Withdraw(ctx, func(r requests.Request) bool { return r.Kind == requests.Git && !now[r.ID] })
}

// Requests returns what waits in the project, and the answers that are saved for it.
func (b Running) Requests() ([]AccessRequest, error) {
	store, _, err := b.openRequests()
	if err != nil {
		return nil, err
	}
	all, err := store.All()
	return publicRequests(all), err
}

// Accept says yes to the requests with these IDs. The answer is saved, and reaches the boxes that are running.
func (b Running) Accept(ctx context.Context, ids ...string) error {
	return b.eachRequest(ids, func(store requests.Store, running []boxes.Box, r requests.Request) error {
		if r.State == requests.Allowed {
			return nil
		}
		return b.accept(ctx, store, running, r)
	})
}

// Revoke withdraws the saved answers with these IDs, so that each is asked again when it comes up.
func (b Running) Revoke(ctx context.Context, ids ...string) error {
	return b.eachRequest(ids, func(store requests.Store, running []boxes.Box, r requests.Request) error {
		if r.State == requests.Waiting {
			return hint.Errorf("%s has no answer yet", r.ID).Hint("nsbox allow asks about it")
		}
		err := store.Forget(ctx, r)
		if err == nil && r.State == requests.Allowed && r.Option != "" && len(running) > 0 {
			b.Request.notify(fmt.Errorf("a box that is running keeps %v until it ends", optionOf(r)))
		}
		return err
	})
}

// eachRequest checks all of the IDs before it acts on any.
func (b Running) eachRequest(ids []string, act func(requests.Store, []boxes.Box, requests.Request) error) error {
	store, running, err := b.openRequests()
	if err != nil {
		return err
	}
	all, err := store.All()
	if err != nil {
		return err
	}
	var chosen []requests.Request
	for _, id := range ids {
		at := slices.IndexFunc(all, func(r requests.Request) bool { return r.ID == id })
		if at < 0 {
			return hint.Errorf("no request of %q has the ID %q", store.Project, id).Hint("nsbox allow --list shows them")
		}
		chosen = append(chosen, all[at])
	}
	for _, r := range chosen {
		if err := act(store, running, r); err != nil {
			return err
		}
	}
	return nil
}

// Review goes through the requests that wait, and allows each for which ask says yes.
// A no is remembered. So is a yes, unless save is false and the box that is running
// can take it. An error of ask ends the review, and names the rest, which keep waiting.
func (b Running) Review(ctx context.Context, save bool, ask func(event, question string) (bool, error)) error {
	store, running, err := b.openRequests()
	if err != nil {
		return err
	}
	waiting, err := store.Waiting()
	if err == nil && len(waiting) == 0 {
		b.Request.notify(hint.Errorf("nothing in %q waits for an answer", store.Project))
	}
	// Changes come first, so that they are not overlooked among the many hosts that an agent tries.
	changes := slices.DeleteFunc(slices.Clone(waiting), func(r requests.Request) bool { return !r.IsChange() })
	waiting = append(changes, slices.DeleteFunc(waiting, requests.Request.IsChange)...)
	for i, r := range waiting {
		if now, _ := store.Waiting(); !slices.Contains(now, r) {
			continue // one answer can settle others
		}
		yes, failure := ask(strings.TrimSpace(r.Text+"\n"+r.Detail), question(r))
		option := optionOf(r)
		switch {
		case failure != nil:
			for _, rest := range waiting[i+1:] {
				b.Request.notify(errors.New("also waiting: " + rest.Text))
			}
			return failure
		case !yes:
			failure = answer(ctx, store, r, false)
		case !save && len(running) > 0 && !option.NeedsRestart():
			failure = b.deliver(ctx, running, option)
		default:
			failure = b.accept(ctx, store, running, r)
		}
		if failure != nil {
			b.Request.notify(failure)
			err = errors.New("not all of that could be allowed")
		}
	}
	return err
}

func question(r requests.Request) string {
	warning := ""
	if r.Credential {
		warning = " It may hand a credential to all in the box."
	}
	switch {
	case r.IsChange():
		return "Accept this change? It will then act outside the box."
	case r.Option == "":
		return "Allow that?" + warning
	}
	return fmt.Sprintf("Allow %v?", optionOf(r)) + warning
}

func (b Running) accept(ctx context.Context, store requests.Store, running []boxes.Box, r requests.Request) error {
	if err := answer(ctx, store, r, true); err != nil {
		return err
	}
	option := optionOf(r)
	switch {
	case r.IsChange():
		b.Request.notify(errors.New("accepted " + describe(r) + ", which now counts as yours"))
	case len(running) == 0 || option.NeedsRestart():
		b.Request.notify(errors.New("later boxes will have " + describe(r)))
	default:
		// The answer is saved, so a box that cannot take it now is no failure.
		b.Request.notify(b.deliver(ctx, running, option))
	}
	return nil
}

// openRequests returns the requests of the project that is meant, and its running boxes.
func (b Running) openRequests() (store requests.Store, running []boxes.Box, err error) {
	in, all, err := listBoxes(b.Request)
	if err == nil {
		err = refuseInsideBox(in, all)
	}
	if err != nil {
		return store, nil, err
	}
	if running, err = b.candidates(in, all); err != nil {
		return store, nil, err
	}
	dir, err := namedFolder(in)
	if err != nil {
		return store, nil, err
	}
	// The deeper of the two wins: a project with a box, or one with requests.
	store, found := requests.Store{StateDir: in.State, Project: dir}.Nearest()
	if len(running) > 0 && (b.ID != "" || !found || len(running[0].Project) >= len(store.Project)) {
		store.Project = running[0].Project
		return store, running, renewGit(context.Background(), stores{Inputs: in, notify: b.Request.notify}, store)
	}
	if !found || in.Request.Project != "" {
		if err := in.FindProject(); err != nil {
			return store, nil, err
		}
		store = in.RequestStore()
	}
	if err := state.Make(in.State); err != nil {
		return store, nil, err
	}
	return store, nil, renewGit(context.Background(), stores{Inputs: in, notify: b.Request.notify}, store)
}
