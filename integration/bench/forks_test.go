//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// BenchmarkFork has 50,000 files, of which four in five are dependencies.
func BenchmarkFork(b *testing.B) {
	w := repository(b)
	for i := range 50_000 {
		top := "node_modules"
		if i%5 == 0 {
			top = "src"
		}
		w.Write(fmt.Sprintf("%s/%d/%d.js", top, i/100, i), strings.Repeat(fmt.Sprintln("line of", i), 150))
	}
	copies := 0
	fresh := func(script string) func() time.Duration {
		return func() time.Duration {
			unix.Sync() // neither pays for the other's writes
			copies++
			start := time.Now()
			w.Sh(fmt.Sprintf(script, copies)).OK()
			return time.Since(start)
		}
	}
	b.Run("new", func(b *testing.B) {
		compare(b, 3, fresh("nsbox run --fork f%d true"), "cp", fresh("cp -a . ../copy%d"))
	})
	b.Run("reopen", func(b *testing.B) {
		compare(b, 11, w.Timed(rig.Binary, "run", "--fork", "f1", "true"), "snapshot", w.Timed(rig.Binary, "run", "--snapshot", "true"))
	})
}
