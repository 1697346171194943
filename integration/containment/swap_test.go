//go:build linux

package containment

import (
	"fmt"
	"sync"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// swap exchanges two paths over and over, as a second box could, until stop is called.
func (w world) swap(a, b string) (stop func()) {
	done := make(chan struct{})
	var wg sync.WaitGroup
	wg.Go(func() {
		for turn := 0; ; turn++ {
			if err := unix.Renameat2(unix.AT_FDCWD, w.Path(a), unix.AT_FDCWD, w.Path(b), unix.RENAME_EXCHANGE); err != nil {
				w.T.Error(err)
			}
			select {
			case <-done:
				return
			case <-time.After(time.Duration(turn%7) * 300 * time.Microsecond):
			}
		}
	})
	return func() { close(done); wg.Wait() }
}

// starts runs a script in many boxes. Each either runs it well or is refused.
// It goes on past count until it has seen both.
func (w world) starts(count int, script string, options ...string) {
	w.T.Helper()
	statuses := map[int]int{}
	for n := 0; n < count || len(statuses) < 2 && !testing.Short(); n++ {
		if n == count+1000 {
			w.T.Fatalf("the swap never raced a start: %v", statuses)
		}
		result := w.Box(script, options...).Omits(secret, "goroutine")
		if statuses[result.Status]++; result.Status != 0 {
			result.Exits(125)
		}
	}
}

func TestSwappedDestination(t *testing.T) {
	t.Parallel()
	w := newUser(t)
	data, shared := w.Write("~/data", "data"), w.Mkdir("~/shared")
	w.Write("dir/sub/point", "")
	w.Symlink(shared, "link") // it leads to the same folder in the box and outside
	w.Mkdir("~/shared/sub")
	w.outside("touch link/sub/point; rm ~/shared/sub/point").OK()
	stop := w.swap("dir", "link")
	w.starts(scaled(1000), "[[ $(</proc/self/mounts) != */shared/* ]]", "--rw", shared, "--ro", fmt.Sprint(data, ":", w.Path("dir/sub/point")))
	stop()
	w.outside("find ~/shared -mindepth 2; grep -c point /proc/self/mounts || true").Prints("0")
}

func TestSwappedSource(t *testing.T) {
	t.Parallel()
	w := newUser(t)
	w.Write("~/.ssh/key", secret)
	w.Write("dir/key", "harmless")
	w.Symlink(w.Path("~/.ssh"), "link")
	w.outside("cat link/key").Prints(secret)
	defer w.swap("dir", "link")()
	w.starts(scaled(300), "cat /mnt/key", "--ro", "dir:/mnt")
}

func TestSwappedSandboxHome(t *testing.T) {
	t.Parallel()
	w := newUser(t)
	w.Write("~/.claude/settings.json", "{}")
	w.Write("~/.claude/hooks/mine", "")
	w.Write("~/.claude/.credentials.json", `{"token": "mine"}`)
	w.Write("~/victim/.credentials.json", `{"token": "`+secret+`"}`)
	home := w.sandboxHome()
	before := w.outside(victimState).OK().Stdout

	// A start may clear either name, so the swapper makes them anew.
	swapper := w.background("bash", "-c", `cd "$0"; while :; do
		mv -T .claude dir; ln -sT ~/victim .claude; sleep 0.003; rm .claude; mv -T dir .claude; sleep 0.003; rm -rf dir; done`, home)
	for range scaled(200) {
		w.Box("cat ~/.claude/.credentials.json || true", "--profile", "claude").Omits(secret, "goroutine")
	}
	rig.Check(t, unix.Kill(-swapper.Process.Pid, unix.SIGKILL))
	_ = swapper.Wait() // it was killed
	w.Box("cat ~/.claude/.credentials.json", "--profile", "claude").OK().Says("mine")
	w.outside(victimState).OK().Says(before)
	w.outside("cat ~/.claude/.credentials.json").Omits(secret)
}
