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
	status, err := remoteCommand{b.Request, client, number, streams}.follow(ctx, signals)
	return status, cmp.Or(err, streams.Finish())
}

// A remoteCommand is a command that the supervisor of a running box has started for nsbox exec.
type remoteCommand struct {
	caller  Request
	client  *control.Client
	number  int64
	streams *attach.Streams
}

// follow passes signals on to the command, and does job control, until the command ends.
func (c remoteCommand) follow(ctx context.Context, signals chan os.Signal) (ended syscall.WaitStatus, err error) {
	suspended := make(chan error)
	c.client.Suspended = suspended
	done := make(chan error, 1)
	var result syscall.WaitStatus
	go func() {
		var err error
		result, err = control.Wait.Call(ctx, c.client, c.number)
		done <- err
	}()
	for err == nil {
		select {
		case err := <-done:
			return result, err
		case why := <-suspended:
			// The command is paused with its box, so Ctrl-C has to reach this process.
			if why != nil {
				c.streams.Release()
			} else {
				c.streams.Refresh()
			}
			c.caller.notify(why)
		case sig := <-signals:
			err = c.handle(ctx, sig.(syscall.Signal))
		}
	}
	return ended, err
}

func (c remoteCommand) handle(ctx context.Context, sig syscall.Signal) error {
	switch sig {
	case syscall.SIGPIPE: // the write fails too, and that failure reaches the command
	case syscall.SIGWINCH:
		c.streams.Refresh()
	case syscall.SIGTSTP, syscall.SIGTTIN, syscall.SIGTTOU:
		c.streams.Release()
		return errors.Join(c.signal(ctx, syscall.SIGSTOP), syscall.Kill(os.Getpid(), syscall.SIGSTOP))
	case syscall.SIGCONT:
		c.streams.Refresh()
		fallthrough
	default:
		return c.signal(ctx, sig)
	}
	return nil
}

// signal sends the command a signal. It needs a second connection, since the first is waiting for the command's end.
func (c remoteCommand) signal(ctx context.Context, sig syscall.Signal) error {
	client, err := control.Connect(ctx, c.client.Box)
	if err == nil {
		defer client.Close()
		_, err = control.Signal.Call(ctx, client, control.SignalTo{Number: c.number, Signal: sig})
	}
	return err
}
