// Package keys lets a box use the user's keys without having them. Each grant is
// a service outside the box that does one narrow job, such as logging in to one
// host, and checks every request as hostile.
//
// OpenSSH, GnuPG and git do the cryptography and read their own settings.
package keys

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os/exec"
	"strings"
	"syscall"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Outside runs the user's own programs, outside any box.
type Outside struct {
	Home string
	// Env is the caller's environment. Its PATH has no folder that a box can write.
	Env []string
	// Find returns the path of a program that no box can have written.
	Find func(name string) (string, error)
	// Check refuses a file, present or not, that a box could write and these programs would obey.
	Check func(path string) error
}

// patience bounds a program that only reads settings.
const patience = 20 * time.Second

// command returns a command without a terminal, so a prompt for a passphrase fails.
// The box shares the user's terminal, and could read the answer.
func (o Outside) command(ctx context.Context, path string, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, path, args...)
	cmd.Dir, cmd.Env = "/", append(o.Env[:len(o.Env):len(o.Env)], "GPG_TTY=")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGKILL) }
	cmd.WaitDelay = time.Second
	return cmd
}

// ask runs a program that answers at once, and returns its output. Change may adjust the command first.
func (o Outside) ask(change func(*exec.Cmd), name string, args ...string) (string, error) {
	path, err := o.Find(name)
	if err != nil {
		return "", err
	}
	ctx, cancel := context.WithTimeout(context.Background(), patience)
	defer cancel()
	cmd := o.command(ctx, path, args...)
	change(cmd)
	return output(cmd)
}

// output runs cmd. Its error has the last line that the program complained of.
func output(cmd *exec.Cmd) (string, error) {
	var stderr bytes.Buffer
	cmd.Stderr = io.MultiWriter(&stderr, cmp.Or(cmd.Stderr, io.Discard))
	out, err := cmd.Output()
	if err != nil {
		complaint := strings.TrimSpace(stderr.String())
		complaint = complaint[strings.LastIndexByte(complaint, '\n')+1:]
		err = hint.Reword(err, fmt.Sprintf("%s: %s", cmd.Path, cmp.Or(complaint, err.Error())))
	}
	return string(out), err
}

func (o Outside) getenv(name string) (value string) {
	for _, entry := range o.Env {
		if rest, ok := strings.CutPrefix(entry, name+"="); ok {
			value = rest
		}
	}
	return value
}

func (o Outside) expandHome(path string) string {
	if strings.HasPrefix(path, "~/") {
		return o.Home + path[1:]
	}
	return path
}

// Shell runs a command line of the user's, with more variables.
func (o Outside) Shell(ctx context.Context, line string, env ...string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	cmd := o.command(ctx, "/bin/sh", "-c", line)
	cmd.Env = append(cmd.Env, env...)
	if _, err := output(cmd); !errors.Is(err, exec.ErrWaitDelay) { // the command may leave a notification's process behind
		return err
	}
	return nil
}
