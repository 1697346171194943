//go:build linux

package git

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// large returns a user whose repository has 20,000 files, and a branch of 20 commits.
func large(b *testing.B) world {
	user := rig.New(b)
	user.NeedFuse()
	for i := range 20_000 {
		user.Write(fmt.Sprintf("src/%d/%d.c", i/20, i), fmt.Sprintf("int f%d(void) { return 0; }\n", i))
	}
	// Git rereads files that are as new as its index.
	return furnish(user, `sleep 1; git init -q; git config maintenance.auto false; git add .; commit; git tag base; git switch -qc topic
for i in $(seq 20); do echo >>src/$i/$((i * 20)).c; git commit -qam $i; done; git gc -q; git status; sync -f .`, ".")
}

func report(b *testing.B, ms []float64, peer string) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ms[0], "ms")
	b.ReportMetric(ms[1], "ms-"+peer)
	b.ReportMetric(ms[0]/ms[1], "x-"+peer)
}

// BenchmarkView times work in a box beside the same outside. The shell reads the clock, so the box's start is left out.
func BenchmarkView(b *testing.B) {
	w := large(b)
	for _, job := range []struct{ name, prepare, command string }{
		{"status", `git status`, `git status`},
		{"commit", `git status; echo >>src/0/0.c`, `git add src/0/0.c; git commit -qm next`},
		{"rebase", `git status`, `git rebase -qf HEAD~20`},
		{"not-git", `:`, `mkdir copy; cp -r src/1? copy; rm -r copy; grep -rl f19999 src`},
	} {
		script := job.prepare + "; TIMEFORMAT=%3Rs; { time { " + job.command + "; } >/dev/null; } 2>&1"
		timed := func(run func() rig.Result) func() time.Duration {
			return func() time.Duration {
				lines := strings.Fields(run().OK().Stdout)
				took, err := time.ParseDuration(lines[len(lines)-1])
				rig.Check(b, err)
				return took
			}
		}
		b.Run(job.name, func(b *testing.B) {
			report(b, rig.Medians(15, timed(func() rig.Result { return w.Box(script) }), timed(func() rig.Result { return w.Sh(script) })), "outside")
		})
	}
}

// BenchmarkViewStart times a start with the view beside one with --git rw, which has none.
func BenchmarkViewStart(b *testing.B) {
	small := furnish(rig.New(b), `repo .`, ".")
	for name, w := range map[string]world{"small": small, "large": large(b)} {
		b.Run(name, func(b *testing.B) {
			ms := rig.Medians(101, w.Timed(rig.Binary, "run", "true"), w.Timed(rig.Binary, "run", "--git", "rw", "true"))
			report(b, ms, "rw")
			b.ReportMetric(ms[0]-ms[1], "ms-added")
		})
	}
}

// BenchmarkPrivateStart times a start with a private repository, in which git has changed nothing, beside one with --git rw.
func BenchmarkPrivateStart(b *testing.B) {
	w := large(b)
	w.WithoutFuse()
	ms := rig.Medians(101, w.Timed(rig.Binary, "run", "true"), w.Timed(rig.Binary, "run", "--git", "rw", "true"))
	report(b, ms, "rw")
	b.ReportMetric(ms[0]-ms[1], "ms-added")
}
