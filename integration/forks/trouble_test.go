//go:build linux

package forks

import (
	"fmt"
	"io"
	"net/http"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// waitFor returns once a pattern matches a file.
func waitFor(w *rig.World, pattern string) {
	w.T.Helper()
	rig.Eventually(w.T, pattern, func() bool {
		found, _ := filepath.Glob(w.Path(pattern))
		return len(found) > 0
	})
}

// signalAt starts nsbox, and signals it as soon as a pattern matches a file. It reports whether that ended it.
func signalAt(w *rig.World, signal syscall.Signal, pattern string, args ...string) bool {
	w.T.Helper()
	cmd := w.Command(rig.Binary, args...)
	rig.Check(w.T, cmd.Start())
	waitFor(w, pattern)
	rig.Check(w.T, cmd.Process.Signal(signal))
	return cmd.Wait() != nil
}

const sumAll = "cat many/* | sha256sum"

// many makes enough files that a signal or a second start arrives while they are copied.
var (
	manyFiles = rig.Size("1500", "5000")
	many      = "mkdir many; cd many; seq " + manyFiles + " | split -l1 -a4; cd .."
)

func TestInterruptedCopyIsNeverUsed(t *testing.T) {
	t.Parallel()
	w := project(t)
	want := w.Sh(many + "; " + sumAll).OK().Stdout
	for _, signal := range []syscall.Signal{syscall.SIGKILL, syscall.SIGINT} {
		name := fmt.Sprint("s", int(signal))
		signalAt(w, signal, "~/.local/state/nsbox/forks/*/"+name+"/files/many/xaaaa", "run", "--fork", name, "sleep", "1000")
		if all := list(w); len(all) > 0 && all[0].Complete {
			t.Log("the signal came after the copy")
		} else {
			w.Nsbox("apply", "--yes", name).Exits(125).Says("no fork called")
		}
		in(w, name, sumAll).OK().Says(want)
		w.Nsbox("drop", name).OK()
	}
}

func TestTwoStartsMakeOneFork(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Sh(many + "; for i in 1 2 3; do nsbox run --fork x -- sh -c \"ls many | wc -l >count$i\" & done; wait").OK()
	in(w, "x", "cat count*").Prints(manyFiles + "\n" + manyFiles + "\n" + manyFiles)
}

func TestKilledApplyIsFinishedByARepeat(t *testing.T) {
	t.Parallel()
	w := project(t)
	want := in(w, "x", "sed -i 1s/.*/x/ a; "+many+"; "+sumAll).OK().Stdout
	w.Sh("sed -i 20s/.*/user/ a").OK()
	if !signalAt(w, syscall.SIGKILL, "many/xaaaa", "apply", "--yes", "x") {
		t.Log("the signal came after the apply")
	}
	w.Nsbox("apply", "--yes", "x").OK()
	w.Sh(sumAll + "; sed -n '1p;20p' a").Prints(want + "x\nuser")
	w.Nsbox("drop", "x").OK()
}

// smallDisk mounts a file system of 4 MiB.
func smallDisk(w *rig.World, path string) {
	dir := w.Mkdir(path)
	rig.Check(w.T, unix.Mount("tmpfs", dir, "tmpfs", 0, "size=4m,mode=777"))
	w.T.Cleanup(func() { rig.Check(w.T, unix.Unmount(dir, unix.MNT_DETACH)) })
}

func TestFullDisk(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	smallDisk(w, "~/.local/state")
	smallDisk(w, ".")
	fill := func(path string) { w.Sh("cat /dev/zero >" + path).Fails("No space left") }
	w.Sh("seq 1000 >a; head -c 500K /dev/urandom >big; head -c 3800K /dev/zero >~/.local/state/filler").OK()
	in(w, "x", "true").Exits(125).Says("no space left", "nothing is lost")
	if len(list(w)) > 0 {
		t.Fatal("a part of the fork is left")
	}
	w.Sh("rm ~/.local/state/filler").OK()
	in(w, "x", "seq 20000 >a").OK()

	fill("~/.local/state/filler")
	w.Nsbox("apply", "--yes", "x").Exits(125).Says("no space left")
	w.Sh("rm ~/.local/state/filler; tail -1 a").Prints("1000")
	fill("filler")
	w.Nsbox("apply", "--yes", "x").Exits(125).Says("no space left")
	w.Sh("rm filler").OK()
	w.Nsbox("apply", "--yes", "x").OK()
	w.Sh("seq 20000 | cmp - a").OK()
}

func TestEachForkGetsItsDevServerPublished(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	w := rig.New(t)
	for i, name := range []string{"x", "y"} {
		w.BackgroundOf(rig.Binary, "echo -n "+name+" >index.html; python3 -m http.server -b 127.0.0.1 3000 &>/dev/null &", "--net", "allow", "--fork", name)
		row := regexp.MustCompile([]string{" 3000 ", " 3001:3000 "}[i] + `.*\(fork ` + name)
		rig.Eventually(t, "the port in ps", func() bool { return row.MatchString(w.Nsbox("ps").OK().Stdout) })
		response, err := http.Get(fmt.Sprint("http://127.0.0.1:", 3000+i))
		rig.Check(t, err)
		page, _ := io.ReadAll(response.Body)
		response.Body.Close()
		if string(page) != name {
			t.Errorf("the port of %s says %q", name, page)
		}
	}
}

func TestLocksOfTheProjectsGitStayBehind(t *testing.T) {
	t.Parallel()
	w := project(t)
	w.Sh("touch .git/index.lock .git/refs/heads/main.lock yarn.lock").OK()
	in(w, "x", "git add yarn.lock; git commit -qm made").OK()
	w.Sh("git add yarn.lock").Fails("index.lock")
}

func TestLongCopyShowsProgressAndOutlastsACommit(t *testing.T) {
	t.Parallel()
	w := project(t)
	// By their names, these lie between the objects and the refs, and hold up the copy.
	w.Sh("git gc -q; cd .git; seq 3000 | split -l1 -a4 - p-").OK()
	const dir = "~/.local/state/nsbox/forks/*/x/"
	var said strings.Builder
	cmd := w.Command(rig.Binary, "run", "--fork", "x", "true")
	cmd.Stderr = &said
	rig.Check(t, cmd.Start())
	waitFor(w, dir+"files/.git/p-aaaa")
	rig.Check(t, cmd.Process.Signal(syscall.SIGSTOP))
	w.Sh("git add .; git commit -qm meanwhile; git gc -q; sleep 1.1").OK()
	copied, _ := filepath.Glob(w.Path(dir + "files/.git/p-*"))
	rig.Check(t, cmd.Process.Signal(syscall.SIGCONT))
	rig.Check(t, cmd.Wait())
	if len(copied) > 2500 {
		t.Skip("the signal came too late")
	}
	if !strings.Contains(said.String(), "files, 0 MiB read so far") {
		t.Errorf("no progress in %q", &said)
	}
	in(w, "x", "git fsck --no-dangling; git log --format=%s").OK().Says("start")
}

func TestApplyHoldsNoLargeFileInMemory(t *testing.T) {
	t.Parallel()
	w := project(t)
	size := rig.Size(110, 300) << 20
	in(w, "x", fmt.Sprint("head -c ", size, " /dev/zero >>src/b")).OK()
	cmd := w.Command(rig.Binary, "apply", "--yes", "x")
	rig.Check(t, cmd.Run())
	w.Sh("stat -c %s src/b; nsbox drop x").Prints(fmt.Sprint(size + 2))
	if kib := cmd.ProcessState.SysUsage().(*syscall.Rusage).Maxrss; kib > 100<<10 {
		t.Errorf("apply took %d MiB", kib>>10)
	}
}
