//go:build linux

package running

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestExecIsInThatVeryBox(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/.ssh/id", "key")
	w.Mkdir("sub")
	const facts = `readlink /proc/self/ns/*; grep -E '^(Cap|NoNewPrivs|Seccomp|Uid)' /proc/self/status; ulimit -n; echo $(($(ulimit -u) / 100))`
	box := w.BackgroundOf(rig.Binary, "("+facts+") >/tmp/facts", "--net", "none", "--pids", "200", "--env", "GIVEN=yes")
	w.Setenv("SECRET", "outside")
	box.Exec("(" + facts + ") | diff - /tmp/facts; test ! -e ~/.ssh/id; echo $GIVEN$SECRET").Prints("yes").Quiet()
	w.Sh("cd sub; nsbox exec pwd").Prints(w.Path("sub"))
	w.Sh("cd ~; nsbox exec --box " + box.ID + " pwd").Prints(w.Project)
	w.Sh("echo 'echo $0' | nsbox exec").Prints("/bin/bash")
	w.Nsbox("exec", "printf", "%s|", "\xff a", "").Prints("\xff a||")
}

func TestExecStatus(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	box := w.Background()
	box.Exec("exit 42").Exits(42).Quiet()
	box.Exec("kill -TERM $$").Exits(143).Quiet()
	w.Nsbox("exec", "no-such-program").Exits(127).Says("no-such-program", "hint:")
	w.Nsbox("exec", w.Write("plain", "text")).Exits(126).Says("chmod +x")
}

// The end of the box's own command must not overtake the news of the others.
func TestExecStatusAfterStop(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for range 5 {
		w.Background()
		w.Sh(`for i in {1..30}; do { nsbox exec sh -c 'echo; exec sleep 600' || echo $?; } & done |
			{ for i in {1..30}; do read; done; nsbox stop; sort -u; }`).Prints("143")
	}
}

func TestExecStatusAfterStopHasToKill(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Background()
	w.Sh(`for i in {1..30}; do { nsbox exec sh -c 'trap "" TERM; echo; exec sleep 600' || echo $?; } & done |
		{ for i in {1..30}; do read; done; nsbox stop; sort -u; }`).Prints("137")
}

func TestExecStreams(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	box := w.Background()
	w.Sh("head -c 3000000 /dev/urandom >~/data; nsbox exec cat <~/data | cmp - ~/data").OK()
	if r := box.Exec("echo out; echo err >&2").Prints("out"); r.Stderr != "err\n" {
		t.Error(r)
	}
	w.Sh("nsbox exec sh -c 'for i in 1 2 3; do echo $i; echo e$i >&2; done' 2>&1 | xargs").Prints("1 e1 2 e2 3 e3")
	w.Sh("nsbox exec yes | head -1; echo ${PIPESTATUS[0]}").Prints("y\n141").Quiet()
	w.Sh("nsbox exec echo lost >/dev/full").Exits(125).Says("no space left")
	// A process that stays behind holds the output open, and does not hold up exec.
	box.Exec("sleep 600 & echo left").Prints("left")
	// The box gets pipes, so it cannot open a redirected file again.
	w.Write("~/notes", "mine")
	w.Sh("nsbox exec stat -Lc %F /dev/stdin <~/notes").Prints("fifo")
}

func TestKilledExecTakesItsCommand(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	box := w.Background()
	w.Sh("mkfifo ~/up; nsbox exec sh -c 'echo $$; exec sleep 600' >~/up & read pid <~/up; echo $pid >pid; nsbox exec test -e /proc/$pid; kill -KILL $!").OK()
	rig.Eventually(t, "the command to end", func() bool { return box.Exec("test -e /proc/$(cat pid)").Status == 1 })
}

func TestExecFromAShellWithAnotherGroup(t *testing.T) {
	if !rig.RealRoot() {
		t.Skip("only root can give a command another group")
	}
	t.Parallel()
	w := rig.New(t)
	box := w.Background()
	cmd := w.Command(rig.Binary, "exec", "printenv", "NSBOX_BOX")
	cmd.SysProcAttr.Credential.Gid++
	w.Run(cmd).Prints(box.ID)
}
