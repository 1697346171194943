package session

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"sync"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// visitors are the commands that nsbox exec has started, by number.
type visitors struct {
	live *liveBox

	mu   sync.Mutex
	all  map[int64]*nsbox.Cmd
	last int64
}

// add keeps cmd until ctx is done.
func (v *visitors) add(ctx context.Context, cmd *nsbox.Cmd) int64 {
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.all == nil {
		v.all = map[int64]*nsbox.Cmd{}
	}
	v.last++
	number := v.last
	v.all[number] = cmd
	context.AfterFunc(ctx, func() {
		v.mu.Lock()
		defer v.mu.Unlock()
		delete(v.all, number)
	})
	return number
}

func (v *visitors) find(number int64) (*nsbox.Cmd, error) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if cmd, ok := v.all[number]; ok {
		return cmd, nil
	}
	return nil, errEnding
}

func (v *visitors) openPty(call *control.Call, none control.None) (control.None, error) {
	box, err := v.live.box(call.Context)
	if err != nil {
		return none, err
	}
	master, tty, err := box.OpenTerminal()
	if err == nil {
		call.Reply = []*os.File{master, tty}
	}
	return none, err
}

func (v *visitors) start(call *control.Call, c control.Command) (control.Outcome, error) {
	box, err := v.live.box(call.Context)
	if err != nil {
		return control.Outcome{}, err
	}
	if len(call.Files) < 3 {
		return control.Outcome{}, errors.New("the box's supervisor has too many open files")
	}
	p := *v.live.plan()
	if p.Command = control.Convert[string](c.Args); len(p.Command) == 0 {
		p.Command = []string{p.Env.Find("SHELL").Value}
	}
	cmd := box.Command(call.Context, p.Command[0], p.Command[1:]...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = call.Files[0], call.Files[1], call.Files[2]
	cmd.BlockingOutput = c.ToFile
	if len(call.Files) > 3 {
		cmd.Terminal = call.Files[3]
	}
	cmd.Env = control.Convert[string](c.Env)
	if dir := string(c.Dir); hostpath.Within(p.Project.Path, dir) {
		cmd.Dir, cmd.Env = dir, append(cmd.Env, "PWD="+p.Spelled(dir))
	}
	if err := cmd.Start(); err != nil {
		return outcome(explain.Start(&p, err)), nil
	}
	return control.Outcome{Number: v.add(call.Context, cmd)}, nil
}

func (v *visitors) wait(_ *control.Call, number int64) (control.Outcome, error) {
	cmd, err := v.find(number)
	if err != nil {
		return control.Outcome{}, err
	}
	err = cmd.Wait()
	if exit, ran := errors.AsType[*nsbox.ExitError](err); ran && v.live.stopped.Load() {
		err = exit // the signal of nsbox stop is the cause, even if the session has ended since
	}
	return outcome(err), nil
}

func (v *visitors) signal(_ *control.Call, to control.SignalTo) (control.None, error) {
	if cmd, err := v.find(to.Number); err == nil {
		_ = cmd.SignalGroup(to.Signal) // it may just have ended
	}
	return control.None{}, nil
}

func outcome(err error) (o control.Outcome) {
	exit, ran := errors.AsType[*nsbox.ExitError](err)
	// The session's end cancels the context of a command that has already ended, too.
	cancelled := errors.Is(err, context.Canceled) && (!ran || exit.Signal() == syscall.SIGKILL)
	switch {
	case err == nil:
	case errors.Is(err, nsbox.ErrTimeout):
		o.Failure, o.TimedOut = "the box's time limit has passed", true
	case errors.Is(err, nsbox.ErrClosed), cancelled:
		o.Failure = "the box has ended, and the command with it"
	case !ran:
		o.Failure, o.CannotExec, o.NotFound = control.Text(err.Error()), errors.Is(err, nsbox.ErrExec), errors.Is(err, fs.ErrNotExist)
		o.Fix = control.Text(hint.Of(err).Fix)
	case exit.Signal() != 0:
		o.Status = syscall.WaitStatus(exit.Signal())
	default:
		o.Status = syscall.WaitStatus(exit.ExitCode() << 8)
	}
	return o
}
