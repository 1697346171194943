//go:build linux

package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// BenchmarkWork times everyday commands in a box beside the same outside. The shell
// reads the clock, so the box's start is left out.
func BenchmarkWork(b *testing.B) {
	rig.Need(b, "bash", "cc")
	w := repository(b)
	for i := range 20_000 {
		w.Write(fmt.Sprintf("src/%d/%d.c", i/20, i), fmt.Sprintf("#include <stdio.h>\nint f%d(void) { return puts(\"text\"); }\n", i))
	}
	// Git rereads files that are as new as its index.
	w.Sh("sleep 1; git add .; git -c maintenance.auto=false commit -qm more; git gc -q; git status; sync -f .").OK()
	timed := func(run func(script string) rig.Result, command string) func() time.Duration {
		return func() time.Duration {
			took, err := time.ParseDuration(strings.TrimSpace(run("TIMEFORMAT=%3Rs; { time " + command + " >/dev/null; } 2>&1").OK().Stdout))
			rig.Check(b, err)
			return took
		}
	}
	inside := func(script string) rig.Result { return w.Nsbox("run", "--", "bash", "-c", script) }
	outside := func(script string) rig.Result { return w.Run(w.Command("bash", "-c", script)) }
	for _, job := range []struct{ name, command string }{
		{"build", "cc -O2 -pipe -shared -fPIC -o lib.so src/0/*.c"},
		{"git-status", "git status"},
		{"grep", "grep -rl f19999 src"},
	} {
		b.Run(job.name, func(b *testing.B) {
			compare(b, 31, timed(inside, job.command), "outside", timed(outside, job.command))
		})
	}
}
