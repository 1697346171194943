package session

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/control"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// execs runs the commands of nsbox exec. A client knows its command by a number.
type execs struct {
	live    *liveBox
	last    atomic.Int64
	running sync.Map // from that number to the *nsbox.Cmd, until the client's connection closes
}

func (e *execs) find(number int64) (*nsbox.Cmd, error) {
	if cmd, ok := e.running.Load(number); ok {
		return cmd.(*nsbox.Cmd), nil
	}
	return nil, errEnding
}

func (e *execs) openPty(call *control.Call, none control.None) (control.None, error) {
	box, err := e.live.box(call.Context)
	if err != nil {
		return none, err
	}
	master, tty, err := box.OpenTerminal()
	if err == nil {
		call.Reply = []*os.File{master, tty}
	}
	return none, err
}

func (e *execs) start(call *control.Call, c control.Command) (number int64, err error) {
	box, err := e.live.box(call.Context)
	if err != nil {
		return 0, err
	}
	if len(call.Files) < 3 {
		return 0, errors.New("the box's supervisor has too many open files")
	}
	p := *e.live.plan()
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
		return 0, explain.Start(&p, explainCutShort(err))
	}
	number = e.last.Add(1)
	e.running.Store(number, cmd)
	context.AfterFunc(call.Context, func() { e.running.Delete(number) })
	return number, nil
}

func (e *execs) wait(_ *control.Call, number int64) (syscall.WaitStatus, error) {
	cmd, err := e.find(number)
	if err != nil {
		return 0, err
	}
	err = cmd.Wait()
	exit, ran := errors.AsType[*nsbox.ExitError](err)
	// The session's end cancels the context of a command that has already ended, too. After nsbox stop,
	// its signal is the cause, even if the session has ended since.
	killedWithBox := errors.Is(err, context.Canceled) && ran && exit.Signal() == syscall.SIGKILL
	cutShort := killedWithBox || errors.Is(err, nsbox.ErrTimeout) || errors.Is(err, nsbox.ErrClosed)
	switch {
	case !ran || cutShort && !e.live.stopped.Load():
		return 0, explainCutShort(err)
	case exit.Signal() != 0:
		return syscall.WaitStatus(exit.Signal()), nil
	}
	return syscall.WaitStatus(exit.ExitCode() << 8), nil
}

func (e *execs) signal(_ *control.Call, to control.SignalTo) (control.None, error) {
	if cmd, err := e.find(to.Number); err == nil {
		_ = cmd.SignalGroup(to.Signal) // it may just have ended
	}
	return control.None{}, nil
}

// explainCutShort rewords the errors that are about the box, and not about the command.
func explainCutShort(err error) error {
	switch {
	case errors.Is(err, nsbox.ErrTimeout):
		return hint.Reword(err, "the box's time limit has passed")
	case errors.Is(err, nsbox.ErrClosed), errors.Is(err, context.Canceled):
		return errors.New("the box has ended, and the command with it")
	}
	return err
}
