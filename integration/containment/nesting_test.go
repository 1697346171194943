//go:build linux

package containment

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestNoMountNamespaces(t *testing.T) {
	const nest = "unshare --user --mount --propagation unchanged true"
	const lift = "echo 100 >/proc/sys/user/max_mnt_namespaces || true; "
	asUserAndRoot(t, func(t *testing.T, w world) {
		for _, proc := range []string{"--host-proc=false", "--host-proc"} {
			w.inside(nest, proc, "--nested").OK()
			w.inside(lift+nest, proc).Fails("No space left")
		}
	})
	// A user namespace has a limit of its own, and the box's still binds it.
	newUser(t).inside(`unshare -Ur bash -c '`+lift+`cat /proc/sys/user/max_mnt_namespaces; unshare --mount true'`).Fails("100\n", "No space left")
}

func TestAGrantLeavesNestingForbidden(t *testing.T) {
	if !rig.KernelAtLeast(5, 12) {
		t.Skip("this kernel cannot add mounts to a running box")
	}
	w := newUser(t)
	w.Write("~/more/file", "shown")
	box := w.Background()
	w.Nsbox("allow", "--ro", "~/more").OK()
	box.Exec("cat ~/more/file; unshare -Urm true").Fails("shown", "No space left")
}

func TestAFailedSandboxLeadsToNested(t *testing.T) {
	rig.Need(t, "bwrap")
	w := newUser(t)
	w.Nsbox("why", "bwrap").OK().Says("ENOSPC", "--nested")
	w.Nsbox("why", "--nested", "bwrap").OK().Omits("ENOSPC")
	w.inside("nsbox why bwrap").Says("ENOSPC", "start the box again with --nested")
	w.inside("nsbox run true").Exits(125).Says("--nested")
}

func TestAnAgentsOwnSandboxIsARequest(t *testing.T) {
	const claudeOn, claudeOff = `{"sandbox": {"enabled": true}}`, `{"sandbox": {"enabled": false}}`
	for _, c := range []struct {
		command string
		files   map[string]string
		needs   bool
	}{
		{"claude", nil, false},
		{"claude", map[string]string{"~/.claude/settings.json": claudeOn}, true},
		{"claude", map[string]string{".claude/settings.json": "\ufeff" + claudeOn + "\r\n"}, true},
		{"claude", map[string]string{"~/.claude/settings.json": claudeOn, ".claude/settings.local.json": claudeOff}, false},
		{"claude --version", map[string]string{"~/.claude/settings.json": claudeOn}, false},
		{"codex", map[string]string{"~/.codex/config.toml": "sandbox_mode = 'workspace-write'"}, false},
		{"codex", map[string]string{"~/.codex/config.toml": "approval_policy = 'untrusted'"}, true},
		{"codex exec --sandbox read-only", nil, true},
		{"codex -a never", nil, true},
		{"codex -a never", map[string]string{"~/.codex/config.toml": "sandbox_mode = 'danger-full-access'"}, false},
		{`codex -c sandbox_mode="danger-full-access"`, nil, false},
		{"gemini", map[string]string{"~/.gemini/settings.json": `{"tools": {"sandbox": false}, "security": {"toolSandboxing": true}}`}, true},
		{"qwen", map[string]string{"~/.qwen/settings.json": `{"tools": {"executionSandbox": {"network": "open"}}}`}, true},
	} {
		t.Run(c.command, func(t *testing.T) {
			w, words := newUser(t), strings.Fields(c.command)
			w.Write("~/bin/"+words[0], "#!/bin/sh\nunshare -Urm true && echo nests || echo flat")
			w.outside("chmod +x ~/bin/*").OK()
			w.AddPath("~/bin")
			for path, content := range c.files {
				w.Write(path, content)
			}
			if !c.needs {
				w.Nsbox(words...).Prints("flat")
				return
			}
			w.Nsbox(words...).Exits(125).Says("a sandbox of its own", "add --nested").Omits("flat")
			var waiting []struct{ ID, Kind string }
			rig.Check(t, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &waiting))
			if len(waiting) != 1 || waiting[0].Kind != "nested" {
				t.Fatalf("the requests are %+v", waiting)
			}
			w.Nsbox("allow", "--yes", waiting[0].ID).OK()
			w.Nsbox(words...).Prints("nests")
		})
	}
}
