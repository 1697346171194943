package snapshot

import (
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"
)

func benchProject(b *testing.B, files int) *fixture {
	f := newFixture(b, Options{})
	for i := range files {
		f.write(fmt.Sprintf("d%d/d%d/file%d.go", i/1000, i/20, i), fmt.Sprint(i%5000, strings.Repeat("text\n", 200)))
	}
	return f
}

// BenchmarkUnchanged times a session's start and exit, and git status in turn with it.
func BenchmarkUnchanged(b *testing.B) {
	needGit(b)
	for _, files := range []int{20, 20_000, 200_000} {
		b.Run(fmt.Sprint(files), func(b *testing.B) {
			f := benchProject(b, files)
			f.sh("git init -q; git add .; git -c gc.auto=0 commit -qm one; git gc -q; sleep 1; git status")
			settle()
			f.session(func() {})
			var git time.Duration
			for b.Loop() {
				f.session(func() {})
				b.StopTimer()
				cmd := exec.Command("git", "--no-optional-locks", "status")
				cmd.Dir, cmd.Env = f.project, []string{"HOME=" + f.base}
				start := time.Now()
				f.ok(cmd.Run())
				git += time.Since(start)
				b.StartTimer()
			}
			b.ReportMetric(float64(b.Elapsed())/float64(git), "x-git-status")
		})
	}
}

func BenchmarkFirstSnapshot(b *testing.B) {
	f := benchProject(b, 5000)
	for b.Loop() {
		f.session(func() {})
		b.StopTimer()
		f.removeAll(f.state)
		b.StartTimer()
	}
}

func BenchmarkOneEdit(b *testing.B) {
	f := benchProject(b, 1000)
	f.session(func() {})
	for i := 0; b.Loop(); i++ {
		f.session(func() { f.write("edited", fmt.Sprint(i)) })
	}
}

func BenchmarkMarkRunning(b *testing.B) {
	f := newFixture(b, Options{})
	for b.Loop() {
		mark, err := MarkRunning(f.state, f.project)
		f.ok(err)
		mark.Close()
	}
}
