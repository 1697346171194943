//go:build linux

// Package bench times starts beside bubblewrap. docs/performance.md has the results.
package bench

import (
	"os"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 2 && os.Args[1] == embedder {
		timeEmbedded()
		return
	}
	rig.Main(m)
}

// compare reports the median of ours and of theirs, and the ratio.
func compare(b *testing.B, rounds int, ours func() time.Duration, name string, theirs func() time.Duration) {
	ms := rig.Medians(rounds, ours, theirs)
	report(b, ms[0], name, ms[1])
}

func report(b *testing.B, ours float64, name string, theirs float64) {
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ours, "ms")
	b.ReportMetric(theirs, "ms-"+name)
	b.ReportMetric(ours/theirs, "x-"+name)
}

// repository returns a user whose project is a small git repository.
func repository(b *testing.B) *rig.World {
	rig.Need(b, "bwrap", "git")
	w := rig.New(b)
	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n")
	w.Sh("git init -q; for i in $(seq 100); do echo $i >file$i; done; git add .; git commit -qm start").OK()
	return w
}
