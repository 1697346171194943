//go:build linux

package confine

import (
	"errors"
	"runtime"
	"slices"
	"testing"
	"time"
)

// BenchmarkDefaultProtections times what init does for the seccomp filter and
// the Landlock scopes. They have no switch, so no pair of starts can show it.
func BenchmarkDefaultProtections(b *testing.B) {
	// The kernel frees a filter when its thread ends, and Go ends a locked one.
	times, errs := make([]time.Duration, 201), make(chan error)
	for i := range times {
		go func() {
			runtime.LockOSThread()
			start := time.Now()
			err := errors.Join(FilterCalls(), Landlock{}.Apply())
			times[i] = time.Since(start)
			errs <- err
		}()
		if err := <-errs; err != nil {
			b.Fatal(err)
		}
		time.Sleep(3 * time.Millisecond)
	}
	slices.Sort(times)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(times[len(times)/2].Seconds()*1000, "ms-added")
}
