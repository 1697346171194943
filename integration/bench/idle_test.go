//go:build linux

package bench

import (
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// idleSession returns the /proc folders of a supervisor and its init, two seconds into a session.
func idleSession(b *testing.B, w *rig.World, options ...string) (folders []string) {
	cmd := w.Command(rig.Binary, append(append([]string{"run"}, options...), "--", "sleep", "1000")...)
	rig.Check(b, cmd.Start())
	b.Cleanup(func() { _, _ = cmd.Process.Kill(), cmd.Wait() })
	time.Sleep(2 * time.Second)

	folders = []string{fmt.Sprint("/proc/", cmd.Process.Pid)}
	lists, _ := filepath.Glob(folders[0] + "/task/*/children")
	for _, list := range lists {
		for pid := range strings.FieldsSeq(w.Read(list)) {
			folders = append(folders, "/proc/"+pid)
		}
	}
	if len(folders) != 2 {
		b.Fatalf("the supervisor and its children are %v", folders)
	}
	b.ReportMetric(0, "ns/op")
	return folders
}

func BenchmarkIdleMemory(b *testing.B) {
	if !rig.RealRoot() {
		rig.Missing(b, "root") // to read init's memory
	}
	w := repository(b)
	total := 0.0
	for _, folder := range idleSession(b, w) {
		var kB float64
		_, rest, _ := strings.Cut(w.Read(folder+"/smaps_rollup"), "\nPss:")
		_, err := fmt.Sscan(rest, &kB)
		rig.Check(b, err)
		total += kB
	}
	b.ReportMetric(total/1024, "MiB-PSS")
}

// BenchmarkIdleCPU has all that polls: the watch on a login, and init.
func BenchmarkIdleCPU(b *testing.B) {
	w := repository(b)
	w.Write("~/.claude/.credentials.json", "{}")
	folders := idleSession(b, w, "--profile", "claude")
	used := func() (total time.Duration) {
		for _, folder := range folders {
			threads, _ := filepath.Glob(folder + "/task/*/schedstat")
			for _, thread := range threads {
				var onCPU time.Duration
				_, err := fmt.Sscan(w.Read(thread), &onCPU)
				rig.Check(b, err)
				total += onCPU
			}
		}
		return total
	}
	before, start := used(), time.Now()
	time.Sleep(10 * time.Second)
	b.ReportMetric(100*float64(used()-before)/float64(time.Since(start)), "%-of-a-core")
}
