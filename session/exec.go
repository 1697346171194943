package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"os/signal"
	"syscall"

	"github.com/nsbox/nsbox/session/internal/attach"
	"github.com/nsbox/nsbox/session/internal/control"
)

// Exec runs the request's Args, or a shell, in the box, and returns how it ended.
// It takes over the process's standard streams and signals for good. If the command
// did not run to its end, the error matches those of [Run].
func (b Running) Exec(ctx context.Context) (syscall.WaitStatus, error) {
	client, err := b.connect(ctx)
	if err != nil {
		return 0, err
	}
	defer client.Close()
	streams, err := attach.New(func() (master, tty *os.File, err error) {
		if _, err := control.OpenPty.Call(ctx, client, control.None{}); err != nil || len(client.Files) != 2 {
			return nil, nil, cmp.Or(err, error(syscall.EMFILE))
		}
		return client.Files[0], client.Files[1], nil
	})
	if err != nil {
		return 0, err
	}
	host := b.Request.host()
	command := control.Command{Args: control.Convert[control.Text](b.Request.Args), Dir: control.Text(host.Dir)}
	for _, output := range []*os.File{os.Stdout, os.Stderr} {
		if info, err := output.Stat(); err == nil && info.Mode().IsRegular() {
			command.ToFile = true
		}
	}
	for _, name := range []string{"TERM", "COLORTERM"} { // this terminal may be of another kind than the first
		if value, set := host.LookupEnv(name); set {
			command.Env = append(command.Env, control.Text(name+"="+value))
		}
	}
	number, err := control.Start.Call(ctx, client, command, streams.Files...)
	if err != nil {
		return 0, err
	}
	signals := catchSignals()
	signal.Notify(signals, syscall.SIGCONT, syscall.SIGPIPE)
	streams.Start()
	status, err := visitor{b.Request, client, number, streams}.follow(ctx, signals)
	return status, cmp.Or(err, streams.Finish())
}

// visitor is a command in a running box, as nsbox exec sees it.
type visitor struct {
	caller  Request
	client  *control.Client
	number  int64
	streams *attach.Streams
}

// follow does job control until the command ends.
func (v visitor) follow(ctx context.Context, signals chan os.Signal) (ended syscall.WaitStatus, err error) {
	suspended := make(chan error)
	v.client.Suspended = suspended
	done := make(chan error, 1)
	var result syscall.WaitStatus
	go func() {
		var err error
		result, err = control.Wait.Call(ctx, v.client, v.number)
		done <- err
	}()
	for err == nil {
		select {
		case err := <-done:
			return result, err
		case why := <-suspended:
			// The command is paused with its box, so Ctrl-C has to reach this process.
			if why != nil {
				v.streams.Release()
			} else {
				v.streams.Refresh()
			}
			v.caller.notify(why)
		case sig := <-signals:
			err = v.handle(ctx, sig.(syscall.Signal))
		}
	}
	return ended, err
}

func (v visitor) handle(ctx context.Context, sig syscall.Signal) error {
	switch sig {
	case syscall.SIGPIPE: // the write fails, and that reaches the command
	case syscall.SIGWINCH:
		v.streams.Refresh()
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		v.streams.Release()
		return errors.Join(v.signal(ctx, syscall.SIGSTOP), syscall.Kill(os.Getpid(), syscall.SIGSTOP))
	case syscall.SIGCONT:
		v.streams.Refresh()
		fallthrough
	default:
		return v.signal(ctx, sig)
	}
	return nil
}

// signal needs a connection of its own, since the first is waiting.
func (v visitor) signal(ctx context.Context, sig syscall.Signal) error {
	client, err := control.Connect(ctx, v.client.Box)
	if err == nil {
		defer client.Close()
		_, err = control.Signal.Call(ctx, client, control.SignalTo{Number: v.number, Signal: sig})
	}
	return err
}
