//go:build linux

package undo

import (
	"fmt"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// keeps checks the IDs of the sessions, newest first.
func (w world) keeps(want string) {
	w.T.Helper()
	var got []string
	for _, s := range w.sessions() {
		got = append(got, fmt.Sprint(s.ID))
	}
	if strings.Join(got, " ") != want {
		w.T.Fatalf("kept %v, want %s", got, want)
	}
}

func TestSmallSessionsSurviveALargeOne(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo precious >a`)
	w.Write(config, `keep-size = "1M"`)
	w.agent(`rm a`).OK()
	w.agent(`head -c 2M /dev/urandom >big`).OK()
	w.agent(`rm big`).OK()
	w.agent(`head -c 1M /dev/urandom >b`).OK().Says("dropped session 3, to stay within keep-size", "dropped all but the start of session 2")
	w.keeps("4 2 1")
	w.Sh(`nsbox undo --yes --session 1 >/dev/null; cat a`).Prints("precious")
}

func TestSessionsSurviveGitGC(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `git init -q; head -c 2M /dev/urandom >big; git add .; git commit -qm one; git gc -q; echo precious >a`)
	w.Write(config, `keep-size = "1M"`)
	w.agent(`rm a`).OK()
	w.agent(`echo b >b; git add b; git commit -qm two; git gc -q`).OK()
	w.agent(`touch c`).OK().Omits("dropped")
	w.Nsbox("gc").OK().Says("dropped 0")
	w.keeps("3 2 1")
	w.Sh(`nsbox undo --yes --session 1 >/dev/null; git fsck >&2; cat a`).Prints("precious")
}

func TestWhatAnUndoRemovedIsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``)
	w.Write(config, `keep-size = "1M"`)
	w.agent(`touch a`).OK()
	w.Sh(`head -c 2M /dev/urandom >mine; cp mine ~/copy; nsbox undo --yes --session 1; rm -f mine`).OK()
	w.agent(`touch b`).OK()
	w.agent(`touch c`).OK()
	w.Sh(`nsbox gc; nsbox undo --yes --session 2 mine; cmp mine ~/copy`).OK()
}

func TestIdleSessionsGoFirst(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo precious >a; touch b`)
	w.Write(config, `keep-sessions = 4`)
	w.agent(`rm a`).OK()
	w.agent(`echo edit >b`).OK()
	for range 4 {
		w.Sh(`touch b`).OK()
		w.agent(`true`).OK().Omits("dropped")
	}
	w.keeps("6 5 2 1")

	// An idle session that alone has a version outlasts newer ones that have nothing of their own.
	w.Write("b", "mine")
	w.agent(`true`).OK().Omits("dropped")
	w.agent(`true`).OK().Omits("dropped")
	w.keeps("8 6 2 1")
	w.Write("b", "again")
	w.agent(`true`).OK().Says("dropped session 6, to stay within keep-sessions")
	w.Sh(`nsbox undo --yes --session 1 >/dev/null; cat a`).Prints("precious")
}

func TestSessionsAreOrderedByTheirEnd(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `echo precious >a`)
	w.Write(config, `keep-sessions = 3`)
	long := w.start("claude", "-p", `rm a`+until("go"))
	long.await("ready")
	for i := range 3 {
		w.agent(fmt.Sprint("touch new", i)).OK()
	}
	w.Write("go", "")
	rig.Check(t, long.Wait())
	w.agent(`touch last`).OK()
	w.keeps("5 4 1")
}

func TestOnlyChosenLimitsApply(t *testing.T) {
	t.Parallel()
	for _, edit := range []string{`echo '# a comment' >>.nsbox.toml`, `echo '[' >>.nsbox.toml`, `: >.nsbox.toml`, `rm .nsbox.toml`} {
		w := newWorld(t, `echo 'keep-sessions = 100' >.nsbox.toml`)
		w.Write(config, `keep-sessions = 1`)
		w.Nsbox("trust", "--yes").OK()
		w.agent(`touch a`).OK()
		w.agent(`touch b`).OK()
		w.Sh(edit).OK()
		w.Nsbox("gc").OK()
		w.keeps("2 1")

		w.Sh(`echo 'keep-sessions = 2' >.nsbox.toml; nsbox trust --yes`).OK()
		w.agent(`touch c`).OK()
		w.keeps("3 2")
	}
}

func TestStoppedUndoBlocksNoOtherProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir many ../other; echo a >../other/a; cd many; seq 5000 | xargs touch`)
	w.agent(`rm a`, "--project", "../other").OK()
	w.agent(`rm -r many`).OK()
	undo := w.start("undo", "--yes")
	defer undo.kill()
	rig.Eventually(t, "the undo to begin", func() bool { return w.Exists("many") })
	rig.Check(t, undo.Process.Signal(syscall.SIGSTOP))
	w.Sh(`cd ../other; timeout 20 nsbox undo --yes >/dev/null; timeout 20 nsbox gc >&2; cat a`).Prints("a")
	w.Sh(`cd ..; nsbox run true`).Exits(125).Says("undo is restoring")
}
