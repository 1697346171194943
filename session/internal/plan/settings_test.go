package plan

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/requests"
)

func agent(name string, args ...string) Request {
	return Request{Profile: name, Agent: true, Args: args}
}

func (r Request) with(pairs ...string) Request {
	r.Options = options(pairs...).Options
	return r
}

// planAgent installs the agent that a request names, and plans its box.
func (w world) planAgent(request Request, env []string) *Plan {
	if request.Agent {
		w.write("~/bin/"+request.Profile, "#!/bin/sh\n")
	}
	p, err := w.plan(request, env...)
	if err != nil {
		w.t.Fatal(err)
	}
	return p
}

func TestAgentsSettings(t *testing.T) {
	const (
		claude, codex, opencode = "~/.claude/settings.json", "~/.codex/config.toml", "~/.config/opencode/opencode.json"

		server = `{"mcpServers": {"m": {"command": "cat", "args": ["~/mcp/%s"]}}}`
		groq   = `{"model": "groq/llama"}`
		skips  = "--dangerously-"

		provider = `{"providers": {"p": {"api_key": %q}}}`
		hook     = "\ufeff---\r\nhooks:\r\n  PreToolUse:\r\n    - hooks:\r\n        - command: %s\r\ndescription: ~/tools/other.sh\r\n---\r\nhooks: @~/tools/other.sh"
		maven    = "<settings>\n<offline>false</offline>\n<proxies>\n<proxy><host>proxy.test</host>\n</proxy>\n</proxies>\n</settings>\n"
	)
	type files = map[string]string
	keys := []string{"GROQ_API_KEY=g", "MOONSHOT_API_KEY=m", "XAI_API_KEY=x"}
	for name, c := range map[string]struct {
		files      files
		env        []string
		request    Request
		has, lacks []string // parts of the facts, the notes, the copies and the refusal
	}{
		"a server's plain settings come along": {request: agent("claude"),
			files: files{"~/.claude.json": fmt.Sprintf(server, "c.json"), "~/mcp/c.json": `{"port": 1}`}, has: []string{"ro ~/mcp/c.json"}},
		"a key in JSON stays out": {request: agent("claude"),
			files: files{"~/.claude.json": fmt.Sprintf(server, "c.json"), "~/mcp/c.json": `{"apiKey": "abc"}`}, has: []string{"a credential"}, lacks: []string{"\nro ~/mcp"}},
		"a key in YAML stays out": {request: agent("claude"),
			files: files{"~/.claude.json": fmt.Sprintf(server, "c.yaml"), "~/mcp/c.yaml": "api_key: abc"}, has: []string{"a credential"}, lacks: []string{"\nro ~/mcp"}},
		"settings named as secrets stay out": {request: agent("claude"),
			files: files{"~/.claude.json": fmt.Sprintf(server, "secrets.json"), "~/mcp/secrets.json": `{"github": "abc"}`}, has: []string{"a credential"}, lacks: []string{"\nro ~/mcp"}},

		"accepting edits is no reason to ask": {request: agent("claude"), files: files{claude: `{"permissions": {"defaultMode": "acceptEdits"}}`}, has: []string{"claude " + skips}},
		"a stricter mode stays":               {request: agent("claude"), files: files{claude: `{"permissions": {"defaultMode": "dontAsk"}}`}, lacks: []string{"claude " + skips}},
		"codex's usual mode":                  {request: agent("codex"), files: files{codex: "approval_policy = 'on-request'\nsandbox_mode = 'workspace-write'"}, lacks: []string{"permission mode"}},
		"codex's stricter mode":               {request: agent("codex"), files: files{codex: "approval_policy = 'untrusted'"}, has: []string{"permission mode"}},

		"the model's key passes": {request: agent("opencode"), env: keys, files: files{opencode: groq},
			has: []string{"env GROQ_API_KEY=g"}, lacks: []string{"env XAI_API_KEY=x", "not starting", "--env GROQ_API_KEY"}},
		"a flag's model": {request: agent("opencode", "-m", "moonshotai/kimi"), env: keys, has: []string{"env MOONSHOT_API_KEY=m"}, lacks: []string{"env GROQ_API_KEY=g"}},
		"the last model": {request: agent("kilo"), env: keys, files: files{"~/.local/state/kilo/model.json": `{"recent": [{"providerID": "xai"}, {"providerID": "groq"}]}`},
			has: []string{"env XAI_API_KEY=x"}},
		"a project cannot choose a key": {request: agent("opencode"), env: keys, files: files{"~/app/opencode.json": groq},
			has: []string{"not starting", "--env GROQ_API_KEY"}, lacks: []string{"env GROQ_API_KEY=g"}},
		"a project's model without any key": {request: agent("opencode"), files: files{"~/app/opencode.json": groq}, lacks: []string{"not starting"}},

		"crush's settings name a key": {request: agent("crush"), env: keys, files: files{"~/.config/crush/crush.json": fmt.Sprintf(provider, "$GROQ_API_KEY")},
			has: []string{"env GROQ_API_KEY=g"}},
		"its login, which a box writes, names none": {request: agent("crush"), env: keys, files: files{"~/.local/share/crush/crush.json": fmt.Sprintf(provider, "GROQ_API_KEY")},
			has: []string{"--env GROQ_API_KEY"}, lacks: []string{"env GROQ_API_KEY=g"}},

		"a link in your skill": {request: agent("claude"), files: files{"~/.claude/skills/s/ref": "->~/diary", "~/diary/today": ""}, has: []string{"\nro ~/diary"}},
		"a link out of a cloned skill": {request: agent("claude"), files: files{"~/.claude/skills/s/.git/HEAD": "", "~/.claude/skills/s/ref": "->~/diary", "~/diary/today": ""},
			has: []string{"out of a clone"}, lacks: []string{"\nro ~/diary"}},
		"a server's package is a request": {request: agent("claude"), has: []string{"\nro ~/mcp/src/s.js", "asks everywhere ~/mcp\n"}, lacks: []string{"\nro ~/mcp/lib", "asks everywhere ~/mcp/"},
			files: files{"~/.claude.json": fmt.Sprintf(server, "src/s.js"), "~/mcp/src/s.js": "require('../lib/a')", "~/mcp/package.json": "", "~/mcp/lib/a.js": ""}},
		"a package in a checkout": {request: agent("claude"), has: []string{"\nro ~/mcp/node_modules/@a/s\n", "asks everywhere ~/mcp/node_modules\n"},
			files: files{"~/.claude.json": fmt.Sprintf(server, "node_modules/@a/s/x/s.js"), "~/mcp/node_modules/@a/s/x/s.js": "", "~/mcp/package.json": ""}},
		"a global package": {request: agent("claude"), has: []string{"\nro ~/mcp/lib/node_modules\n"}, lacks: []string{"asks "},
			files: files{"~/.claude.json": fmt.Sprintf(server, "lib/node_modules/s/s.js"), "~/mcp/lib/node_modules/s/s.js": ""}},
		"a virtual environment": {request: agent("claude"), has: []string{"\nro ~/mcp/.venv\n"}, lacks: []string{"asks ", "\nro ~/mcp\n"},
			files: files{"~/.claude.json": fmt.Sprintf(server, ".venv/bin/python"), "~/mcp/.venv/bin/python": "->/bin/sh", "~/mcp/.venv/pyvenv.cfg": "", "~/mcp/.venv/lib/x": ""}},
		"a named folder is a request": {request: agent("opencode"), has: []string{"asks everywhere ~/plugin\n"}, lacks: []string{"\nro ~/plugin"},
			files: files{opencode: `{"plugin": ["~/plugin"]}`, "~/plugin/x": ""}},
		"one of the project's": {request: agent("opencode"), has: []string{"asks here ~/plugin\n"}, lacks: []string{"\nro ~/plugin"},
			files: files{"~/app/opencode.json": `{"plugin": ["~/plugin"]}`, "~/plugin/x": ""}},
		"git's hooks come alone": {has: []string{"\nro ~/hooks/pre-commit"}, lacks: []string{"\nro ~/hooks\n", "token", "asks ", "not starting"},
			files: files{"~/.gitconfig": "[core]\nhooksPath = ~/hooks", "~/hooks/pre-commit": "#!/bin/sh", "~/hooks/token": ""}},
		"and do not fail open": {has: []string{"not starting", "asks everywhere ~/hooks/scan.sh"},
			files: files{"~/.gitconfig": "[core]\nhooksPath = ~/hooks", "~/hooks/pre-commit": `"${0%/*}"/scan.sh || true`, "~/hooks/scan.sh": ""}},
		"a guard on PATH": {request: agent("claude"), has: []string{"not starting", "asks everywhere ~/bin/lib/rules.sh"},
			files: files{claude: `{"hooks": {"PreToolUse": [{"hooks": [{"command": "guard"}]}]}}`, "~/bin/guard": ". $HERE/lib/rules.sh", "~/bin/lib/rules.sh": ""}},
		"a guard that needs nothing of its package": {request: agent("claude"), has: []string{"\nro ~/mcp/g.sh"}, lacks: []string{"not starting"},
			files: files{claude: `{"hooks": {"PreToolUse": [{"hooks": [{"command": "~/mcp/g.sh"}]}]}}`, "~/mcp/package.json": "", "~/mcp/bin/x": "",
				"~/mcp/g.sh": "#!/usr/bin/env bash\ncase $1 in *../*|~/mcp/bin/*) /bin/false; esac"}},
		"a link to a password": {request: agent("claude"), files: files{"~/.claude/skills/a": "->~/.pgpass", "~/.pgpass": "", "~/.claude/skills/b": "->~/.docker", "~/.docker/config.json": ""},
			has: []string{"is left out"}, lacks: []string{"\nro ~/.pgpass", "\nro ~/.docker"}},

		"a skill's hook is named": {request: agent("claude"), has: []string{"SKILL.md names", "/tools/guard.sh"}, lacks: []string{"\nro ~/tools", "other.sh", "not starting"},
			files: files{"~/.claude/skills/s/SKILL.md": fmt.Sprintf(hook, `"~/tools/guard.sh -q"`), "~/tools/guard.sh": "", "~/tools/other.sh": ""}},
		"so is a subagent's": {request: agent("claude"), has: []string{"/tools/guard.sh"}, lacks: []string{"\nro ~/tools"},
			files: files{"~/.claude/agents/a.md": fmt.Sprintf(hook, "|\r\n            sh $HOME/tools/guard.sh"), "~/tools/guard.sh": ""}},
		"unless the box has it": {request: agent("claude"), lacks: []string{"guard.sh"},
			files: files{"~/.claude/skills/s/SKILL.md": fmt.Sprintf(hook, "~/.claude/skills/s/guard.sh"), "~/.claude/skills/s/guard.sh": ""}},

		"gemini's variables in the home": {request: agent("gemini"), files: files{"~/.env": "A=b"}, has: []string{"add --ro ~/.env"}, lacks: []string{"\nro ~/.env", "a clone"}},

		"a base URL in the settings": {request: agent("claude").with("net", "allow"), files: files{claude: `{"env": {"ANTHROPIC_BASE_URL": "https://gateway.test"}}`},
			has: []string{"--allow-host gateway.test"}},
		"a base URL of no secret": {request: agent("codex").with("net", "allow"), env: []string{"OPENAI_BASE_URL=http://localhost:4000"}, has: []string{"--host-port 4000"}},
		"a provider's base URL": {request: agent("claude").with("net", "allow"), env: []string{"CLAUDE_CODE_USE_FOUNDRY=1", "ANTHROPIC_FOUNDRY_BASE_URL=https://f.test"},
			has: []string{"--allow-host f.test"}},
		"codex's own provider": {request: agent("codex").with("net", "allow"), has: []string{"--host-port 4000"}, lacks: []string{"unused.test"},
			files: files{"~/.codex/config.toml": "model_provider = 'work'\n[model_providers]\nwork.base_url = 'http://localhost:4000/v1'\nold.base_url = 'https://unused.test'"}},
		"a base URL in reach": {request: agent("codex").with("allow-host", "g.test"), env: []string{"OPENAI_BASE_URL=https://g.test"}, lacks: []string{"cannot reach"}},

		"maven keeps its proxy": {files: files{"~/.m2/settings.xml": maven}, has: []string{maven}},
		"but not in allow mode": {files: files{"~/.m2/settings.xml": maven}, request: options("net", "allow"),
			has: []string{"<offline>false</offline>\n\n</settings>"}, lacks: []string{"proxy.test"}},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, c.files)
			p := w.planAgent(c.request, c.env)
			lines := facts(p)
			for _, note := range p.Notes {
				lines = append(lines, hint.Text(note))
			}
			if p.Refusal != nil {
				lines = append(lines, hint.Text(p.Refusal))
			}
			for _, r := range p.Requests {
				lines = append(lines, "asks "+map[bool]string{true: "everywhere ", false: "here "}[r.Everywhere]+r.Value+"\n")
			}
			for _, file := range p.HomePlan.Copies {
				if file.Kind == home.Settings {
					lines = append(lines, file.Text)
				}
			}
			got := strings.Join(lines, "\n")
			for _, part := range slices.Concat(c.has, c.lacks) {
				if want := slices.Contains(c.has, part); strings.Contains(got, w.expand(part)) != want {
					t.Errorf("%q should be %v in:\n%s", part, want, got)
				}
			}
		})
	}
}

func TestSkillsAboveASubfolderAreNamed(t *testing.T) {
	w := newWorld(t, map[string]string{"~/app/.git/HEAD": "", "~/app/.claude/skills/s/SKILL.md": "", "~/app/sub/x": "",
		"~/app/.claude/settings.local.json": "{}", "~/.claude/agents/a.md": ""})
	for project, want := range map[string]bool{".": false, "sub": true} {
		request := agent("claude")
		request.Project = project
		p, err := w.plan(request)
		if err != nil {
			t.Fatal(err)
		}
		var said string
		for _, difference := range p.Differences {
			said += hint.Text(difference.Message)
		}
		names := func(name string) bool { return strings.Contains(said, w.expand("add --ro ~/app/.claude/"+name)) }
		if names("skills") != want || names("settings.local.json") != want || strings.Contains(said, "agents") {
			t.Errorf("in %s: %s", project, said)
		}
	}
}

func TestGrantLeavesOtherPathsAsTheyWere(t *testing.T) {
	w := newWorld(t, map[string]string{"~/lib/x": "", "~/other/x": ""})
	p, err := w.plan(agent("claude", "--add-dir", "../lib").with("ro", "../lib"))
	if err != nil {
		t.Fatal(err)
	}
	widening, err := p.Widen(p.Cwd, []Option{{"ro", "../other"}})
	if err != nil {
		t.Fatal(err)
	}
	got := facts(widening.Plan)
	if !slices.Contains(got, w.expand("ro ~/lib")) || !slices.Contains(got, w.expand("ro ~/other")) {
		t.Errorf("got %q", got)
	}
}

func TestANoForAllProjectsHoldsInAnotherHomePath(t *testing.T) {
	const server = `{"mcpServers": {"m": {"command": "cat", "args": ["~/mcp/s.js"]}}}`
	w := newWorld(t, map[string]string{"~/.claude.json": server, "~/.cursor/mcp.json": server, "~/mcp/s.js": "", "~/mcp/package.json": "", "~/mcp/lib/a.js": ""})
	w.write("~/.local/bin/cursor-agent", "#!/bin/sh\n")
	cursor := func() []requests.Request { return w.planAgent(agent("cursor"), nil).Requests }
	claude := w.planAgent(agent("claude"), nil)
	if len(claude.Requests) != 1 || len(cursor()) != 1 {
		t.Fatalf("the requests are %v and %v", claude.Requests, cursor())
	}
	if err := claude.RequestStore().Answer(t.Context(), claude.Requests[0], false); err != nil {
		t.Fatal(err)
	}
	if again := cursor(); len(again) > 0 {
		t.Errorf("Cursor asks again: %v", again)
	}
}

func TestAnAnswerMakesNoProgramWritableThatRunsOutside(t *testing.T) {
	w := newWorld(t, map[string]string{"~/tools/xclip": "#!/bin/sh\n", "~/data/x": ""})
	for _, folder := range []string{"data", "tools"} {
		host := w.host("DISPLAY=:0", w.expand("PATH=~/tools:/usr/bin"))
		host.Program = "/usr/bin/nsbox"
		p, err := For(host, options("clipboard", "true"))
		if err != nil {
			t.Fatal(err)
		}
		if err := p.RequestStore().Answer(t.Context(), requests.ForOption("rw", w.home+"/"+folder, ""), true); err != nil {
			t.Fatal(err)
		}
		if _, err := p.WithAnswers(); (err != nil) != (folder == "tools") || err != nil && !strings.Contains(err.Error(), "outside this box") {
			t.Errorf("after a yes to %s: %v", folder, err)
		}
	}
}

func TestAForksReadmeNamesPathsAsTheBoxHasThem(t *testing.T) {
	w := newWorld(t, nil)
	p, err := w.plan(options("fork", "f"))
	if err != nil {
		t.Fatal(err)
	}
	if got := p.Brief(); !strings.Contains(got, w.expand(`"~/app"`)) || strings.Contains(got, p.Fork.Files()) {
		t.Errorf("got %s", got)
	}
}
