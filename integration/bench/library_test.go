//go:build linux

package bench

import (
	"context"
	"fmt"
	"log"
	"os/exec"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// embedder is the argument that makes the test binary a user of the library.
const embedder = "embedder"

func timeEmbedded() {
	ctx := context.Background()
	box, err := nsbox.Start(ctx, nsbox.Spec{Mounts: mounts.System()})
	if err != nil {
		log.Fatal(err)
	}
	defer box.Close()
	timed := func(run func() error) func() time.Duration {
		return func() time.Duration {
			start := time.Now()
			if err := run(); err != nil {
				log.Fatal(err)
			}
			return time.Since(start)
		}
	}
	ms := rig.Medians(2001,
		timed(func() error { return box.Command(ctx, "/usr/bin/true").Run() }),
		timed(func() error { return exec.Command("/usr/bin/true").Run() }))
	fmt.Println(ms[0], ms[1])
}

func BenchmarkCommandInRunningBox(b *testing.B) {
	w := rig.New(b)
	var ours, theirs float64
	_, err := fmt.Sscan(w.Run(w.Command(rig.Self(b), embedder)).OK().Stdout, &ours, &theirs)
	rig.Check(b, err)
	report(b, ours, "os/exec", theirs)
}
