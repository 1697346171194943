//go:build linux

// Package bwrap tests nsbox under the name bwrap, mostly against bubblewrap itself.
package bwrap

import (
	"os"
	"os/exec"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const (
	oracle = "/usr/bin/bwrap"
	ours   = rig.Base + "/bin/bwrap" // first on every World's PATH
	probe  = rig.Base + "/bin/probe"
)

func TestMain(m *testing.M) { rig.Main(m) }

var install = sync.OnceValue(func() error {
	build := exec.Command("go", "build", "-buildvcs=false", "-ldflags=-w", "-o", probe, "./probe")
	build.Env, build.Stderr = append(os.Environ(), "CGO_ENABLED=0"), os.Stderr
	if err := build.Run(); err != nil {
		return err
	}
	return os.Link(rig.Binary, ours)
})

func newUser(t *testing.T) *rig.World {
	t.Helper()
	rig.Check(t, install())
	return rig.New(t)
}

// asBoth runs a test as an unprivileged user and as root.
func asBoth(t *testing.T, test func(*testing.T, *rig.World)) {
	t.Helper()
	rig.Check(t, install())
	t.Run("user", func(t *testing.T) { test(t, rig.New(t)) })
	t.Run("root", func(t *testing.T) { test(t, rig.NewRoot(t)) })
}

// needOracle asks for the one version whose messages we keep.
func needOracle(t *testing.T) {
	t.Helper()
	if out, _ := exec.Command(oracle, "--version").Output(); strings.TrimSpace(string(out)) != "bubblewrap 0.12.0" {
		rig.Missing(t, "bwrap 0.12.0")
	}
}

// withEach runs a test with each program, which shows that what it expects is
// bubblewrap's behaviour.
func withEach(t *testing.T, test func(t *testing.T, program string)) {
	t.Helper()
	for name, program := range map[string]string{"bubblewrap": oracle, "nsbox": ours} {
		t.Run(name, func(t *testing.T) {
			if program == oracle {
				needOracle(t)
			}
			test(t, program)
		})
	}
}

// underBoth runs a test with $BWRAP as each program, as a user and as root.
func underBoth(t *testing.T, test func(*testing.T, *rig.World)) {
	t.Helper()
	withEach(t, func(t *testing.T, program string) {
		asBoth(t, func(t *testing.T, w *rig.World) {
			w.Setenv("BWRAP", program)
			test(t, w)
		})
	})
}
