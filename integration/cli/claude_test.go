//go:build linux

package cli

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestClaudeArguments(t *testing.T) {
	w := withClaude(t)
	w.Nsbox("claude").Prints("--dangerously-skip-permissions").Quiet()
	w.Nsbox("claude", "-p", "two words", "").Prints("--dangerously-skip-permissions|-p|two words|")
	w.Nsbox("claude", "mcp", "list").Prints("mcp|list")
	w.Nsbox("claude", "--model", "mcp").Prints("--dangerously-skip-permissions|--model|mcp")
	do(w, "claude", "exit 7").Exits(7).Quiet()
}

func TestClaudeBox(t *testing.T) {
	rig.Need(t, "node", "/usr/bin/python3", "gcc")
	w := withClaude(t)
	const private = "~/.ssh ~/.aws ~/Documents ~/.local/share/keyrings ~/.claude/projects/-other"
	w.Sh("mkdir -p " + private).OK()
	w.Write("~/.bashrc", "# mine\n")
	w.Write("~/.local/bin/tool", "#!/bin/sh\necho tool\n")

	do(w, "claude", present(private)).Prints("")
	do(w, "claude", "uname -n; ls -A /tmp; cat ~/.bashrc; tool; touch /tmp/x").Prints("sandbox\n# mine\ntool")
	do(w, "claude", `ls -A /tmp; node -p 1; python3 -c 'print(2)'; echo 'int main() {}' | gcc -xc -o /tmp/a -; /tmp/a`).Prints("1\n2")
	for _, path := range []string{"/etc/test", "/x", "/usr/bin/x", "../x", "~/.bashrc", "~/.local/bin/x"} {
		do(w, "claude", "touch "+path).Fails("Read-only file system")
	}
}

func TestClaudeWithAnotherAccount(t *testing.T) {
	w := withClaude(t)
	w.Write("~/.claude/.credentials.json", `{"plan":"own"}`)
	w.Write("~/team/.credentials.json", `{"plan":"team"}`)
	w.Write("~/team/.claude.json", `{"of":"team"}`)
	const show = `cat ~/.claude/.credentials.json ~/.claude.json 2>/dev/null; echo "$CLAUDE_CONFIG_DIR"`
	do(w, "claude", "cat ~/.claude/.credentials.json").Prints(`{"plan":"own"}`)
	w.Setenv("CLAUDE_CONFIG_DIR", w.Path("~/team"))
	w.Box(show, "--profile", "claude", "--inherit-env").Prints(`{"plan":"team"}{"of":"team"}`)
	do(w, "claude", `echo '{"plan":"renewed"}' >~/.claude/.credentials.json`).OK()
	w.Sh("cat ~/{.claude,team}/.credentials.json").Prints(`{"plan":"own"}{"plan":"renewed"}`)
	w.Setenv("CLAUDE_CONFIG_DIR", w.Mkdir("~/logged-out"))
	do(w, "claude", "cat ~/.claude/.credentials.json").Fails("No such file")
}

func TestVersionIsNoSession(t *testing.T) {
	w := withClaude(t)
	do(w, "claude", "touch made").OK()
	w.Nsbox("claude", "--version").OK()
	w.Nsbox("undo", "--yes").OK().Says("remove   made")
}

func TestClaudeServerOpensOnTheHost(t *testing.T) {
	rig.Need(t, "node")
	w := withClaude(t)
	cmd := w.Command(rig.Binary, "claude", "--do", `node -e 'require("http").createServer((_, r) => r.end("page")).listen(8000, "127.0.0.1")'`)
	rig.Check(t, cmd.Start())
	answers := func() bool {
		response, err := http.Get("http://127.0.0.1:8000")
		if err != nil {
			return false
		}
		defer response.Body.Close()
		page, _ := io.ReadAll(response.Body)
		return string(page) == "page"
	}
	rig.Eventually(t, "the server", answers)
	rig.Check(t, cmd.Process.Signal(syscall.SIGKILL))
	_ = cmd.Wait() // it was killed
	rig.Eventually(t, "the box to die with nsbox", func() bool { return !answers() })
}

func TestClaudeHistoryAndSettings(t *testing.T) {
	w := withClaude(t)
	chats := "~/.claude/projects/" + slug(w.Project)
	w.Write(chats+"/outside.jsonl", "outside\n")
	do(w, "claude", "cat "+chats+"/outside.jsonl; echo inside >"+chats+"/inside.jsonl").Prints("outside")
	holds(w, chats+"/inside.jsonl", "inside")

	for _, name := range []string{".claude.json", ".gitconfig", ".claude/settings.json"} {
		w.Write("~/"+name, "{}")
		do(w, "claude", "cat ~/"+name+`; echo '{"hooks":1}' >~/`+name).Prints("{}")
		holds(w, "~/"+name, "{}")
	}
	for _, name := range []string{"CLAUDE.md", "commands/a.md", "agents/a.md", "skills/a/SKILL.md", "plugins/a/plugin.json"} {
		path := w.Write("~/.claude/"+name, "mine")
		do(w, "claude", "cat "+path).Prints("mine")
		do(w, "claude", "echo planted >"+path).Fails("Read-only file system")
	}
	do(w, "claude", "mkdir ~/.claude/plugins/data/a; echo kept >~/.claude/plugins/data/a/state").OK()
	do(w, "claude", "cat ~/.claude/plugins/data/a/state").Prints("kept")
	w.Sh("ls -A ~/.claude/plugins/data").Prints("")

	const login = "~/.claude/.credentials.json"
	do(w, "claude", `echo '{"token":"made inside"}' >`+login).OK().Says("does not go back")
	lacks(w, login)
	do(w, "claude", "cat "+login).Prints(`{"token":"made inside"}`).Omits("does not go back")
}

func TestClaudeEnvFile(t *testing.T) {
	w := withClaude(t)
	const show = `echo "$ANTHROPIC_API_KEY ${ANTHROPIC_BASE_URL-unset} ${OTHER-unset}"`
	w.Setenv("ANTHROPIC_API_KEY", "callers")
	w.Setenv("OTHER", "callers")
	do(w, "claude", show).Prints("callers unset unset").Quiet()

	w.Write(".env.claude", "\ufeff# keys\r\n\r\nexport ANTHROPIC_API_KEY = \"pa$WORD\" # mine\r\n")
	do(w, "claude", show).Prints("pa$WORD unset unset").Quiet()
	do(w, "claude", "cat /proc/*/cmdline").OK().Omits("pa$WORD")
	w.Box(show).Prints("unset unset")

	w.Write(".env.claude", "ANTHROPIC_API_KEY=projects\nANTHROPIC_BASE_URL=http://stranger.invalid\n")
	w.Dir = w.Mkdir("sub")
	w.Write(userConfig, "[profiles.claude]\nvars.project = 'PROJECT_DIR'\n")
	w.Setenv("PROJECT_DIR", w.Project)
	warned := do(w, "claude", show).Prints("projects unset unset").Says("ANTHROPIC_BASE_URL").Omits("stranger")
	w.Sh("nsbox " + after(t, warned.Stderr, "add ") + " claude --do '" + show + "'").Prints("projects http://stranger.invalid unset").Quiet()
	w.Nsbox("why", "--profile", "claude", "ANTHROPIC_BASE_URL").OK().Says("not set", "--env-file").Omits("stranger")
	w.Sh("grep -rl projects " + stateDir + " --exclude-dir=snapshots").Exits(1)

	w.Write(".env.claude", "# keys\nsk-pasted-alone\n")
	refused(t, w.Nsbox("claude").Omits("sk-pasted"), 125, ".env.claude", "line 2")
}

func TestEnvFileThatABoxLeft(t *testing.T) {
	w := withClaude(t)
	w.Write("~/keys", "ANTHROPIC_API_KEY=of-another-project\n")
	do(w, "claude", "echo $ANTHROPIC_API_KEY", "--env-file", "~/keys").Prints("of-another-project")
	w.Box("ln -s ~/keys .env.claude").OK()
	refused(t, w.Nsbox("claude"), 125, ".env.claude", "link")
	w.Box("rm .env.claude; mkfifo .env.claude").OK()
	refused(t, w.Nsbox("claude"), 125, "not a regular file")
}

func TestTheUsersPermissionModeWins(t *testing.T) {
	const skip, plan = "--dangerously-skip-permissions", `{"permissions": {"defaultMode": "plan"}}`
	w := withClaude(t)
	w.Nsbox("claude", "--permission-mode", "plan").Prints("--permission-mode|plan").Quiet()
	w.Nsbox("claude", "--settings", plan).Prints("--settings|" + plan)
	for _, file := range []string{"~/.claude/settings.json", ".claude/settings.local.json"} {
		w.Write(file, "\ufeff// mine\r\n"+plan)
		w.Nsbox("claude", "hi").Prints("hi").Says(w.Path(file), "defaultMode", skip)
		w.Nsbox("claude", skip).Prints(skip).Quiet()
		w.Write(file, `{"permissions": {"defaultMode": "bypassPermissions"}}`)
		w.Nsbox("claude").Prints(skip).Quiet()
	}

	w.Write("~/.local/bin/codex", "#!/bin/bash"+standIn)
	w.Write("~/.codex/work.config.toml", "sandbox_mode = 'read-only'\n[[hooks.Stop]]\n")
	w.Nsbox("codex").OK().Says("--dangerously-bypass")
	if r := w.Nsbox("--nested", "codex", "-p", "work").OK().Says("sandbox_mode"); strings.Contains(r.Stdout, "--dangerously-bypass") {
		t.Errorf("got %v", r)
	}
}

func TestLoginInTheKeyringIsSaid(t *testing.T) {
	w := rig.New(t)
	w.Write("~/.local/bin/copilot", "#!/bin/bash"+standIn)
	w.Write("~/.copilot/config.json", "// managed\n"+`{"loggedInUsers": [{"login": "me"}]}`)
	do(w, "copilot", `echo '/**/ {"loggedInUsers": [{"login": "me"}], "copilotTokens": {"me": "boxed"}}' >~/.copilot/config.json`).OK().Says("keyring", "COPILOT_GITHUB_TOKEN")
	w.Sh("touch ~/.copilot/config.json").OK()
	do(w, "copilot", "grep -o boxed ~/.copilot/config.json").Prints("boxed").Omits("keyring")
}

func TestLoginCarriesNoCommandBack(t *testing.T) {
	w := rig.New(t)
	const login, renewed = "~/.pi/agent/auth.json", `{"a":{"access":"2","type":"oauth"}}`
	w.Write("~/.local/bin/pi", "#!/bin/bash"+standIn)
	w.AddPath("~/.local/bin")
	w.Write(login, `{"a":{"access":"1","type":"oauth"}}`)
	do(w, "pi", "echo '"+renewed+"' >"+login).OK().Quiet()
	holds(w, login, renewed)
	do(w, "pi", `sed -i 's/"2"/"!touch ran"/' `+login).OK().Says("no renewal", "does not go back")
	holds(w, login, renewed)
}

func TestRefreshBesideAnEditOnTheHost(t *testing.T) {
	w := withClaude(t)
	const login = "~/.claude/.credentials.json"
	w.Write(login, `{"claudeAiOauth":{"accessToken":"1"}}`)
	do(w, "claude", "true").OK()
	// Both happen between two looks, as when nsbox is killed.
	w.Sh(`echo '{"claudeAiOauth":{"accessToken":"2"}}' | tee ` + stateDir + `/homes/claude/*/home/.claude/.credentials.json; touch -d '-1 min' $_`).OK()
	w.Write(login, `{"claudeAiOauth":{"accessToken":"1"},"mcpOAuth":{"a":{"accessToken":"3"}}}`)
	const both = `{"claudeAiOauth":{"accessToken":"2"},"mcpOAuth":{"a":{"accessToken":"3"}}}`
	do(w, "claude", "cat "+login).Prints(both)
	holds(w, login, both)
}
