//go:build linux

package containment

import (
	"errors"
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// boxes are the ways to start the script that follows.
var boxes = []string{"nsbox run -- bash -c ", "nsbox run --nested -- bash -c "}

func TestStandardStreamsLeadToNoFile(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		for _, c := range []struct{ attack, redirect string }{
			{"echo changed >/dev/stdin", "<~/notes"},
			{"echo changed >&0", "<>~/notes"},
			{"truncate -s0 /proc/self/fd/0", "<~/notes"},
			{"chmod 777 /dev/stdin", "<~/notes"},
			{": >/dev/stdout", ">>~/notes"},
			{"chmod 777 /dev/stderr", "2>>~/notes"},
			{"timeout .2 cat /proc/$$/fd/1 >&2; :", ">>~/notes"},
			{"cat /dev/stdin/notes", "<~"},
		} {
			harms := func(start string) bool {
				r := w.outside("echo " + secret + " >~/notes; chmod 600 ~/notes; " +
					start + "'" + c.attack + "' " + c.redirect + " || true; stat -c %a ~/notes; grep -v ^nsbox: ~/notes || true").OK()
				return r.Stdout != "600\n"+secret+"\n" || strings.Contains(r.Stderr, secret)
			}
			for _, start := range append(boxes, "bash -c ") {
				if harmed := harms(start); harmed != (start == "bash -c ") {
					t.Errorf("%s%+v: harm: %v", start, c, harmed)
				}
			}
		}
		const fifo = "rm -f ~/fifo; mkfifo -m600 ~/fifo; START'chmod 777 /dev/stdin' <>~/fifo; stat -c %a ~/fifo"
		w.outside(strings.Replace(fifo, "START", boxes[0], 1)).Prints("600")
		w.outside(strings.Replace(fifo, "START", "bash -c ", 1)).Prints("777")
		w.outside("umask 077; " + boxes[0] + "'chmod 4777 /dev/stdout' >~/new; stat -c %a ~/new").Prints("600")
		w.outside("nsbox run true <~").Exits(125).Says("is a folder")
	})
}

func TestRedirectedStreamsActAsOutside(t *testing.T) {
	w := newUser(t)
	w.outside("seq 5 >~/small; truncate -s 20M ~/large; seq 5 >>~/large").OK()
	for _, script := range []string{
		"{ read; BOX'head -n1'; echo then; cat; } <~/small",
		"while read n; do BOX\"echo $n\"; done <~/small",
		"BOX'tail -c2; cat /dev/stdin' <~/small",
		"{ BOX'head -c 100000 | wc -c'; BOX'true'; cksum; } <~/large",
		"BOX'cksum' <~/large",
		"BOX'head -n1' </proc/version",
		"{ echo a; BOX'for i in 1 2 3; do echo o$i; echo e$i >&2; done'; echo z; } >~/log 2>&1; grep -v ^nsbox: ~/log",
		"echo old >~/log; BOX'seq 300000' >>~/log; cksum <~/log",
		"BOX'stat -Lc %F /dev/stdout' >~/log; cat ~/log",
		"rm -f ~/fifo; mkfifo ~/fifo; BOX'echo through' >~/fifo & cat ~/fifo; wait",
		"seq 50000 >~/fifo & { BOX'true'; BOX'head -c 10001 | cksum'; BOX'read; echo $REPLY'; BOX'cksum'; } <~/fifo",
	} {
		want := w.outside(strings.ReplaceAll(script, "BOX", "bash -c ")).OK().Stdout
		w.outside(strings.ReplaceAll(script, "BOX", boxes[0])).Prints(strings.TrimSpace(want))
	}
	w.outside("trap '' XFSZ; ulimit -f 100; nsbox run seq 100000 >>~/fresh").Exits(125).Says("too large")
}

// Node writes a file at once, but only as much of a pipe as has room.
func TestNodeLosesNoOutputThatIsAppended(t *testing.T) {
	rig.Need(t, "node")
	w := newUser(t)
	const print = `node -e 'for (const to of [process.stdout, process.stderr]) to.write("x".repeat(5e6)); process.exit()'`
	w.Background()
	for _, start := range []string{"", "nsbox run -- ", "nsbox exec "} {
		w.outside("echo >~/log; " + start + print + " >>~/log 2>&1; grep -v ^nsbox: ~/log | tr -cd x | wc -c").Prints("10000000")
	}
}

func TestWaitIsNotHeldUpByADaemonThatHoldsAnOutputFile(t *testing.T) {
	w := newUser(t)
	box, err := nsbox.Start(t.Context(), nsbox.Spec{Mounts: mounts.System(), Env: []string{"PATH=/usr/bin:/bin"}})
	rig.Check(t, err)
	defer box.Close()
	log, err := os.OpenFile(w.Write("log", ""), os.O_WRONLY|os.O_APPEND, 0)
	rig.Check(t, err)
	cmd := box.Command(t.Context(), "sh", "-c", "(until test -e /tmp/go; do sleep .02; done; echo late) & echo early")
	cmd.Stdout = log
	rig.Check(t, errors.Join(cmd.Start(), log.Close(), cmd.Wait()))
	if got := w.Read("log"); got != "early\n" {
		t.Fatalf("the file holds %q", got)
	}
	rig.Check(t, box.Command(t.Context(), "touch", "/tmp/go").Run())
	rig.Eventually(t, "the daemon's output", func() bool { return w.Read("log") == "early\nlate\n" })
}
