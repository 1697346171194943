//go:build linux

package containment

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestCannotSignalTheCaller(t *testing.T) {
	w := newUser(t)
	pid := w.background("sleep", "1000").Process.Pid
	w.refuses(fmt.Sprint("kill -CONT ", pid), "No such process")

	caller := []string{"bash", "-c", `trap 'echo reached' USR1; "$@"; echo ended`, "-"}
	const script = "trap : USR1; kill -USR1 0"
	w.run(append(caller, w.bash(script)...)).Prints("reached\nended")
	w.run(append(caller, w.boxed(script)...)).Prints("ended")
	if shown := w.onTerminal(append(caller, w.boxed(script)...)); shown != "ended\r\n" {
		t.Fatalf("on a terminal: %q", shown)
	}
}

func TestNamespacesAreNew(t *testing.T) {
	w := newUser(t)
	const script = "cd /proc/self/ns; readlink user pid mnt ipc uts cgroup net"
	for mode, want := range map[string][]string{"none": nil, "public": nil, "host": {"net"}} {
		// One caller reads its own namespaces and starts the box, since the kernel reuses the number of one that has ended.
		caller := []string{"bash", "-ec", "(" + script + `); "$@"`, "-"}
		both := strings.Fields(w.run(append(caller, w.boxed(script, "--net", mode)...)).OK().Stdout)
		if len(both) != 14 {
			t.Fatalf("got %q", both)
		}
		var shared []string
		for i, outside := range both[:7] {
			if kind, _, _ := strings.Cut(outside, ":"); both[7+i] == outside {
				shared = append(shared, kind)
			}
		}
		if !slices.Equal(shared, want) {
			t.Errorf("with --net %s the box shares the namespaces %q", mode, shared)
		}
	}
}

func TestNoPrivileges(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		const script = `id -u; grep -E '^(Cap|NoNewPrivs)' /proc/self/status | cut -f2 | xargs`
		want := fmt.Sprint(w.UID, "\n", strings.Repeat("0000000000000000 ", 5), "1")
		w.inside(script).Prints(want)
		w.outside(script).OK().Omits(want)
	})
}

func TestInitCannotBeReadOrTraced(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		for _, action := range []string{
			"cat /proc/$pid/environ", ": </proc/$pid/mem", ": </proc/$pid/exe", "ls /proc/$pid/root/", "readlink -v /proc/$pid/fd/0",
			"cat /proc/$pid/task/*/environ",
		} {
			w.inside("pid=$$; "+action+"; pid=1; echo control passed; "+action).Fails("control passed", "Permission denied")
		}
		// Under Yama only a descendant can be traced.
		w.inside(`(sleep 1000 & exec $0 -c "probe trace $!")`).OK()
		w.inside("probe trace 1").Fails("not permitted")
	})
}

func TestInitSurvivesSignals(t *testing.T) {
	w := newUser(t)
	command := []string{rig.Self(t), "probe", "signal-parent"}
	script := "exec " + strings.Join(command, " ")
	w.inside(script).OK().Quiet()
	w.run(slices.Concat([]string{"unshare", "-Urpf", "--mount-proc"}, w.probing("parent", command))).Exits(2).Omits("this needs") // Go's status for a fatal signal
}

func TestBinaryCannotBeReachedThroughProc(t *testing.T) {
	w := newUser(t)
	w.Write("script", "#!/proc/self/exe\necho ran as $(readlink /proc/$$/exe)")
	w.outside("./script").Says("ran as /usr/bin/bash") // the launcher's own file, which it could reopen
	w.outside("cp " + rig.Binary + " ~/nsbox")
	w.Run(w.Command(w.Path("~/nsbox"), "run", "./script")).Exits(126).Says("permission denied")
}

// running reports whether the user has a live process.
func (w world) running() bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(files, func(file string) bool {
		words, _ := os.ReadFile(file) // it may have ended
		return strings.HasPrefix(string(words), w.User+"-daemon")
	})
}

// daemon leaves a process that running sees, and then makes the file "up".
const daemon = `setsid bash -c 'trap "" TERM HUP; exec -a $USER-daemon bash -c "touch up; sleep 1000; :"' </dev/null &>/dev/null &
	until test -e up; do sleep 0.05; done; `

func TestNoProcessOutlivesTheBox(t *testing.T) {
	w := newUser(t)
	if w.inside(daemon + "rm up").OK(); w.running() {
		t.Fatal("a daemon outlived the command")
	}
	supervisor := w.background(w.boxed(daemon + "sleep 1000")...)
	if w.await("up"); !w.running() {
		t.Fatal("the daemon cannot be seen")
	}
	rig.Check(t, supervisor.Process.Signal(syscall.SIGKILL))
	rig.Eventually(t, "the daemon's end", func() bool { return !w.running() })
}

// A known limit. The box ends with its init.
func TestBoxCanEndItselfThroughPrlimit(t *testing.T) {
	w := newUser(t)
	w.inside(daemon + "prlimit --pid 1 --nofile=0 --cpu=0; while :; do kill -URG 1; done").Exits(137)
	if w.running() {
		t.Fatal("a daemon outlived init")
	}
}

// A known limit: these look the same as Ctrl-C, Ctrl-Z and a shell's job control.
func TestBoxWithTheTerminalControlsItsJob(t *testing.T) {
	w := newUser(t)
	caller := append([]string{"bash", "-c", `trap 'echo reached' INT; "$@"; echo ended`, "-"}, w.boxed("kill -INT $$")...)
	if shown := w.onTerminal(caller); !strings.Contains(shown, "reached") {
		t.Fatalf("got %q", shown)
	}
	w.run(caller).Prints("ended")

	caller = append([]string{"bash", "-mc", `"$@"; echo "status $?"; fg`, "-"}, w.boxed("kill -TSTP 0")...)
	if shown := w.onTerminal(caller); !strings.Contains(shown, "status 148") {
		t.Fatalf("the job did not stop: %q", shown)
	}

	caller = append([]string{"bash", "-c", `"$@" </dev/null`, "-"}, w.boxed("probe take-terminal; echo taken")...)
	if shown := w.onTerminal(caller); shown != "taken\r\n" {
		t.Fatalf("the foreground was not taken: %q", shown)
	}
}
