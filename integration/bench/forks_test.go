//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// BenchmarkFork works on a repository of Go's source.
func BenchmarkFork(b *testing.B) {
	w := repository(b)
	w.Setenv("SOURCE", rig.GoRoot(b))
	w.Sh(`cp -rL --no-preserve=mode "$SOURCE"/{src,test,api} .; git add .; git -c gc.auto=0 commit -qm go; git gc -q; sleep 1; git status`).OK()
	status := after(w, "true", "exec git status")
	b.Run("new", func(b *testing.B) {
		compare(b, 3, after(w, "nsbox drop --yes f# || true", "nsbox run --fork f# true"), "cp", after(w, "rm -rf ../copy#", "cp -a . ../copy#"))
	})
	b.Run("drop", func(b *testing.B) {
		compare(b, 3, after(w, "nsbox run --fork f# true", "nsbox drop f#"), "rm", after(w, "[ -e ../copy# ] || cp -a . ../copy#", "rm -rf ../copy#"))
	})
	w.Sh(`for name in f1 f2 f3 f4; do nsbox drop --yes $name || true; done; nsbox run --fork x true`).OK()
	b.Run("reopen", func(b *testing.B) {
		compare(b, 11, w.Timed(rig.Binary, "run", "--fork", "x", "true"), "snapshot", w.Timed(rig.Binary, "run", "--snapshot", "true"))
	})
	b.Run("list", func(b *testing.B) { compare(b, 11, after(w, "true", "exec nsbox forks"), "status", status) })
	b.Run("apply", func(b *testing.B) {
		compare(b, 11, after(w, "nsbox run --fork x -- sh -c 'echo // # >>src/net/http/doc.go'", "exec nsbox apply --yes x"), "status", status)
	})
}

// BenchmarkNamedPaths applies ten times as many named files, which should take ten times as long.
func BenchmarkNamedPaths(b *testing.B) {
	applying := func(files int) func() time.Duration {
		return func() time.Duration {
			w := repository(b)
			w.Box(fmt.Sprintf("seq %d | split -l1 -a4 - n", files), "--fork", "x").OK()
			names := w.Sh("cd ~/.local/state/nsbox/forks/*/x/files; echo n*; sync -f .").OK().Stdout
			return once(w, rig.Binary, append([]string{"apply", "--yes", "x"}, strings.Fields(names)...)...)
		}
	}
	compare(b, 1, applying(40_000), "4000", applying(4_000))
}

// after times a script in which # counts the rounds, after another that is not timed.
func after(w *rig.World, prepare, script string) func() time.Duration {
	round := 0
	return func() time.Duration {
		round++
		w.Sh(strings.ReplaceAll(prepare, "#", fmt.Sprint(round)) + "; sync -f .").OK() // neither pays for the other's writes
		return once(w, "bash", "-ec", strings.ReplaceAll(script, "#", fmt.Sprint(round)))
	}
}

// once times a command that cannot be repeated.
func once(w *rig.World, name string, args ...string) time.Duration {
	cmd, start := w.Command(name, args...), time.Now()
	rig.Check(w.T, cmd.Run())
	return time.Since(start)
}
