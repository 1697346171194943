//go:build linux

package bench

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// An agent's box with hooks, an MCP server, imports, git includes and 3 MB of history.
func BenchmarkAgentSettings(b *testing.B) {
	empty, w := repository(b), repository(b)
	w.Write("~/.gitconfig", "[include]\npath = ~/.gitconfig-work\n[commit]\ntemplate = ~/.gitmessage\n")
	w.Write("~/.gitconfig-work", "[user]\nemail = me@work.test\n")
	w.Write("~/.gitmessage", "Why:\n")
	w.Write("~/.claude/CLAUDE.md", "@RULES.md\n")
	w.Write("~/.claude/RULES.md", "Be brief.\n")
	w.Write("~/work/CLAUDE.md", "Use tabs.\n")
	w.Write("~/tools/guard.sh", "#!/bin/sh\nexit 2\n")
	w.Write("~/.claude/line.sh", "#!/bin/sh\npwd\n")
	w.Write("~/.claude/settings.json", `{"statusLine": {"command": "~/.claude/line.sh"},
		"hooks": {"PreToolUse": [{"hooks": [{"command": "~/tools/guard.sh"}]}]}}`)
	for i := range 10 {
		w.Write(fmt.Sprintf("~/.claude/skills/%d/SKILL.md", i), "---\nname: skill\n---\n"+strings.Repeat("Do it well.\n", 500))
	}
	w.Write("~/mcp/package.json", "{}")
	w.Write("~/mcp/node_modules/dep/index.js", "")
	history := strings.Repeat(`{"display": "a prompt of long ago, with some more words in it", "pastedContents": {}},`, 35_000)
	w.Write("~/.claude.json", fmt.Sprintf(`{"mcpServers": {"notes": {"command": "node", "args": [%q]}}, "projects": {"/other": {"history": [%s{}]}}}`,
		w.Write("~/mcp/index.js", ""), history))
	command := []string{"run", "--profile", "claude", "--", "sh", "-c"}
	w.Nsbox(append(slices.Clip(command), "true")...).OK()
	w.AcceptWaiting()
	// The real agent changes its settings in every run, so the next start has to merge them.
	for _, run := range []struct{ name, script string }{{"untouched", "true"}, {"changed", "echo >>~/.claude.json"}} {
		b.Run(run.name, func(b *testing.B) {
			args := append(slices.Clip(command), run.script)
			compare(b, 101, w.Timed(rig.Binary, args...), "empty", empty.Timed(rig.Binary, args...))
		})
	}
}
