//go:build linux

package rig

import (
	"bufio"
	"io"
	"os/exec"
	"slices"
	"strings"
	"syscall"
)

// A Background is a box that keeps running, as an agent's does in another terminal.
type Background struct {
	ID  string // $NSBOX_BOX
	Cmd *exec.Cmd

	w      *World
	input  io.Closer
	stderr strings.Builder
}

// Background starts `nsbox run OPTIONS`, and returns once its command runs.
func (w *World) Background(options ...string) *Background {
	w.T.Helper()
	return w.BackgroundOf(Binary, "", options...)
}

// BackgroundOf is Background for another binary, with a script that bash runs first.
func (w *World) BackgroundOf(binary, script string, options ...string) *Background {
	w.T.Helper()
	b := &Background{w: w}
	b.Cmd = w.Command(binary, slices.Concat([]string{"run"}, options, []string{"--", "bash", "-c", script + "\necho $NSBOX_BOX; read || true"})...)
	b.Cmd.Stderr = &b.stderr
	var err error
	b.input, err = b.Cmd.StdinPipe()
	Check(w.T, err)
	output, err := b.Cmd.StdoutPipe()
	Check(w.T, err)
	Check(w.T, b.Cmd.Start())
	w.T.Cleanup(func() {
		_ = b.Cmd.Process.Signal(syscall.SIGCONT)
		b.End()
	})
	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		w.T.Fatalf("the box did not start: %v", b.End())
	}
	b.ID = strings.TrimSpace(line)
	return b
}

// Exec runs a bash script in the box.
func (b *Background) Exec(script string) Result {
	b.w.T.Helper()
	return b.w.Nsbox("exec", "--box", b.ID, "--", "bash", "-ec", script)
}

// End lets the command finish, if it has not, and returns what nsbox said.
func (b *Background) End() Result {
	b.input.Close()
	_ = b.Cmd.Wait() // the status is in the result
	return Result{t: b.w.T, command: b.Cmd.Args, Stderr: b.stderr.String(), Status: b.Cmd.ProcessState.ExitCode()}
}
