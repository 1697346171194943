//go:build linux

package bench

import (
	"os"
	"path/filepath"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func BenchmarkRun(b *testing.B) {
	w := repository(b)
	compare(b, 301, w.Timed(rig.Binary, "run", "--", "true"), "bwrap", w.Timed("bwrap", twelveBinds(w)...))
}

func BenchmarkRunSameMounts(b *testing.B) {
	w := repository(b)
	ours := w.Timed(rig.Binary, "run", "--", "true") // its first run makes the sandbox home
	compare(b, 301, ours, "bwrap", w.Timed("bwrap", sameMounts(b, w)...))
}

func BenchmarkRunLongPath(b *testing.B) {
	w := repository(b)
	longPath(w)
	compare(b, 301, w.Timed(rig.Binary, "run", "--", "true"), "bwrap", w.Timed("bwrap", twelveBinds(w)...))
}

func BenchmarkRunBesideExec(b *testing.B) {
	w := repository(b)
	compare(b, 301, w.Timed(rig.Binary, "run", "--", "true"), "exec", w.Timed("/usr/bin/true"))
}

// This one needs the npm prefix that `make test-agents` installs.
func BenchmarkRunBesideSandboxRuntime(b *testing.B) {
	prefix := os.Getenv("NSBOX_TEST_AGENTS")
	if _, err := os.Stat(filepath.Join(prefix, "bin", "srt")); err != nil {
		rig.Missing(b, "sandbox-runtime in $NSBOX_TEST_AGENTS")
	}
	w := repository(b)
	rig.Cover(b, prefix, w.Mkdir("~/npm"))
	compare(b, 11, w.Timed(rig.Binary, "run", "--", "true"), "srt", w.Timed(w.Path("~/npm/bin/srt"), "true"))
}

func cursor(b *testing.B, w *rig.World, rounds int, extra []string, options ...string) {
	theirs := cursorPolicy(b, w, extra)
	compare(b, rounds, w.Timed(rig.Binary, append(options, "cursor")...), "bwrap", w.Timed("bwrap", theirs...))
}

func BenchmarkCursor(b *testing.B) { cursor(b, repository(b), 201, nil, "--no-snapshot") }

func BenchmarkCursorWithSnapshot(b *testing.B) { cursor(b, repository(b), 201, nil) }

func BenchmarkCursorLongPath(b *testing.B) {
	w := repository(b)
	longPath(w)
	cursor(b, w, 201, nil, "--no-snapshot")
}

func BenchmarkCursor600(b *testing.B) {
	cursor(b, repository(b), 15, morePrograms(b, 600), "--no-snapshot")
}

func sameArguments(b *testing.B, w *rig.World, rounds int, args []string) {
	compare(b, rounds, w.Timed(rig.Binary, slices.Concat([]string{"bwrap"}, args)...), "bwrap", w.Timed("bwrap", args...))
}

func BenchmarkBwrapMode12(b *testing.B) {
	w := repository(b)
	sameArguments(b, w, 301, twelveBinds(w))
}

func BenchmarkBwrapMode600(b *testing.B) {
	w := repository(b)
	sameArguments(b, w, 15, cursorPolicy(b, w, morePrograms(b, 600)))
}
