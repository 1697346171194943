//go:build linux && agents

package agents

import (
	"encoding/json"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/model"
	"github.com/nsbox/nsbox/integration/internal/rig"
)

// mcpServer is a Node package with a dependency, which serves one tool.
const mcpServer = `
require("readline").createInterface({ input: process.stdin }).on("line", (line) => {
  const { id, method, params } = JSON.parse(line)
  const result = {
    initialize: { protocolVersion: params?.protocolVersion, capabilities: { tools: {} }, serverInfo: { name: "notes", version: "1" } },
    "tools/list": { tools: [{ name: require("names"), description: "Finds a note", inputSchema: { type: "object", properties: {} } }] },
  }[method] ?? {}
  if (id !== undefined) console.log(JSON.stringify({ jsonrpc: "2.0", id, result }))
})`

// What the user wrote starts with MINE_, so that it can be found in what the model gets.
var mine = regexp.MustCompile(`MINE_[a-z]+`)

// liveIn gives each agent instructions, a hook, an MCP server and a model. It
// returns what the model should hear of them, and the arguments of the turn.
var liveIn = map[string]func(w *rig.World, server, url string) (heard string, args []string){
	"claude": func(w *rig.World, server, _ string) (string, []string) {
		w.Write("~/.claude/CLAUDE.md", "MINE_own\n@~/notes/style.md\n")
		w.Write("~/work/CLAUDE.md", "MINE_parent")
		w.Write("~/.claude/settings.json", `{"hooks": {"PreToolUse": [{"hooks": [{"type": "command", "command": "~/tools/guard.sh"}]}]}}`)
		w.Setenv("ANTHROPIC_DEFAULT_OPUS_MODEL", "my-model")
		config := w.Write("~/mcp.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": "node", "args": [%q]}}}`, server))
		return "blocked import own parent tool", []string{"-p", "hi", "--model", "opus", "--mcp-config", config}
	},
	"codex": func(w *rig.World, server, url string) (string, []string) {
		w.Write("~/.codex/AGENTS.md", "MINE_overridden")
		w.Write("~/.codex/AGENTS.override.md", "MINE_own")
		w.Write("~/.codex/rules/mine.rules", `prefix_rule(pattern = ["bash", "script.sh"], decision = "forbidden", justification = "MINE_blocked")`)
		w.Setenv("WORK_KEY", "the-key-of-work")
		w.Write("~/.codex/work.config.toml", fmt.Sprintf(`model = "my-model"
model_provider = "work"
model_instructions_file = "~/notes/style.md"
model_providers.work = { name = "work", base_url = "%s/v1", env_key = "WORK_KEY", wire_api = "responses" }
mcp_servers.notes = { command = "node", args = [%q], required = true, startup_timeout_sec = 120 }
`, url, server))
		return "blocked import own tool", []string{"exec", "-p", "work", "hi"}
	},
	"gemini": func(w *rig.World, server, _ string) (string, []string) {
		w.Write("~/.gemini/GEMINI.md", "MINE_own\n@./rules/style.md\n")
		w.Write("~/.gemini/rules/style.md", "MINE_import")
		w.Write("~/.gemini/trustedFolders.json", fmt.Sprintf(`{%q: "TRUST_FOLDER"}`, w.Project))
		w.Write("~/.gemini/settings.json", fmt.Sprintf(`{ // mine
"security": {"auth": {"selectedType": "gemini-api-key"}}, "model": {"name": "gemini-2.5-flash"},
"hooks": {"BeforeTool": [{"hooks": [{"type": "command", "command": "~/tools/guard.sh"}]}]},
"mcpServers": {"notes": {"command": "node", "args": [%q]}}}`, server))
		return "blocked import own tool", []string{"-p", "hi"}
	},
	"opencode": func(w *rig.World, server, _ string) (string, []string) {
		w.Write("~/.config/opencode/AGENTS.md", "MINE_own")
		w.Setenv("WORK_KEY", "the-key-of-work")
		w.Write("~/.config/opencode/opencode.jsonc", fmt.Sprintf(`{ // mine
"instructions": ["~/notes/*.md"], "provider": {"anthropic": {"options": {"apiKey": "{env:WORK_KEY}"}}},
"mcp": {"notes": {"type": "local", "command": ["node", %q], "timeout": 120000}},}`, server))
		return "import own tool", []string{"run", "hi"}
	},
}

// summary returns what the user's set-up decides about a turn's requests, a line each.
func summary(t *testing.T, requests []model.Request) (lines []string) {
	for _, request := range requests {
		var call struct {
			Model string
			Tools []struct {
				Name                 string
				FunctionDeclarations []struct{ Name string }
			}
		}
		rig.Check(t, json.Unmarshal([]byte(request.Body), &call))
		if len(call.Tools) == 0 {
			continue // a call beside the turn, which may not have been made yet
		}
		lines = append(lines, "model "+call.Model+request.Path, "key "+request.Header.Get("Authorization")+request.Header.Get("X-Api-Key")+request.Header.Get("X-Goog-Api-Key"))
		for _, tool := range call.Tools {
			lines = append(lines, "tool "+tool.Name)
			for _, function := range tool.FunctionDeclarations {
				lines = append(lines, "tool "+function.Name)
			}
		}
		lines = append(lines, mine.FindAllString(request.Body, -1)...)
	}
	slices.Sort(lines)
	return slices.Compact(lines)
}

// The same job in a lived-in home reaches the model in the same way, and has the same outcome.
func TestParity(t *testing.T) {
	each(t, []agent{claude, codex, gemini, opencode}, func(t *testing.T, a agent) {
		w := rig.New(t)
		server := a.setUp(w, "git config user.email >outcome")
		w.Write("~/.gitconfig", "[includeIf \"gitdir:~/work/\"]\npath = .gitconfig-work\n")
		w.Write("~/.gitconfig-work", "[user]\nemail = me@work.test\n")
		w.Write("~/notes/style.md", "MINE_import")
		w.Write("~/tools/guard.sh", "#!/bin/sh\n. \"$(dirname \"$0\")/words.sh\"\necho \"$reason\" >&2\nexit 2")
		w.Write("~/tools/words.sh", "reason=MINE_blocked")
		w.Write("~/mcp/package.json", "{}")
		w.Write("~/mcp/node_modules/names/index.js", `module.exports = "MINE_tool"`)
		heard, args := liveIn[a.name](w, w.Write("~/mcp/index.js", mcpServer), server.URL)

		// What the hook and the server load is asked about once.
		w.Nsbox(append([]string{"--timeout", "1ms", a.name}, args...)...)
		w.AcceptWaiting()

		turn := func(start func(*rig.World, ...string) rig.Result) []string {
			before := len(server.Requests())
			start(w, args...).OK().Says(model.Answer).Omits("the box lacks")
			outcome := w.Sh("touch outcome; cat outcome; rm outcome").OK().Stdout
			return append(summary(t, server.Requests()[before:]), "outcome "+outcome)
		}
		inside, outside := turn(a.boxed), turn(a.bare)
		if !slices.Equal(inside, outside) {
			t.Errorf("inside:  %q\noutside: %q", inside, outside)
		}
		for word := range strings.FieldsSeq(heard) {
			if !slices.Contains(outside, "MINE_"+word) {
				t.Errorf("even outside, the model did not hear MINE_%s: %q", word, outside)
			}
		}
	})
}

func TestClaudeKeepsItsProvider(t *testing.T) {
	w := rig.New(t)
	anthropic, foundry := claude.setUp(w, "true"), model.Start(t, "true")
	w.Setenv("CLAUDE_CODE_USE_FOUNDRY", "1")
	w.Setenv("ANTHROPIC_FOUNDRY_BASE_URL", foundry.URL)
	w.Setenv("ANTHROPIC_FOUNDRY_API_KEY", dummyKey)
	claude.boxed(w, claude.turn...).OK().Says(model.Answer)
	if len(anthropic.Requests()) > 0 || len(foundry.Requests()) == 0 {
		t.Errorf("%d requests went to the usual provider, and %d to the chosen one", len(anthropic.Requests()), len(foundry.Requests()))
	}
}

// In a subfolder, agents also load the skills at the top of the repository.
func TestSkillsAboveTheProjectAreSaid(t *testing.T) {
	folders := map[string]string{"claude": ".claude/skills", "codex": ".agents/skills", "opencode": ".agents/skills"}
	each(t, []agent{claude, codex, opencode}, func(t *testing.T, a agent) {
		w := rig.New(t)
		server := a.setUp(w, "true")
		folder := w.Path(folders[a.name])
		w.Write(folder+"/juggling/SKILL.md", "---\nname: juggling\ndescription: Keeps three balls up\n---\nThrow.\n")
		w.Dir = filepath.Dir(w.Write("sub/file", ""))
		w.Nsbox("--dry-run", a.name).OK().Says("would ask", "need "+folder)
		a.bare(w, a.turn...).OK()
		if !server.Heard("juggling") {
			t.Error("even outside, the model did not hear of the skill")
		}
	})
}
