//go:build linux

package running

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

type story struct {
	Box, Ended string
	Status     *int
	Events     []struct{ Kind, Text string }
}

func readLog(w *rig.World, args ...string) (s story) {
	w.T.Helper()
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox(append([]string{"log", "--json"}, args...)...).OK().Stdout), &s))
	return s
}

func TestLogTellsEachEndApart(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Nsbox("log").Exits(125).Says("no box has run")
	signal := func(sig syscall.Signal) func() {
		return func() {
			// Like an agent, the command ends well on a hang-up.
			box := w.BackgroundOf(rig.Binary, "trap 'exit 0' HUP", "--snapshot")
			if s := readLog(w); s.Ended != "" || s.Box != box.ID {
				t.Errorf("while it runs: %+v", s)
			}
			rig.Check(t, box.Cmd.Process.Signal(sig))
			_, _ = box.Cmd.Process.Wait()
		}
	}
	for _, c := range []struct {
		run          func()
		ended, words string
		status       int
	}{
		{func() { w.Box("exit 3", "--snapshot") }, "exit", "exit, status 3", 3},
		{func() { w.Box("kill -SEGV $$", "--snapshot") }, "signal", "SIGSEGV", 139},
		{func() { w.Box("sleep 60", "--snapshot", "--timeout", "1s") }, "timeout", "timeout", 124},
		{func() { box := w.Background("--snapshot"); w.Nsbox("stop").OK(); box.End() }, "stopped", "stopped", 143},
		{signal(syscall.SIGHUP), "signal", "hang-up", 0},
	} {
		c.run()
		if s := readLog(w); s.Ended != c.ended || s.Status == nil || *s.Status != c.status || s.Events[0].Kind != "started" {
			t.Errorf("%s: %+v", c.words, s)
		}
		w.Nsbox("log").OK().Says("--snapshot", c.words)
		w.Sh("nsbox sessions | sed -n 2p").Says(c.words)
	}
	signal(syscall.SIGKILL)()
	if s := readLog(w); s.Ended != "killed" || s.Status != nil || readLog(w, s.Box).Ended != "killed" {
		t.Errorf("killed: %+v", s)
	}
	w.Nsbox("log", "3").OK().Says("timeout", "sleep 60")
	w.Nsbox("log", "99").Exits(125).Says("nsbox sessions")
	w.Nsbox("log", "../format").Exits(125).Says("no record")
	w.Nsbox("run", "--", "no-such-program").Exits(127)
	w.Nsbox("log").OK().Says("failed, status 127", "no-such-program")
}

func TestLogOfATornRecord(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Box("echo '\u009b\x1b[2J' >/dev/null").OK()
	whole := readLog(w)
	path := "~/.local/state/nsbox/events/" + whole.Box + ".jsonl"
	record := w.Read(path)
	last := record[strings.LastIndex(record[:len(record)-1], "\n")+1:]
	for _, torn := range []string{last[:len(last)/2], last[:len(last)-2], "\x00\x00\x00"} {
		w.Write(path, strings.TrimSuffix(record, last)+torn)
		if s := readLog(w); s.Ended != "killed" || len(s.Events) != len(whole.Events)-1 {
			t.Errorf("after %q: %+v", torn, s)
		}
		w.Write(path, strings.TrimSuffix(record, last)+torn+last)
		if s := readLog(w); s.Ended != "exit" || len(s.Events) != len(whole.Events) {
			t.Errorf("with an event after %q: %+v", torn, s)
		}
	}
	w.Sh("nsbox log; nsbox log --json").OK().Says("[2J").Omits("\x1b", "\u009b")
}

func TestNotify(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	const command = `echo "$NSBOX_EVENT in $NSBOX_PROJECT: $NSBOX_TEXT" >>~/told`
	w.Box("echo {} | /.nsbox/bin/nsbox hook stop; (: </dev/tcp/10.1.2.3/80) || true; sleep 0.2; exit 3", "--notify", command).Exits(3)
	w.Sh("cat ~/told").Says("turn-ended in "+w.Project, "requested", "10.1.2.3", "ended in", "exit, status 3")
	w.Box("true", "--notify", "echo broken >&2; false").OK().Says("your notify command failed", "broken")
	w.Write("tell me", "touch ~/ran\n")
	w.Box("true", "--notify", "sh '"+w.Project+"/tell me'").Exits(125).Says("where a box can write")
	w.Box("true", "--notify", `date >>"$NSBOX_PROJECT/log"`).Exits(125).Says("where a box can write")

	w.Write(".nsbox.toml", "notify = 'touch ~/ran'\n")
	w.Nsbox("trust", "--yes").OK()
	w.Box("true").OK().Says("only in your own config")
	if w.Exists("~/ran") {
		t.Error("the project's command ran")
	}
}

func TestLogLeavesOutTheHooksThatBriefAnAgent(t *testing.T) {
	w := rig.New(t)
	w.Sh("mkdir ~/bin; cp /bin/echo ~/bin/codex").OK()
	w.AddPath("~/bin")
	w.Nsbox("codex", "exec", "hi").OK().Says("hooks.")
	w.Nsbox("log").OK().Says("exec", " hi").Omits("hooks.")
}

func TestLogHasTheFixOfAFailedStart(t *testing.T) {
	t.Parallel()
	const fix = "is not on your PATH outside either"
	w := rig.New(t)
	w.Nsbox("run", "no-such-program").Says(fix)
	if log := w.Nsbox("log").OK().Stdout; !strings.Contains(log, fix) {
		t.Errorf("the log is:\n%s", log)
	}
}
