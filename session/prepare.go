package session

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/netlog"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// A step readies one thing for the box. It returns what to do once every process
// of the box is dead, or nil. That is done even if the step also returns an error.
type step func(ctx context.Context) (cleanUp, error)

type cleanUp func(ctx context.Context)

// prepare takes the steps in order, and finish cleans up after them in reverse.
func (r *run) prepare(ctx context.Context) error {
	for _, note := range r.Notes {
		r.caller.notify(note)
	}
	if r.Refusal != nil {
		return r.Refusal
	}
	for _, next := range []step{r.offerResume, r.makeState, r.serve, r.register, r.serveChannel, r.serveGrants, r.makeHome, r.reportFork, r.takeSnapshots, r.noticeMissingKeys, r.logNetwork, r.copyChats, r.syncLogins, r.guardGit, r.holdProtected} {
		if err := ctx.Err(); err != nil {
			return err
		}
		undo, err := next(ctx)
		if undo != nil {
			r.cleanUps = append(r.cleanUps, undo)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// finish never changes the exit status, which is the command's. It does its work
// even if the caller has cancelled the session.
func (r *run) finish(ctx context.Context) {
	for _, undo := range slices.Backward(r.cleanUps) {
		undo(context.WithoutCancel(ctx))
	}
}

func (r *run) makeState(context.Context) (cleanUp, error) {
	if err := checkUmask(); err != nil {
		return nil, err
	}
	if err := state.Make(r.State); err != nil {
		return nil, err
	}
	return nil, makeMissingConfig(r.MissingConfig)
}

// makeMissingConfig gives the mount that hides the config a file to cover.
func makeMissingConfig(path string) error {
	if path == "" {
		return nil
	}
	dir, err := safefs.MkdirAll(filepath.Dir(path), safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		err = unix.Mknodat(dir, filepath.Base(path), unix.S_IFREG|0o600, 0)
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return hint.Errorf("cannot keep the box from creating your config: %w", err).Hint("create %s yourself", hostpath.Quote(path))
	}
	return nil
}

// checkUmask refuses a umask under which the state would lock its owner out. It
// reads /proc, since the system call also sets the mask, for every thread.
func checkUmask() error {
	status, _ := os.ReadFile("/proc/self/status") // without /proc the engine fails, and says why
	_, value, _ := strings.Cut(string(status), "\nUmask:\t")
	if mask, _ := strconv.ParseUint(value[:min(len(value), 4)], 8, 16); mask&0o700 != 0 {
		return hint.Errorf("your umask is %03o, which denies you your own files", mask).Hint("umask %03o", mask&0o077)
	}
	return nil
}

func (r *run) register(context.Context) (cleanUp, error) {
	register := boxes.Register
	if r.entry == nil {
		register = boxes.RegisterUnlisted
	}
	claim, err := register(r.State, r.Writable...)
	if err != nil {
		return nil, err
	}
	r.claims = append(r.claims, claim)
	return func(context.Context) {
		for _, claim := range r.claims {
			claim.Close()
		}
	}, nil
}

func (r *run) makeHome(ctx context.Context) (cleanUp, error) {
	defer r.HomePlan.NoteProject(r.State, r.Project.Path)
	if err := r.HomePlan.Prepare(ctx, r.Spec.Mounts); err != nil {
		return nil, err
	}
	for path, data := range r.Digests {
		_ = state.WriteFile(path, data) // without it the next start is only slower
	}
	return nil, nil
}

// logNetwork's clean-up is the first that prints. The repairs come before any
// output, because writing to a closed stderr ends the process.
func (r *run) logNetwork(context.Context) (cleanUp, error) {
	r.network = netlog.Log{Dir: filepath.Join(r.State, "network"), Header: fmt.Sprintf("%s in %q", r.Profile.Name, r.Project.Path)}
	return func(context.Context) {
		r.network.Close()
		r.caller.notify(r.repairs...)
		r.reportNetwork()
	}, nil
}

func (r *run) syncLogins(context.Context) (cleanUp, error) {
	stop := r.HomePlan.Watch(func(notices ...error) { r.repairs = append(r.repairs, notices...) })
	return func(context.Context) {
		err := stop()
		r.repairs = append(r.repairs, err)
	}, nil
}

func (r *run) holdProtected(context.Context) (cleanUp, error) {
	held, err := r.Layout.Hold(r.Tree)
	if err != nil {
		return nil, err
	}
	r.keep(held)
	return func(context.Context) {
		r.reportCovers()
		for _, held := range r.held {
			r.repairs = append(r.repairs, held.MoveBack()...)
			held.Close()
		}
	}, nil
}
