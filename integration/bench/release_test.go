//go:build linux

package bench

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// This shows what the features since a release cost a box that uses none of them.
func BenchmarkRunBesideRelease(b *testing.B) {
	releases, _ := filepath.Glob("../../.cache/releases/*/nsbox") // the pattern is valid
	if len(releases) == 0 {
		rig.Missing(b, "a released nsbox, which `make bench` builds")
	}
	for _, release := range releases {
		b.Run(filepath.Base(filepath.Dir(release))[:7], func(b *testing.B) {
			program, err := os.ReadFile(release)
			rig.Check(b, err)
			w := repository(b)
			old := w.Write("~/release/nsbox", string(program))
			rig.Check(b, os.Chmod(old, 0o755))
			compare(b, 301, w.Timed(rig.Binary, "run", "--", "true"), "release", w.Timed(old, "run", "--", "true"))
		})
	}
}
