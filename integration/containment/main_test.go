//go:build linux

// Package containment tests each promise of docs/security.md through the binary.
// Every test acts on its own files, sockets, terminals and processes, and shows
// that the same action succeeds without the box.
package containment

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "probe" {
		if err := probes[os.Args[2]](os.Args[3:]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	rig.Main(m)
}

// secret is the content of whatever a box must not read.
const secret = "the-secret-content"

// A world is a user whose scripts can call the function probe.
type world struct{ *rig.World }

func newUser(t testing.TB) world { return world{rig.New(t)} }
func newRoot(t testing.TB) world { return world{rig.NewRoot(t)} }

func asUserAndRoot(t *testing.T, test func(t *testing.T, w world)) {
	t.Run("user", func(t *testing.T) { test(t, newUser(t)) })
	t.Run("root", func(t *testing.T) { test(t, newRoot(t)) })
}

func (w world) bash(script string) []string {
	return []string{"bash", "-ec", `probe() { ` + rig.Self(w.T) + ` probe "$@"; }; export -f probe; ` + script}
}

func (w world) boxed(script string, options ...string) []string {
	return slices.Concat([]string{rig.Binary, "run", "--ro", rig.Self(w.T)}, options, []string{"--"}, w.bash(script))
}

// selfOnPath returns the name by which --bin finds the probes.
func (w world) selfOnPath() string {
	dir, name := filepath.Split(rig.Self(w.T))
	w.AddPath(dir)
	return name
}

// probing returns the words of a probe whose arguments are a command.
func (w world) probing(name string, command []string) []string {
	return append([]string{rig.Self(w.T), "probe", name}, command...)
}

func (w world) command(words []string) *exec.Cmd { return w.Command(words[0], words[1:]...) }

func (w world) run(words []string) rig.Result {
	w.T.Helper()
	return w.Run(w.command(words))
}

func (w world) outside(script string) rig.Result {
	w.T.Helper()
	return w.run(w.bash(script))
}

func (w world) inside(script string, options ...string) rig.Result {
	w.T.Helper()
	return w.run(w.boxed(script, options...))
}

// refuses checks that script fails in a box with these words, and succeeds outside.
func (w world) refuses(script, words string, options ...string) {
	w.T.Helper()
	w.inside(script, options...).Fails(words).Omits(secret)
	w.outside(script).OK()
}

// background starts a command that is killed when the test ends.
func (w world) background(words ...string) *exec.Cmd {
	cmd := w.command(words)
	rig.Check(w.T, cmd.Start())
	w.T.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	return cmd
}

func (w world) await(path string) {
	w.T.Helper()
	rig.Eventually(w.T, path, func() bool { return w.Exists(path) })
}

// scaled cuts the full count of a race short for `make test`, and further on an emulated machine.
func scaled(n int) int {
	if testing.Short() {
		return n / 100
	}
	return rig.Size(n/10, n)
}
