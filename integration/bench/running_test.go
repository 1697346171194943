//go:build linux

package bench

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func BenchmarkExec(b *testing.B) {
	w := repository(b)
	w.Background()
	compare(b, 301, w.Timed(rig.Binary, "exec", "--", "true"), "run", w.Timed(rig.Binary, "run", "--", "true"))
}

func BenchmarkPs100(b *testing.B) {
	w := repository(b)
	for range 100 {
		w.Background()
	}
	compare(b, 31, w.Timed(rig.Binary, "ps"), "exec", w.Timed("/usr/bin/true"))
}
