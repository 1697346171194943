//go:build linux

package bwrap

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// box begins a shell command that runs $BWRAP with the host's programs and the project.
const box = `"$BWRAP" ` + system + ` --bind "$PWD" "$PWD" --proc /proc --dev /dev `

func TestExitStatus(t *testing.T) {
	underBoth(t, func(t *testing.T, w *rig.World) {
		for _, options := range []string{"", "--unshare-pid", "--sync-fd 0"} {
			w.Sh(box + options + ` sh -c 'exit 42'`).Exits(42)
			w.Sh(box + options + ` --json-status-fd 3 sh -c 'kill -TERM $$' 3>&1`).Exits(143).Says(`{ "exit-code": 143 }`)
		}
		// An orphan's status is not the command's.
		w.Sh(box + `--unshare-pid sh -c '(exit 7 &) | cat; sleep 0.1; exit 3'`).Exits(3)
	})
}

func TestCallerStateIsInherited(t *testing.T) {
	underBoth(t, func(t *testing.T, w *rig.World) {
		w.Sh(`umask 027; ulimit -Sn 300; trap '' HUP; ` + box + `--unshare-pid sh -c 'umask; ulimit -Sn; kill -HUP $$; echo alive'`).Prints("0027\n300\nalive")
		w.Sh(`echo far > f; exec 200<f; ` + box + `--unshare-pid bash -c 'cat <&200'`).Prints("far")
		w.Symlink(w.Project, "~/link")
		w.Sh(`cd ~/link; "$BWRAP" --ro-bind / / printenv PWD`).Prints(w.Path("~/link"))
	})
}

func TestBackgroundChildren(t *testing.T) {
	underBoth(t, func(t *testing.T, w *rig.World) {
		// The child outlives bwrap if it can answer afterwards. Either way cat ends with it.
		run := func(options, afterwards string) rig.Result {
			return w.Sh(`rm -f go; { ` + box + options + ` sh -c '(until [ -e go ]; do sleep 0.01; done; echo alive) &'; ` + afterwards + ` } | timeout 60 cat`)
		}
		const ask = "sleep 0.5; touch go;" // the pause gives a wrong kill time to land
		run("", ask).Prints("alive")
		run("--unshare-pid", ask).Prints("alive")
		run("--unshare-pid --as-pid-1", "").Prints("")
		if strings.Contains(t.Name(), "nsbox") { // bubblewrap can miss a parent that dies this early
			run("--unshare-pid --die-with-parent", "").Prints("")
		}
	})
}

func TestLockAndSyncLastAsLongAsTheSandbox(t *testing.T) {
	underBoth(t, func(t *testing.T, w *rig.World) {
		lock, err := os.Open(w.Write("lock", ""))
		rig.Check(t, err)
		defer lock.Close()
		locked := func() bool {
			wanted := unix.Flock_t{Type: unix.F_WRLCK}
			rig.Check(t, unix.FcntlFlock(lock.Fd(), unix.F_GETLK, &wanted))
			return wanted.Type != unix.F_UNLCK
		}
		sync, held, err := os.Pipe()
		rig.Check(t, err)
		defer sync.Close()
		closed := func() bool {
			n, _ := unix.Poll([]unix.PollFd{{Fd: int32(sync.Fd())}}, 0)
			return n > 0
		}
		cmd := w.Command("bash", "-c", "exec "+box+`--unshare-pid --lock-file "$PWD/lock" --sync-fd 3 sh -c 'until [ -e go ]; do sleep 0.01; done &'`)
		cmd.ExtraFiles = []*os.File{held}
		rig.Check(t, cmd.Run())
		held.Close()
		if !locked() || closed() {
			t.Errorf("while a child runs: locked %v, descriptor closed %v", locked(), closed())
		}
		w.Write("go", "")
		rig.Eventually(t, "the lock and the descriptor to go", func() bool { return !locked() && closed() })
		w.Sh(box + `--lock-file /missing true`).Exits(1).Says("bwrap: Unable to open lock file /missing: No such file or directory")
	})
}

func TestBlockedSandboxCanBeJoined(t *testing.T) {
	rig.Need(t, "nsenter")
	underBoth(t, func(t *testing.T, w *rig.World) {
		w.Sh(`mkfifo info block
			` + box + `--unshare-user --unshare-all --hostname inner --info-fd 3 --block-fd 4 touch ran 3>info 4<>block &
			cat info > json
			pid=$(sed -n 's/.*"child-pid": \([0-9]*\).*/\1/p' json)
			grep -q "net-namespace.: $(stat -Lc %i /proc/$pid/ns/net)" json
			sleep 0.3
			test ! -e ran
			echo > block
			wait $!
			test -e ran`).OK()
		w.Sh(`"$BWRAP" --bind / / --unshare-user --unshare-all --hostname inner --info-fd 3 sh -c 'echo > info; read x < block' 3>json &
			read x < info
			nsenter -t "$(sed -n 's/.*"child-pid": \([0-9]*\).*/\1/p' json)" -U -u --preserve-credentials uname -n
			echo > block`).Prints("inner")
	})
}

func TestConsole(t *testing.T) {
	rig.Need(t, "script")
	underBoth(t, func(t *testing.T, w *rig.World) {
		w.Write("run", "#!/bin/bash\n"+box+`$1 sh -c 'echo console > /dev/console; echo tty > /dev/tty' 2>/dev/null`)
		w.Sh(`script -qc ./run /dev/null`).Says("console", "tty")
		w.Sh(`script -qc './run --new-session' /dev/null`).Says("console").Omits("tty")
	})
}

func TestHostMountsPropagateInwardsOnly(t *testing.T) {
	underBoth(t, func(t *testing.T, w *rig.World) {
		w.Write("source/file", "mounted")
		w.Mkdir("shared/late")
		w.Mkdir("shared/inner")
		w.Write("run", "#!/bin/bash -e\nmount --bind shared shared; mount --make-shared shared; mkfifo up go\n"+
			box+`--tmpfs "$PWD/shared/inner" sh -c 'touch shared/inner/x; echo > up; read x < go; cat shared/late/file' &
			read x < up; ls shared/inner; mount --bind source shared/late; echo > go; wait`)
		w.Sh(`unshare -Urm ./run`).Prints("mounted")
	})
}

// Callers choose a fallback, or advice, by these words. Root is left out: its
// box covers parts of /proc, and the kernel then refuses every nested one.
func TestRefusalsThatCallersRecognise(t *testing.T) {
	withEach(t, func(t *testing.T, program string) {
		w := newUser(t)
		w.Setenv("BWRAP", program)
		nested := `"$BWRAP" --ro-bind / / --unshare-user --uid 1 --unshare-pid --proc /proc `
		w.Sh(nested + nested + `true`).OK()
		w.Sh(nested+`--disable-userns `+nested+`true`).Exits(1).Says("bwrap: Creating new namespace failed", "ENOSPC")
		w.Sh(nested+`--ro-bind /dev/null /proc/cpuinfo `+nested+`true`).Exits(1).Says("bwrap: Can't mount proc on ", "/proc: Operation not permitted")
		w.Sh(`unshare -U "$BWRAP" --ro-bind / / true`).Exits(1).Says("bwrap: No permissions to create a new namespace")
	})
}

func TestSubcommandAndEscapedMessages(t *testing.T) {
	w := newUser(t)
	w.Nsbox("bwrap", "--ro-bind", "/", "/", "echo", "hello").Prints("hello")
	w.Nsbox("bwrap", "--bind", "\x1b[2J", "/a", "true").Exits(1).Says(`source path \x1b[2J`).Omits("\x1b")
	w.Sh(`bwrap --args 3 true 3</dev/zero`).Exits(1).Says("File too large")
}

func TestNoLimitOnArguments(t *testing.T) {
	needOracle(t)
	w := newUser(t)
	args := []string{"--ro-bind", "/", "/", "--tmpfs", "/tmp"}
	for i := range 10_000 {
		args = append(args, "--dir", "/tmp/"+strconv.Itoa(i))
	}
	args = append(args, "sh", "-c", "ls /tmp | wc -l")
	w.Run(w.Command(oracle, args...)).Exits(1).Says("9000")
	w.Run(w.Command(ours, args...)).Prints("10000")
}

func TestPID1HoldsNoEnvironment(t *testing.T) {
	needOracle(t)
	w := newUser(t)
	w.Setenv("TOKEN", "hunter2")
	w.Write("dump", `#!/bin/bash
		cat /proc/1/environ
		while IFS='- ' read -r start end mode _; do
			[[ $mode == rw* ]] && dd if=/proc/1/mem bs=4096 skip=$((0x$start / 4096)) count=$(((0x$end - 0x$start) / 4096)) status=none
		done < /proc/1/maps`)
	const search = box + `--unshare-pid --clearenv ./dump | grep -ac hunter2`
	w.Sh("BWRAP=" + oracle + "; " + search).OK()
	w.Sh("BWRAP=" + ours + "; " + search).Exits(1)
}

// A command could otherwise have its reaper do what it may not.
func TestReaperIsAsConfinedAsTheCommand(t *testing.T) {
	asBoth(t, func(t *testing.T, w *rig.World) {
		w.Setenv("BWRAP", ours)
		w.Write("filter", filter(t, unix.SYS_SYSINFO))
		w.Sh(box+`--unshare-pid --cap-add ALL --seccomp 3 sh -c 'cat /proc/1/status; ls -l /proc/1/fd /proc/1/cwd' 3<filter 4</etc`).
			OK().Says("CapPrm:\t0000000000000000", "Seccomp:\t2", "NoNewPrivs:\t1", "socket:").Omits("/etc", "/sys", "cgroup", "> /proc")
	})
}

func TestDieWithParentAtAnyMoment(t *testing.T) {
	w := newUser(t)
	// The command holds a pipe, which closes only when every process is gone.
	survives := func(delay time.Duration, options ...string) (check func(patience int) bool) {
		out, in, err := os.Pipe()
		rig.Check(t, err)
		t.Cleanup(func() { out.Close() })
		cmd := w.Command(ours, append(options, "--ro-bind", "/", "/", "sh", "-c", "echo; exec cat")...)
		stdin, hold, err := os.Pipe()
		rig.Check(t, err)
		t.Cleanup(func() { hold.Close() })
		cmd.Stdin, cmd.Stdout = stdin, in
		rig.Check(t, cmd.Start())
		in.Close()
		stdin.Close()
		if time.Sleep(delay); delay < 0 {
			_, err = out.Read(make([]byte, 1))
			rig.Check(t, err)
		}
		rig.Check(t, cmd.Process.Kill())
		_ = cmd.Wait()
		return func(patience int) bool {
			for {
				if n, err := unix.Poll([]unix.PollFd{{Fd: int32(out.Fd())}}, patience); err != unix.EINTR {
					return n == 0
				}
			}
		}
	}
	if !survives(-1, "--unshare-pid")(300) {
		t.Fatal("without the option the command should live on")
	}
	for i := 0; i < 150; i += rig.Size(4, 1) {
		options := [][]string{{"--die-with-parent"}, {"--die-with-parent", "--unshare-pid"}, {"--die-with-parent", "--sync-fd", "2"}}[i%3]
		if delay := time.Duration(i-3) * 50 * time.Microsecond; survives(delay, options...)(60_000) {
			t.Fatalf("%v: a process survived a kill after %v", options, delay)
		}
	}
}
