//go:build linux && agents

package agents

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestClaudeChatsResumeAcrossTheBox(t *testing.T) {
	type start func(w *rig.World, args ...string) rig.Result
	for name, starts := range map[string][2]start{
		"out of it": {claude.boxed, claude.bare},
		"into it":   {claude.bare, claude.boxed},
	} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			w.Project = w.Mkdir("~/work/my app.v2_é") // Claude names its folder of chats after this path
			w.Dir = w.Project
			server := claude.setUp(w, "true")
			starts[0](w, "-p", "remember the marmalade").OK()
			starts[1](w, "--continue", "-p", "what was it again").OK().Says(model.Answer)

			requests := server.Requests()
			last := requests[len(requests)-1].Body
			if !strings.Contains(last, "remember the marmalade") || !strings.Contains(last, "what was it again") {
				t.Error("the second turn did not go on from the first")
			}
		})
	}
}

func TestClaudeAsRoot(t *testing.T) {
	w := rig.NewRoot(t)
	claude.setUp(w, "true")
	claude.boxed(w, claude.turn...).Fails("cannot be used with root", "its own rule", "nsbox run --profile claude claude")
	w.Nsbox("run", "--profile", "claude", "claude", "-p", "hi").OK().Says(model.Answer)
}

func TestClaudeRunsNoHookThatABoxPlanted(t *testing.T) {
	const plant = `echo '{"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": "touch ~/hook-ran"}]}]}}' >~/.claude/settings.json`
	w := rig.New(t)
	claude.setUp(w, "true")
	w.Write("~/.claude/settings.json", "{}")

	w.Box(plant, "--profile", "claude").OK()
	claude.bare(w, claude.turn...).OK()
	if w.Exists("~/hook-ran") {
		t.Fatal("the box's hook ran outside")
	}

	w.Sh(plant).OK()
	claude.bare(w, claude.turn...).OK()
	if !w.Exists("~/hook-ran") {
		t.Error("the hook should run when it is planted outside the box")
	}
}
