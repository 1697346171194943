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

func TestClaudeWorktreeChatResumesOnTheHost(t *testing.T) {
	w := rig.New(t)
	server := claude.setUp(w, "")
	w.Sh("git add .; git -c user.name=a -c user.email=a@b commit -qm a").OK()
	claude.boxed(w, "-w", "feat", "-p", "remember the marmalade").OK()
	before := len(server.Requests())
	w.Dir = w.Path(".claude/worktrees/feat")
	claude.bare(w, "--continue", "-p", "what was it again").OK()
	if !strings.Contains(server.Requests()[before].Body, "remember the marmalade") {
		t.Error("the second turn did not go on from the first")
	}
}

func TestClaudeKeepsTheUsersMode(t *testing.T) {
	w := rig.New(t)
	claude.setUp(w, "touch ran")
	claude.boxed(w, "--permission-mode", "plan", "-p", "hi").Says(model.Answer) // it may fail, having refused the command
	claude.boxed(w, "--restricted", "-p", "hi").OK()
	if w.Exists("ran") {
		t.Error("the command ran")
	}
}

func TestLastLineResumesClaude(t *testing.T) {
	w := rig.New(t)
	claude.setUp(w, "true")
	screen := claude.chat(w, claude.questions, "nsbox", "--net", "allow", "--secret", claude.key, "claude")
	last := strings.TrimSpace(screen[strings.LastIndex(screen, "run: ")+len("run: ") : strings.LastIndex(screen, "exited with")])
	if !strings.HasPrefix(last, "nsbox --net=allow --secret="+claude.key+" claude --resume ") {
		t.Fatalf("the last line is %q", last)
	}
	openScreen(w, "bash", "-c", last).await(model.Answer)
}
