package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/netlog"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/state"
)

// run is a plan being carried out. What prepare did not reach is nil.
type run struct {
	*plan
	signals chan os.Signal

	running    *snapshot.Running
	recorded   *snapshot.Run
	repository *snapshot.Run // of a git directory outside the project
	held       *layout.Held
	guard      *gitguard.Guard
	stopLogins func() error
	network    netlog.Log
}

func (r *run) prepare(ctx context.Context) (err error) {
	r.notify(r.notes...)
	if err := state.Make(r.state); err != nil {
		return err
	}
	if err := r.makeEmptyConfig(); err != nil {
		return err
	}
	if r.running, err = snapshot.MarkRunning(r.state, r.writable...); err != nil {
		return err
	}
	if err := r.homePlan.Prepare(ctx, r.spec.Mounts); err != nil {
		return err
	}
	if r.snapshot {
		if err := interruptibly(ctx, r.signals, r.takeSnapshot); err != nil {
			return err
		}
	}
	if r.held, err = r.layout.Hold(r.tree, precious); err != nil {
		return err
	}
	if r.git != nil {
		if r.guard, err = r.git.Start(ctx, filepath.Join(r.state, "git")); err != nil {
			return err
		}
		r.reportFindings("a box that was killed left this: ", r.guard.Earlier)
	}
	r.stopLogins = r.homePlan.Watch()
	return nil
}

// precious reports whether the user should hear that a path was replaced. The
// git guard judges the repository, and of a hidden file only the secret counts.
func precious(e layout.Entry) bool {
	return e.Origin == byConfig || e.Kind == mounts.KindBind && !strings.HasPrefix(e.Origin, "git ")
}

func (r *run) takeSnapshot(ctx context.Context) (err error) {
	label := r.profile.Name
	if !r.Agent {
		label = "run " + filepath.Base(r.command[0])
	}
	if r.recorded, err = r.store(r.project.path, snapshot.Options{Risky: hooksOf(r.git)}).Begin(ctx, label); err != nil {
		return err
	}
	r.reportLeftOut(r.recorded.LeftOut)
	if r.git.Outside != "" {
		r.repository, err = r.store(r.git.Outside, snapshot.Options{GitDir: true}).Begin(ctx, label+" in "+filepath.Base(r.project.path))
	}
	return err
}

func (r *run) execute(ctx context.Context, spare *nsbox.Spare) error {
	r.network = netlog.Log{Dir: filepath.Join(r.state, "network"), Header: fmt.Sprintf("%s in %q", r.profile.Name, r.project.path)}
	r.spec.Network.OnEvent = r.onNetEvent
	cmd := spare.Command(ctx, r.spec, r.command[0], r.command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr, cmd.Signals = os.Stdin, os.Stdout, os.Stderr, r.signals
	if err := cmd.Start(); err != nil {
		return r.explain(err)
	}
	err := cmd.Wait()
	if _, failed := errors.AsType[*nsbox.ExitError](err); failed && r.call.RefusesRoot && r.account.UID == 0 {
		r.notify(fmt.Sprintf("%s refuses %s as root, which is its own rule\nhint: %s", r.profile.Name, r.profile.SkipPrompts[0], r.profile.RootHint))
	}
	if errors.Is(err, nsbox.ErrTimeout) {
		r.notify(fmt.Sprintf("the time limit of %v has passed\nhint: raise it with --timeout", r.spec.Timeout))
	}
	return err
}

// finish runs when every process of the box is dead. Nothing in it changes the
// exit status, which is the command's.
func (r *run) finish(ctx context.Context) {
	var findings []gitguard.Finding
	var moved []string
	var loginErr, guardErr error
	if r.held != nil {
		moved = r.held.Restore()
	}
	if r.stopLogins != nil {
		loginErr = r.stopLogins()
	}
	// The repairs come before any output: a closed stderr ends the process.
	if r.guard != nil {
		findings, guardErr = r.guard.Finish()
	}
	r.notify(moved...)
	r.reportFindings("", findings)
	r.reportErrors(loginErr, guardErr)
	r.network.Close()
	r.reportNetwork()
	r.endSession(ctx, r.recorded, "", r.sameProject())
	if r.repository != nil {
		r.endSession(ctx, r.repository, "the repository, outside the project: ", r.finding(r.git.Outside))
	}
	if r.running != nil {
		r.running.Close()
	}
}

// endSession reports what changed. With options, a later command finds the same store.
func (r *run) endSession(ctx context.Context, recorded *snapshot.Run, prefix, options string) {
	if recorded == nil {
		return
	}
	err := interruptibly(ctx, r.signals, func(ctx context.Context) error {
		summary, err := recorded.Finish(ctx)
		r.reportChanges(summary, prefix, options)
		return err
	})
	if _, stopped := errors.AsType[Interrupted](err); stopped {
		err = hint.Errorf("the list of changes was interrupted").Hint("nsbox diff%s shows them", options)
	}
	r.reportErrors(err)
}
