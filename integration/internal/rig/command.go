//go:build linux

package rig

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"
)

// patience ends a command that hangs. It is no measure of speed.
const patience = 5 * time.Minute

// Command prepares a command of the user's, outside any box. A bare name is
// looked up on the test's own PATH.
func (w *World) Command(name string, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	w.T.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, name, args...)
	cmd.Dir, cmd.Env = w.Dir, append(slices.Clone(w.Env), "PWD="+w.Dir)
	cmd.WaitDelay = 10 * time.Second
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // away from the terminal of whoever runs the tests
	if RealRoot() {
		cmd.SysProcAttr.Credential = &syscall.Credential{Uid: uint32(w.UID), Gid: uint32(w.UID), Groups: w.groups}
	} else {
		mapAs(cmd.SysProcAttr, w.UID)
	}
	return cmd
}

// Run runs cmd to its end.
func (w *World) Run(cmd *exec.Cmd) Result {
	w.T.Helper()
	var stdout, stderr strings.Builder
	cmd.Stdout, cmd.Stderr = &stdout, &stderr
	err := cmd.Run()
	if _, ran := errors.AsType[*exec.ExitError](err); !ran {
		Check(w.T, err)
	}
	status := cmd.ProcessState.ExitCode()
	if wait := cmd.ProcessState.Sys().(syscall.WaitStatus); wait.Signaled() {
		status = 128 + int(wait.Signal())
	}
	return Result{t: w.T, command: cmd.Args, Stdout: stdout.String(), Stderr: stderr.String(), Status: status}
}

// Nsbox runs the binary.
func (w *World) Nsbox(args ...string) Result {
	w.T.Helper()
	return w.Run(w.Command(Binary, args...))
}

// Sh runs a bash script, which stops at its first failure, outside any box.
func (w *World) Sh(script string) Result {
	w.T.Helper()
	return w.Run(w.Command("bash", "-ec", script))
}

// Box is Sh inside `nsbox run OPTIONS`.
func (w *World) Box(script string, options ...string) Result {
	w.T.Helper()
	return w.Nsbox(slices.Concat([]string{"run"}, options, []string{"--", "bash", "-ec", script})...)
}

// A Result is a finished command. Its checks end the test when they fail.
type Result struct {
	Stdout, Stderr string
	Status         int // 128+n after signal n

	t       testing.TB
	command []string
}

func (r Result) String() string {
	return fmt.Sprintf("%q: status %d\nstdout: %s\nstderr: %s", r.command, r.Status, r.Stdout, r.Stderr)
}

func (r Result) want(ok bool, what string) Result {
	r.t.Helper()
	if !ok {
		r.t.Fatalf("want %s from %v", what, r)
	}
	return r
}

// Exits checks the exit status.
func (r Result) Exits(status int) Result {
	r.t.Helper()
	return r.want(r.Status == status, fmt.Sprint("status ", status))
}

// notFound matches what bash and dash say of a program that is missing.
var notFound = regexp.MustCompile(`(?m)(: command|: \d+: \S+:) not found$`)

// foundPrograms checks that the shell found every program. A script takes a missing
// one for a refusal in `! cmd`, `if cmd` and `cmd || other`.
func (r Result) foundPrograms() Result {
	r.t.Helper()
	return r.want(!notFound.MatchString(r.Stderr), "no missing program")
}

// OK checks for success, with no program missing on the way.
func (r Result) OK() Result {
	r.t.Helper()
	return r.Exits(0).foundPrograms()
}

// Fails checks that the command ran, failed, and gave this reason. For a failure
// without words, or a program that cannot be run, use Exits.
func (r Result) Fails(reason string, more ...string) Result {
	r.t.Helper()
	r.want(reason != "", "a reason to look for")
	// 125 is nsbox's own failure. 126 and 127 mean that a program did not start.
	neverRan := r.Status >= 125 && r.Status <= 127
	r.want(r.Status != 0 && !neverRan, "the command's own failure")
	return r.foundPrograms().Says(reason).Says(more...)
}

// Prints checks for success with exactly this on stdout, apart from space around it.
func (r Result) Prints(text string) Result {
	r.t.Helper()
	return r.OK().want(strings.TrimSpace(r.Stdout) == text, fmt.Sprintf("the output %q", text))
}

// Says checks that each text is in stdout or stderr.
func (r Result) Says(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.want(strings.Contains(r.Stdout+r.Stderr, text), fmt.Sprintf("%q", text))
	}
	return r
}

// Omits checks that no text is in stdout or stderr.
func (r Result) Omits(texts ...string) Result {
	r.t.Helper()
	for _, text := range texts {
		r.want(!strings.Contains(r.Stdout+r.Stderr, text), fmt.Sprintf("no %q", text))
	}
	return r
}

// Quiet checks that stderr is empty.
func (r Result) Quiet() Result {
	r.t.Helper()
	return r.want(r.Stderr == "", "nothing on stderr")
}
