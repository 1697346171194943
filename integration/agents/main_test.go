//go:build linux && agents

// Package agents runs the real agents against a scripted model server. The
// network has only loopback, and every key is a dummy.
package agents

import (
	"fmt"
	"os"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const dummyKey = "dummy-key-for-the-scripted-server"

// An agent says how to drive one of the real agents.
type agent struct {
	name string
	key  string // the variable that holds its API key
	// connect points the agent at the server.
	connect func(w *rig.World, url string)
	// instructions and skills are where it finds the user's own.
	instructions string
	skills       []string
	// turn makes it take one turn and exit.
	turn []string
	// unboxed follows turn where nsbox is not there to switch the prompts off.
	unboxed []string
	// unboxedUI is what else nsbox would add for the terminal UI.
	unboxedUI []string
	// prompt is on the screen once the terminal UI takes input.
	prompt string
	// questions are what the terminal UI asks before that, at its first start.
	questions []question
}

// A question is a text on the screen, and the keys that say yes.
type question struct {
	text string
	yes  []string
}

var claude = agent{
	name: "claude",
	key:  "ANTHROPIC_API_KEY",
	connect: func(w *rig.World, url string) {
		w.Setenv("ANTHROPIC_BASE_URL", url)
		// Onboarding ends the program when Anthropic is out of reach.
		w.Write("~/.claude.json", `{"hasCompletedOnboarding": true}`)
	},
	instructions: "~/.claude/CLAUDE.md",
	skills:       []string{"~/.claude/skills"},
	turn:         []string{"-p", "hi"},
	unboxed:      []string{"--dangerously-skip-permissions"},
	prompt:       "bypass permissions on",
	questions: []question{
		{"Trust this folder?", []string{"Down", "Enter"}},
		{"Do you want to use this API key?", []string{"Up", "Enter"}},
		{"running in Bypass Permissions mode", []string{"Down", "Enter"}},
	},
}

var codex = agent{
	name: "codex",
	key:  "OPENAI_API_KEY",
	connect: func(w *rig.World, url string) {
		w.Write("~/.codex/config.toml", fmt.Sprintf(`model_provider = "scripted"
[model_providers.scripted]
name = "scripted"
base_url = "%s/v1"
env_key = "OPENAI_API_KEY"
wire_api = "responses"
`, url))
	},
	instructions: "~/.codex/AGENTS.md",
	skills:       []string{"~/.agents/skills"},
	turn:         []string{"exec", "hi"},
	unboxed:      []string{"--dangerously-bypass-approvals-and-sandbox"},
	unboxedUI:    []string{"--no-daemon"},
	prompt:       "for shortcuts",
	questions:    []question{{"Trust this folder?", []string{"Enter"}}},
}

var gemini = agent{
	name: "gemini",
	key:  "GEMINI_API_KEY",
	connect: func(w *rig.World, url string) {
		w.Setenv("GOOGLE_GEMINI_BASE_URL", url)
		w.Write("~/.gemini/settings.json", `{"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"}}`)
	},
	instructions: "~/.gemini/GEMINI.md",
	skills:       []string{"~/.gemini/skills", "~/.agents/skills"},
	turn:         []string{"-p", "hi"},
	unboxed:      []string{"--yolo", "--skip-trust"},
	prompt:       "Type your message",
}

var opencode = agent{
	name: "opencode",
	key:  "ANTHROPIC_API_KEY",
	connect: func(w *rig.World, url string) {
		w.Setenv("ANTHROPIC_BASE_URL", url+"/v1")
	},
	instructions: "~/.config/opencode/AGENTS.md",
	skills:       []string{"~/.config/opencode/skills", "~/.agents/skills", "~/.claude/skills"},
	turn:         []string{"run", "hi"},
	unboxed:      []string{"--auto"},
	prompt:       "Ask anything",
}

var agents = []agent{claude, codex, gemini, opencode}

// setUp installs the agents in w's home, makes the project a repository, and
// connects a to a server that will have it run script.
func (a agent) setUp(w *rig.World, script string) *model.Server {
	w.T.Helper()
	prefix := os.Getenv("NSBOX_TEST_AGENTS")
	if prefix == "" {
		w.T.Fatal("NSBOX_TEST_AGENTS is not set; run make test-agents")
	}
	rig.Need(w.T, "node", "git")
	rig.Cover(w.T, prefix, w.Mkdir("~/.npm-global"))
	w.AddPath("~/.npm-global/bin")
	w.Sh("git init -q").OK()
	// In a file, the script is out of sight of the agent's own checks of commands.
	w.Write("script.sh", script)
	server := model.Start(w.T, "bash script.sh")
	w.Setenv(a.key, dummyKey)
	a.connect(w, server.URL)
	return server
}

// boxed runs the agent through nsbox.
func (a agent) boxed(w *rig.World, args ...string) rig.Result {
	w.T.Helper()
	return w.Nsbox(append([]string{a.name}, args...)...)
}

// bare runs the agent outside any box, with its prompts off.
func (a agent) bare(w *rig.World, args ...string) rig.Result {
	w.T.Helper()
	return w.Run(w.Command("env", slices.Concat([]string{a.name}, args, a.unboxed)...))
}

func each(t *testing.T, agents []agent, test func(t *testing.T, a agent)) {
	for _, a := range agents {
		t.Run(a.name, func(t *testing.T) { test(t, a) })
	}
}
