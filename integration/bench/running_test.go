//go:build linux

package bench

import (
	"fmt"
	"testing"
	"time"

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

func BenchmarkAllow(b *testing.B) {
	w := repository(b)
	w.Background()
	round := 0
	grant := func() time.Duration {
		round++
		return once(w, rig.Binary, "allow", "--ro", w.Mkdir(fmt.Sprint("~/data", round)))
	}
	compare(b, 31, grant, "run", w.Timed(rig.Binary, "run", "--", "true"))
}

func BenchmarkStop(b *testing.B) {
	w := repository(b)
	stop := func() time.Duration {
		w.Background()
		return once(w, rig.Binary, "stop")
	}
	compare(b, 31, stop, "run", w.Timed(rig.Binary, "run", "--", "true"))
}
