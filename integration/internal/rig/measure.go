//go:build linux

package rig

import (
	"os/exec"
	"slices"
	"time"
)

// Medians takes each measurement in turn, many times over, so that all see the
// same machine. It returns milliseconds.
func Medians(rounds int, measurements ...func() time.Duration) (ms []float64) {
	times := make([][]time.Duration, len(measurements))
	for range rounds {
		for i, measure := range measurements {
			times[i] = append(times[i], measure())
		}
	}
	for _, list := range times {
		slices.Sort(list)
		ms = append(ms, list[rounds/2].Seconds()*1000)
	}
	return ms
}

// Timed returns a measurement of a command of the user's, from start to exit.
func (w *World) Timed(name string, args ...string) func() time.Duration {
	w.T.Helper()
	w.Run(w.Command(name, args...)).OK() // it works, and its caches are warm
	like := w.Command(name, args...)
	return func() time.Duration {
		// The kernel takes namespaces down after their maker has exited. The
		// next command should not pay for that.
		time.Sleep(3 * time.Millisecond)
		cmd := exec.Cmd{Path: like.Path, Args: like.Args, Dir: like.Dir, Env: like.Env, SysProcAttr: like.SysProcAttr}
		start := time.Now()
		Check(w.T, cmd.Run())
		return time.Since(start)
	}
}
