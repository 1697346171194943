//go:build linux

package bwrap

import (
	"net"
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withoutBubblewrap returns a user with a key in ~/.ssh, on a host whose
// bubblewrap cannot be run.
func withoutBubblewrap(t *testing.T) *rig.World {
	t.Helper()
	w := newUser(t)
	if _, err := os.Stat(oracle); err == nil {
		rig.Cover(t, w.Write("~/not-a-program", ""), oracle)
	}
	w.Write("~/.ssh/id_rsa", "private")
	return w
}

// listen returns the address of a server on the throwaway host, for bash to connect to.
func listen(t *testing.T) string {
	t.Helper()
	server, err := net.Listen("tcp", "127.0.0.1:0")
	rig.Check(t, err)
	t.Cleanup(func() { server.Close() })
	_, port, err := net.SplitHostPort(server.Addr().String())
	rig.Check(t, err)
	return "/dev/tcp/127.0.0.1/" + port
}

// wrapper installs a script of testdata and a stand-in for its agent, and returns
// a function that has the agent run a shell command.
func wrapper(w *rig.World, name, agent string) func(command string) rig.Result {
	script, err := os.ReadFile("testdata/" + name)
	rig.Check(w.T, err)
	path := w.Write("~/"+name, string(script))
	w.Write(agent, "#!/bin/bash\neval \"${@: -1}\"\n")
	return func(command string) rig.Result {
		w.T.Helper()
		return w.Run(w.Command(path, command))
	}
}

// refusedInside checks that each command works on the host, and that through
// run it fails for this reason.
func refusedInside(w *rig.World, run func(string) rig.Result, reason string, commands ...string) {
	w.T.Helper()
	for _, command := range commands {
		run(command+" || echo refused").Says("refused", reason)
		w.Sh(command).OK()
	}
}

func TestCursorScript(t *testing.T) {
	rig.Need(t, "git")
	w := withoutBubblewrap(t)
	rig.Replace(t, "/opt")
	run := wrapper(w, "cursor.sh", "/opt/cursor-agent/cursor-agent")
	sibling := w.Write("~/work/other/file", "")

	run(`git init -q && echo "$HOME" | awk '{print $1}' > ~/.cursor/chats/one && : <` + listen(t)).OK()
	if !w.Exists(".git/HEAD") || w.Read("~/.cursor/chats/one") != "/home/agent\n" {
		t.Error("the project or the chats are not the host's")
	}
	refusedInside(w, run, "No such file", "cat "+w.Path("~/.ssh/id_rsa"), "cat "+sibling, "ls /var")
	refusedInside(w, run, "not found", "tar --version")
	refusedInside(w, run, "Read-only", "touch /opt/cursor-agent/new")
}

func TestClaudeScript(t *testing.T) {
	w := withoutBubblewrap(t)
	run := wrapper(w, "claude.sh", "~/.local/bin/claude")
	w.Mkdir("~/.claude")
	w.Write("~/.claude.json", "{}")
	w.Write("~/.gitconfig", "")

	run(`cat ~/.claude.json; echo changed | tee ~/.claude.json ~/.claude/history > made; uname -n; : <` + listen(t)).Prints("{}sandbox")
	if w.Read("~/.claude.json") != "{}" || !w.Exists("~/.claude/history") || !w.Exists("made") {
		t.Error("a copy is shared, or a share is a copy")
	}
	run("touch /etc/test").Fails("Read-only file system")
	refusedInside(w, run, "No such file", "cat ~/.ssh/id_rsa")
	refusedInside(w, run, "Read-only", "touch ~/.local/bin/new")
}
