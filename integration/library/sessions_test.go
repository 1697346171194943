//go:build linux

package library

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session"
)

// A job is a session with its own project, key and streams. Its agent runs a script.
type job struct {
	session.Request
	name           string
	input          *io.PipeWriter
	stdout, stderr strings.Builder
	ended          chan error
}

func newJob(t *testing.T, name, script string) *job {
	t.Helper()
	home := os.Getenv("HOME")
	j := &job{name: name, ended: make(chan error, 1)}
	j.Profile, j.Agent, j.Args = "claude", true, []string{"-p", script}
	j.Dir = filepath.Join(home, "work", name)
	j.Env = []string{"HOME=" + home, "PATH=" + home + "/.local/bin:/usr/bin:/bin", "ANTHROPIC_API_KEY=key-of-" + name}
	j.Stdin, j.input = io.Pipe()
	j.Stdout, j.Stderr = &j.stdout, &j.stderr
	write(t, j.path("mine"), name)
	prints(t, exec.Command("git", "-c", "init.defaultBranch=main", "init", "-q", j.Dir), "")
	return j
}

func withAgent(t testing.TB) *rig.World {
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/.local/bin/claude", "#!/bin/bash -e\neval \"${@: -1}\"\n")
	return w
}

func (j *job) path(name string) string { return filepath.Join(j.Dir, name) }

func (j *job) start(ctx context.Context) {
	go func() { j.ended <- session.Run(ctx, j.Request) }()
}

// awaitReady returns once the script has made the file "ready".
func (j *job) awaitReady(t *testing.T) {
	t.Helper()
	rig.Eventually(t, j.name, func() bool {
		if len(j.ended) > 0 {
			t.Fatalf("%s ended early: %v\n%s", j.name, <-j.ended, &j.stderr)
		}
		_, err := os.Stat(j.path("ready"))
		return err == nil
	})
}

// answer gives the script its input, and waits for the session's end.
func (j *job) answer(text string) error {
	_, err := io.WriteString(j.input, text)
	return errors.Join(err, j.input.Close(), <-j.ended)
}

// undo takes the session back, and checks that its project is as it was.
func (j *job) undo(ctx context.Context) error {
	history := session.History{Request: session.Request{Dir: j.Dir, Env: j.Env}}
	if err := history.Undo(ctx, func() error { return nil }); err != nil {
		return err
	}
	files, _ := filepath.Glob(j.path("[a-z]*"))
	content, err := os.ReadFile(j.path("mine"))
	if err != nil || string(content) != j.name || len(files) != 1 {
		return fmt.Errorf("after undo the project has %q, and its file holds %q: %w", files, content, err)
	}
	return nil
}

// sessionsAtOnce has eight sessions running at the same moment, so many times over.
func sessionsAtOnce(t *testing.T, rounds int) {
	const script = `echo "$PWD $(cat mine) $ANTHROPIC_API_KEY"; echo "error of $(cat mine)" >&2; rm mine; touch ready; cat; echo "|$(ls ..)"`
	t.Setenv("ANTHROPIC_API_KEY", "key-of-the-process")
	check := leavesNothing(t)
	for round := range rounds {
		var jobs []*job
		for i := range 8 {
			jobs = append(jobs, newJob(t, fmt.Sprint("job-", round, "-", i), script))
		}
		for _, j := range jobs {
			j.start(t.Context())
		}
		for _, j := range jobs {
			j.awaitReady(t)
		}
		var wg sync.WaitGroup
		for _, j := range jobs {
			wg.Go(func() {
				err := j.answer("input of " + j.name)
				want := fmt.Sprintf("%s %s key-of-%[2]s\ninput of %[2]s|%[2]s\n", j.Dir, j.name)
				if err != nil || j.stdout.String() != want || j.stderr.String() != "error of "+j.name+"\n" {
					t.Errorf("%s: %v\nstdout: %s\nstderr: %s", j.name, err, &j.stdout, &j.stderr)
				}
				if err := j.undo(t.Context()); err != nil {
					t.Errorf("%s: %v", j.name, err)
				}
			})
		}
		wg.Wait()
	}
	check()
}

func TestEightSessionsAtOnce(t *testing.T) {
	as(t, withAgent, func(t *testing.T, _ nsbox.Spec) { sessionsAtOnce(t, 1) })
}

func TestCancelEndsOneSession(t *testing.T) {
	as(t, withAgent, func(t *testing.T, _ nsbox.Spec) {
		check := leavesNothing(t)
		doomed := newJob(t, "doomed", `trap '' TERM; rm mine; sleep 1000 & touch ready; wait`)
		other := newJob(t, "other", `touch ready; cat`)
		ctx, cancel := context.WithCancel(t.Context())
		defer cancel()
		doomed.start(ctx)
		other.start(t.Context())
		doomed.awaitReady(t)
		other.awaitReady(t)

		cancel()
		rig.Eventually(t, "the session's end", func() bool { return len(doomed.ended) > 0 })
		is(t, <-doomed.ended, context.Canceled)
		rig.Check(t, doomed.undo(t.Context()))
		if err := other.answer("alive"); err != nil || other.stdout.String() != "alive" {
			t.Fatalf("the other session: %q, %v", &other.stdout, err)
		}

		late := newJob(t, "late", `touch ready`)
		is(t, session.Run(ctx, late.Request), context.Canceled)
		_, err := os.Stat(late.path("ready"))
		is(t, err, os.ErrNotExist)
		// Nothing can interrupt a read of the caller's own reader.
		rig.Check(t, errors.Join(doomed.input.Close(), late.input.Close()))
		check()
	})
}
