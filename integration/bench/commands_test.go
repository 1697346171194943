//go:build linux

package bench

import (
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// BenchmarkCommands times each command beside git's nearest, or else beside `true`. The projects
// are 100 files and the system's C headers, and in each an agent has edited one file.
func BenchmarkCommands(b *testing.B) {
	for _, project := range []struct{ name, fill string }{{"small", ":"}, {"large", "cp -r /usr/include ."}} {
		b.Run(project.name, func(b *testing.B) {
			w := repository(b)
			w.Write(".nsbox.toml", "timeout = '1h'\n")
			const edit = "nsbox run --snapshot -- sh -c 'echo more >>file1'"
			w.Sh(project.fill + "; git add .; git -c gc.auto=0 commit -q --allow-empty -m more; git gc -q; sleep 1; git status; " + edit).OK()
			timed := func(line string) func() time.Duration {
				words := strings.Fields(line)
				return w.Timed(words[0], words[1:]...)
			}
			for _, c := range []struct{ ours, theirs string }{
				{"diff", "git diff HEAD"}, {"show", "git show HEAD -- file1"}, {"sessions", "git log"}, {"log", "git log"}, {"gc", "git gc --auto"},
				{"why file1", "git check-attr -a file1"}, {"run --dry-run", "git status"}, {"run true", "git status"},
				{"allow --list", "true"}, {"trust", "true"}, {"shim --remove", "true"}, {"doctor", "true"}, {"completion bash", "true"}, {"version", "true"},
			} {
				b.Run(c.ours, func(b *testing.B) {
					compare(b, 21, timed(rig.Binary+" "+c.ours), strings.Fields(c.theirs)[0], timed(c.theirs))
				})
			}
			for _, ours := range []string{"revert", "undo"} {
				b.Run(ours, func(b *testing.B) {
					compare(b, 11, after(w, edit, "exec nsbox "+ours+" --yes"), "git", after(w, "echo more >>file2", "exec git stash -q -u"))
				})
			}
		})
	}
}
