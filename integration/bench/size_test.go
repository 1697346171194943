//go:build linux

package bench

import (
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func BenchmarkBinarySize(b *testing.B) {
	info, err := os.Stat(rig.Binary)
	rig.Check(b, err)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(float64(info.Size())/1e6, "MB")
}
