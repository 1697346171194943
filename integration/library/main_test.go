//go:build linux

// Package library tests package nsbox as a program that embeds it would.
package library

import (
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func TestMain(m *testing.M) {
	if rig.Rerunning() {
		os.Exit(m.Run())
	}
	rig.Main(m)
}

// A body runs in a process of its own, whose folder is the spec's writable project.
type body func(t *testing.T, spec nsbox.Spec)

// as runs test as the user of the World that prepare returns.
func as(t *testing.T, prepare func(testing.TB) *rig.World, test body, wrapper ...string) {
	t.Helper()
	if !rig.Rerunning() {
		prepare(t).Rerun(wrapper...)
		return
	}
	dir, err := os.Getwd()
	rig.Check(t, err)
	test(t, nsbox.Spec{Mounts: append(mounts.System(), mounts.Bind(dir, dir)), Dir: dir, Env: []string{"PATH=/usr/bin:/bin"}})
}

func asUser(t *testing.T, test body) { as(t, rig.New, test) }

func asUserAndRoot(t *testing.T, test body) {
	t.Run("user", func(t *testing.T) { asUser(t, test) })
	t.Run("root", func(t *testing.T) { as(t, rig.NewRoot, test) })
}

func start(t *testing.T, spec nsbox.Spec) *nsbox.Box {
	t.Helper()
	box, err := nsbox.Start(t.Context(), spec)
	rig.Check(t, err)
	t.Cleanup(func() { box.Close() })
	return box
}

// sh is a script in a box of its own.
func sh(t *testing.T, spec nsbox.Spec, script string) *nsbox.Cmd {
	return nsbox.Command(t.Context(), spec, "bash", "-ec", script)
}

type command interface{ CombinedOutput() ([]byte, error) }

func prints(t *testing.T, cmd command, want string) {
	t.Helper()
	if out, err := cmd.CombinedOutput(); err != nil || strings.TrimSpace(string(out)) != want {
		t.Fatalf("got %q, %v; want %q", out, err, want)
	}
}

// fails checks that the command ran, and failed with these words.
func fails(t *testing.T, cmd command, words string) {
	t.Helper()
	out, err := cmd.CombinedOutput()
	if _, ran := errors.AsType[*nsbox.ExitError](err); !ran || words == "" || !strings.Contains(string(out), words) {
		t.Fatalf("got %q, %v; want a failure with %q", out, err, words)
	}
}

func is(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got the error %v; want %v", err, target)
		}
	}
}

func exitOf(t *testing.T, err error) *nsbox.ExitError {
	t.Helper()
	exit, ok := errors.AsType[*nsbox.ExitError](err)
	if !ok {
		t.Fatalf("got the error %v; want an ExitError", err)
	}
	return exit
}

func write(t *testing.T, path, content string) {
	t.Helper()
	rig.Check(t, os.MkdirAll(filepath.Dir(path), 0o755))
	rig.Check(t, os.WriteFile(path, []byte(content), 0o755))
}

// await returns once a command has made the file.
func await(t *testing.T, path string) {
	t.Helper()
	rig.Eventually(t, path, func() bool { _, err := os.Stat(path); return err == nil })
}
