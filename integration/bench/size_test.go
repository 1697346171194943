//go:build linux

package bench

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// BenchmarkIdleMemory adds up the supervisor and init, two seconds into a session.
func BenchmarkIdleMemory(b *testing.B) {
	if !rig.RealRoot() {
		rig.Missing(b, "root, to read init's memory")
	}
	w := repository(b)
	cmd := w.Command(rig.Binary, "run", "--", "sleep", "1000")
	rig.Check(b, cmd.Start())
	defer func() { _, _ = cmd.Process.Kill(), cmd.Wait() }()
	time.Sleep(2 * time.Second)

	pids := []string{fmt.Sprint(cmd.Process.Pid)}
	lists, _ := filepath.Glob("/proc/" + pids[0] + "/task/*/children")
	for _, list := range lists {
		pids = append(pids, strings.Fields(w.Read(list))...)
	}
	if len(pids) != 2 {
		b.Fatalf("the supervisor and its children are %v", pids)
	}
	total := 0.0
	for _, pid := range pids {
		var kB float64
		_, rest, _ := strings.Cut(w.Read("/proc/"+pid+"/smaps_rollup"), "\nPss:")
		_, err := fmt.Sscan(rest, &kB)
		rig.Check(b, err)
		total += kB
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total/1024, "MiB-PSS")
}

func BenchmarkBinarySize(b *testing.B) {
	info, err := os.Stat(rig.Binary)
	rig.Check(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
