//go:build linux

package undo

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const snapshots = "~/.local/state/nsbox/snapshots"

// kib returns the disk that a folder takes. Hard links count once.
func (w world) kib(folder string) float64 {
	size, err := strconv.ParseFloat(strings.Fields(w.Sh("du -sk " + folder).OK().Stdout)[0], 64)
	rig.Check(w.T, err)
	return size
}

// editor is a session that changes one file.
func (w world) editor(file string) *contender {
	return w.contender(rig.Binary, "run", "--snapshot", "sh", "-c", "echo edit >>"+file)
}

// checkpoints times a script that takes some, each time after a rest.
// Its CPU time counts with that of the command.
func (w world) checkpoints(script string, peer *contender) *contender {
	box := w.Background("--snapshot")
	defer box.End()
	supervisor := func() float64 {
		sum := w.Sh(fmt.Sprintf(`cat /proc/%d/task/*/schedstat | awk '{ sum += $1 } END { print sum / 1e9 }'`, box.Cmd.Process.Pid))
		seconds, err := strconv.ParseFloat(strings.TrimSpace(sum.OK().Stdout), 64)
		rig.Check(w.T, err)
		return seconds
	}
	turn := w.contender(rig.Binary, "exec", "--", "sh", "-c", script)
	for i := range 11 {
		time.Sleep(1500 * time.Millisecond)
		before := supervisor()
		turn.run()
		turn.cpu[i] += supervisor() - before
		peer.run()
	}
	return turn
}

// addedKiB returns the most disk that one of a few runs adds to the store.
func (c *contender) addedKiB() (most float64) {
	for range 5 {
		before := c.kib(snapshots)
		c.run()
		most = max(most, c.kib(snapshots)-before)
	}
	return most
}

// compare reports the time of a beside that of b, on the clock and on the CPU.
func compare(b *testing.B, name string, ours, theirs *contender) {
	b.ReportMetric(median(ours, theirs, ratio), name)
	b.ReportMetric(median(&contender{seconds: ours.cpu}, &contender{seconds: theirs.cpu}, ratio), name+"-cpu")
}

// BenchmarkStore records Go's own source, beside git. The goals: a first snapshot in 0.4 of the time of git add -A
// and in 0.35 of the project's size; a session that edits one file, or a turn's two checkpoints, no slower than git add -A with write-tree,
// and in 64 KB; a second worktree in 0.05 of the first.
func BenchmarkStore(b *testing.B) {
	w := newWorld(b, `mkdir ~/peer`)
	w.Setenv("SOURCE", rig.GoRoot(b))
	w.Sh(`cp -rL --no-preserve=mode "$SOURCE"/{src,test,api} .; sleep 1; sync -f .`).OK()
	// Git's folder lies outside, so that both tools see the same files.
	const git = `git --git-dir ~/peer/git --work-tree . `
	first, add := w.contender(rig.Binary, "run", "--snapshot", "true"), w.contender("sh", "-c", git+"add -A")
	for range 3 {
		w.Sh(`rm -rf ~/peer/git ` + snapshots + `; git init -q --bare ~/peer/git; sync -f .`).OK()
		first.run()
		add.run()
	}
	compare(b, "first/git-add", first, add)
	b.ReportMetric(w.kib(snapshots)/w.kib("."), "store/project")

	const file = "src/net/http/doc.go"
	session := w.editor(file)
	peer := w.contender("sh", "-c", "echo edit >>"+file+"; "+git+"add -A; "+git+"write-tree")
	w.Sh(`sync -f .`).OK()
	race(21, session, peer)
	compare(b, "edit/git", session, peer)
	b.ReportMetric(session.addedKiB(), "edit-KiB")
	peer = w.contender(peer.args...)
	compare(b, "turn/git", w.checkpoints(prompt("edit")+"echo edit >>"+file+"; echo {} | /.nsbox/bin/nsbox hook stop", peer), peer)

	w.Sh(`mv ~/peer/git .git; git config core.bare false; git commit -qm first; git worktree add -q ../second; rm -r ` + snapshots).OK()
	first.run()
	one := w.kib(snapshots)
	w.Nsbox("run", "--snapshot", "--project", "../second", "true").OK()
	b.ReportMetric(w.kib(snapshots)/one-1, "second/first")
	b.ReportMetric(0, "ns/op")
}

// BenchmarkInstalled takes checkpoints with 50,000 files in node_modules. The goal is 1.5 times find.
func BenchmarkInstalled(b *testing.B) {
	w := newWorld(b, `git init -q`)
	for i := range 50_000 {
		w.Write(fmt.Sprintf("node_modules/p%d/d%d/file%d.js", i/50, i%5, i), fmt.Sprint(i, strings.Repeat("text\n", 40)))
	}
	w.Sh(`sleep 1; sync -f .`).OK()
	find := w.contender("find", ".")
	compare(b, "checkpoint/find", w.checkpoints("echo edit >>a; "+prompt("edit"), find), find)
	b.ReportMetric(0, "ns/op")
}

// BenchmarkLargeFile has a session change a few bytes of a large file. The goals are memory that does not grow with
// the file, and one chunk of new content.
func BenchmarkLargeFile(b *testing.B) {
	for _, size := range []string{"128M", "1G"} {
		b.Run(size, func(b *testing.B) {
			w := newWorld(b, `head -c `+size+` /dev/urandom >db`)
			edit := w.contender(rig.Binary, "run", "--snapshot", "sh", "-c", "date +%N | dd of=db bs=1 seek=5000000 conv=notrunc status=none")
			edit.run()
			b.ReportMetric(edit.addedKiB(), "edit-KiB")
			b.ReportMetric(float64(edit.peakKiB)/1024, "MiB")
			b.ReportMetric(0, "ns/op")
		})
	}
}
