//go:build linux

package undo

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// project is a packed repository of that many small files, twenty to a folder.
func project(b *testing.B, files int) world {
	w := newWorld(b, `git init -q`)
	for i := range files {
		w.Write(fmt.Sprintf("d%d/d%d/file%d.go", i/1000, i/20, i), fmt.Sprint(i%5000, strings.Repeat("text\n", 40)))
	}
	// Git rereads files that are as new as its index.
	w.Sh(`sleep 1; git add .; git commit -qm first; git gc -q; git status; sync -f .`).OK()
	return w
}

// A contender is a command with its measurements.
type contender struct {
	world
	args    []string
	seconds []float64
	cpu     []float64
	peakKiB int64
}

func (w world) contender(args ...string) *contender { return &contender{world: w, args: args} }

func (c *contender) run() {
	cmd := c.Command(c.args[0], c.args[1:]...)
	var stderr bytes.Buffer
	cmd.Stderr = &stderr
	start := time.Now()
	if err := cmd.Run(); err != nil {
		c.T.Fatalf("%v: %s", err, &stderr)
	}
	c.seconds = append(c.seconds, time.Since(start).Seconds())
	c.cpu = append(c.cpu, (cmd.ProcessState.UserTime() + cmd.ProcessState.SystemTime()).Seconds())
	c.peakKiB = max(c.peakKiB, cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss)
}

// race runs the contenders in turn, and starts each round with another.
func race(rounds int, all ...*contender) {
	for _, c := range all {
		c.run()
		c.run()
		c.seconds, c.cpu, c.peakKiB = nil, nil, 0
	}
	for round := range rounds {
		for i := range all {
			all[(round+i)%len(all)].run()
		}
	}
}

// median is that of the rounds' results, so that a slow spell hits both sides alike.
func median(a, b *contender, result func(a, b float64) float64) float64 {
	var results []float64
	for i := range a.seconds {
		results = append(results, result(a.seconds[i], b.seconds[i]))
	}
	slices.Sort(results)
	return results[len(results)/2]
}

func ratio(a, b float64) float64 { return a / b }

// BenchmarkSnapshot times a whole session on an unchanged project. The goals are 4 times
// git status at 20,000 files, and 12 times that at 200,000, within 200 MiB. There, an edit adds at most 64 KB.
func BenchmarkSnapshot(b *testing.B) {
	session := []string{rig.Binary, "run", "--snapshot", "true"}
	w := project(b, 20_000)
	small, git := w.contender(session...), w.contender("git", "status")
	race(21, small, git)
	b.ReportMetric(median(small, git, ratio), "20k/git-status")

	large := project(b, 200_000).contender(session...)
	large.run()
	b.ReportMetric(float64(large.peakKiB)/1024, "200k-first-MiB")
	race(11, large, small)
	b.ReportMetric(median(large, small, ratio), "200k/20k")
	b.ReportMetric(float64(large.peakKiB)/1024, "200k-MiB")
	edit := large.contender(rig.Binary, "run", "--snapshot", "sh", "-c", "echo edit >>d2/d140/file2800.go; "+prompt("edit"))
	b.ReportMetric(edit.addedKiB(), "200k-edit-KiB")
	b.ReportMetric(float64(edit.peakKiB)/1024, "200k-edit-MiB")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkGuard times what --git guard adds to a run. The goal is 1 ms.
func BenchmarkGuard(b *testing.B) {
	for _, files := range []int{20, 20_000} {
		b.Run(fmt.Sprint(files, "-files"), func(b *testing.B) {
			w := project(b, files)
			guard, rw := w.contender(rig.Binary, "run", "--git", "guard", "true"), w.contender(rig.Binary, "run", "--git", "rw", "true")
			race(301, guard, rw)
			b.ReportMetric(median(guard, rw, ratio), "guard/rw")
			b.ReportMetric(median(guard, rw, func(a, b float64) float64 { return 1000 * (a - b) }), "added-ms")
			b.ReportMetric(0, "ns/op")
		})
	}
}
