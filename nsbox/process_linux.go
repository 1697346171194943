package nsbox

import (
	"context"
	"fmt"
	"os"
	"runtime"
	"syscall"

	"github.com/nsbox/nsbox/nsbox/internal/terminal"
	"github.com/nsbox/nsbox/nsbox/internal/wire"
)

// process is a running command, as the supervisor sees it.
type process struct {
	box    *Box
	init   *initConn
	id     uint64
	events chan *wire.Message
	job    *terminal.Job
}

// spawn starts a process whose descriptors are files.
func (b *Box) spawn(command wire.Command, files []*os.File, forwardsSignals bool) (*process, error) {
	request := &wire.Message{Op: wire.OpSpawn, Command: command}
	for _, file := range files {
		// As in os/exec, Fd also puts the file in the blocking mode that programs expect.
		request.Files = append(request.Files, int(file.Fd()))
	}
	p := &process{box: b, init: b.init}
	p.job = terminal.NewJob(p, [3]int(request.Files), forwardsSignals)
	request.Command.Detach = command.Terminal || !p.job.HasTerminal()
	request.Command.Foreground = p.job.StartsInForeground()

	var err error
	_, p.events, err = b.init.open(request)
	runtime.KeepAlive(files)
	p.id = request.ID
	if err != nil {
		b.init.forget(p.id)
		p.job.End(false)
		return nil, err
	}
	return p, nil
}

// Signal implements terminal.Command.
func (p *process) Signal(sig syscall.Signal, group bool) {
	// This fails only once the box has ended, and the command with it.
	_ = p.init.conn.Send(&wire.Message{Op: wire.OpSignal, Signal: wire.Signal{Command: p.id, Number: sig, Group: group}})
}

// Foreground implements terminal.Command.
func (p *process) Foreground(tty int) error {
	_, err := p.init.call(&wire.Message{Op: wire.OpForeground, Signal: wire.Signal{Command: p.id}, Files: []int{tty}})
	return err
}

// Suspend implements terminal.Command.
func (p *process) Suspend() (resume func(), ok bool) { return p.box.suspend() }

// supervise follows the command to its end. It calls finished before it takes
// the terminal back, so that no process left in the box can change it afterwards.
func (p *process) supervise(ctx context.Context, signals <-chan os.Signal, finished func()) error {
	exit, err := p.follow(ctx, signals)
	p.init.forget(p.id)
	finished()

	failure := &ExitError{}
	if status := syscall.WaitStatus(exit.Status); status.Signaled() {
		failure.signal = status.Signal()
	} else {
		failure.code = status.ExitStatus()
	}
	p.job.End(failure.signal == syscall.SIGINT)
	switch {
	case exit.TimedOut:
		return fmt.Errorf("%w: %w", ErrTimeout, failure)
	case exit.Status == 0:
		return nil
	case ctx.Err() != nil:
		return fmt.Errorf("%w: %w", ctx.Err(), failure)
	case err != nil:
		return fmt.Errorf("%w: %w", err, failure)
	}
	return failure
}

func (p *process) follow(ctx context.Context, signals <-chan os.Signal) (wire.Exit, error) {
	for cancelled := ctx.Done(); ; {
		select {
		case event := <-p.events:
			if event.Op == wire.OpExited {
				return event.Exit, nil
			}
			p.job.Stopped(event.Signal.Number)
		case sig, open := <-signals:
			if number, ok := sig.(syscall.Signal); ok {
				p.job.Forward(number)
			} else if !open {
				signals = nil
			}
		case <-cancelled:
			cancelled = nil
			p.Signal(syscall.SIGKILL, true)
		case <-p.init.empty:
			for event := pending(p.events); event != nil; event = pending(p.events) {
				if event.Op == wire.OpExited {
					return event.Exit, nil
				}
			}
			return wire.Exit{Status: uint32(syscall.SIGKILL)}, p.init.cause
		}
	}
}
