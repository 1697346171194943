//go:build linux && agents

package bwrap

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// withAgents returns a user with the real tools, for whom ours is the only bwrap.
func withAgents(t *testing.T) *rig.World {
	t.Helper()
	prefix := os.Getenv("NSBOX_TEST_AGENTS")
	if prefix == "" {
		t.Fatal("NSBOX_TEST_AGENTS is not set; run make test-agents")
	}
	rig.Need(t, "node")
	w := withoutBubblewrap(t)
	rig.Cover(t, prefix, w.Mkdir("~/.npm-global"))
	w.AddPath("~/.npm-global/bin")
	// Codex brings a bubblewrap of its own, to fall back on.
	for _, bundled := range strings.Fields(w.Sh("find ~/.npm-global -name bwrap -type f").OK().Stdout) {
		rig.Cover(t, w.Write("~/not-a-program", ""), bundled)
	}
	return w
}

func TestSandboxRuntime(t *testing.T) {
	rig.Need(t, "socat", "rg")
	w := withAgents(t)
	w.Write("~/.srt-settings.json", `{
		"network": {"allowedDomains": [], "deniedDomains": []},
		"filesystem": {"denyRead": ["~/.ssh"], "allowWrite": ["."], "denyWrite": ["kept"]}}`)
	w.Write("kept", "")
	run := func(command string) rig.Result { return w.Run(w.Command("env", "srt", "-c", command)) }

	run("echo inside > made; cat made").Prints("inside")
	if w.Read("made") != "inside\n" {
		t.Error("the project is not the host's")
	}
	run("exit 42").Exits(42)
	refusedInside(w, run, "No such file", "cat ~/.ssh/id_rsa")
	refusedInside(w, run, "Read-only", "touch ~/outside", "touch kept")
	refusedInside(w, run, "Connection refused", "(: <"+listen(t)+")")
}

func TestCodexSandbox(t *testing.T) {
	rig.Need(t, "git")
	w := withAgents(t)
	w.Sh("git init -q; mkdir ~/.codex").OK()
	run := func(command string) rig.Result {
		return w.Run(w.Command("env", "codex", "sandbox", "-c", `sandbox_mode="workspace-write"`, "--", "bash", "-c", command))
	}
	works := func() {
		t.Helper()
		run("echo inside > made; cat made").Prints("inside")
		run("exit 42").Exits(42)
		refusedInside(w, run, "Read-only", "touch ~/outside", "touch .git/hooks/new")
		refusedInside(w, run, "Operation not permitted", "(: <"+listen(t)+")")
	}
	works()

	// As in a container, no new /proc can be had, and Codex has to try without.
	rig.Cover(t, "/dev/null", "/proc/keys")
	w.Sh("bwrap --ro-bind / / --unshare-pid --proc /proc true").Exits(1).Says("Can't mount proc on /newroot/proc")
	works()
}
