//go:build linux

package cli

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestChosenProviderOrNoStart(t *testing.T) {
	w := withAgent(t, "claude")
	const show = `echo "$CLAUDE_CODE_USE_BEDROCK,$AWS_REGION,$AWS_ACCESS_KEY_ID,$AWS_BEARER_TOKEN_BEDROCK"`
	w.Setenv("AWS_REGION", "eu-west-1")
	w.Setenv("AWS_ACCESS_KEY_ID", "id")
	do(w, "claude", show).Prints(",,,").Quiet()

	w.Write(claudeSettings, `{"env": {"CLAUDE_CODE_USE_BEDROCK": "1"}}`)
	refused(t, do(w, "claude", show), 125, "Bedrock")
	w.Write(claudeSettings, "{}")
	w.Setenv("CLAUDE_CODE_USE_BEDROCK", "1")
	do(w, "claude", show, paste(t, do(w, "claude", show).Exits(125))...).Prints("1,eu-west-1,id,")
	do(w, "claude", show, "--env", "CLAUDE_CODE_USE_BEDROCK=0").Prints("0,,,")
	w.Setenv("AWS_BEARER_TOKEN_BEDROCK", "key")
	do(w, "claude", show).Prints("1,eu-west-1,,key").Quiet()
	w.Nsbox("--dry-run", "--net", "allow", "claude").Says("bedrock-runtime.eu-west-1.amazonaws.com")
}

func TestHarmlessVariablesPass(t *testing.T) {
	w := withAgent(t, "claude")
	w.Setenv("TMUX", "t")
	w.Setenv("ANTHROPIC_DEFAULT_OPUS_MODEL", "m")
	w.Setenv("JJ_USER", "j")
	w.Setenv("EDITOR", w.Write("~/editors/ed", "#!/bin/sh\necho edited")+" --wait")
	same(w, "claude", "echo $TMUX $ANTHROPIC_DEFAULT_OPUS_MODEL $JJ_USER; $EDITOR", "t m j\nedited")
}

func TestCodexSettings(t *testing.T) {
	w := withAgent(t, "codex")
	w.Setenv("CODEX_HOME", w.Path("~/account"))
	w.Setenv("WORK_KEY", "key")
	w.Setenv("OTHER_KEY", "other")
	w.Write("~/account/work.config.toml", `model_instructions_file = "base.md"
[model_providers.work]
env_key = "WORK_KEY"
[[hooks.PreToolUse]]
[[hooks.PreToolUse.hooks]]
command = "~/first"`)
	w.Write("~/account/hooks.json", guardedBy("~/second"))
	w.Write("~/first", "#!/bin/sh\necho first")
	w.Write("~/second", "#!/bin/sh\necho second")
	w.Write(".codex/config.toml", `model_providers.x.env_key = "OTHER_KEY"`)
	for _, name := range []string{"base.md", "rules/git.rules", "AGENTS.override.md"} {
		w.Write("~/account/"+name, name+"\n")
	}
	do(w, "codex", "cd ~/.codex; cat base.md rules/* AGENTS*; ~/first; ~/second; echo $WORK_KEY$OTHER_KEY; ls *.toml").
		Prints("base.md\nrules/git.rules\nAGENTS.override.md\nfirst\nsecond\nkey\nwork.config.toml").Says("--env OTHER_KEY")
	w.Nsbox("codex", "-c", "model_providers.typed.env_key=OTHER_KEY", "--do", "echo $OTHER_KEY").Prints("other")
}

func TestNoStartWithoutPolicy(t *testing.T) {
	if !rig.RealRoot() {
		rig.Missing(t, "root")
	}
	w := withAgent(t, "gemini")
	policy := w.Write(w.Root+"/policy.json", "{}")
	w.Setenv("GEMINI_CLI_SYSTEM_SETTINGS_PATH", policy)
	do(w, "gemini", "true").OK().Quiet() // Gemini ignores it on the host too
	rig.Check(t, os.Chown(policy, 0, 0))
	refused(t, do(w, "gemini", "true"), 125, "would ignore the policy", "--allow-missing")
}

func TestGitConfigAgrees(t *testing.T) {
	rig.Need(t, "git")
	w := withAgent(t, "claude")
	w.Sh("git init -q").OK()
	w.Setenv("GIT_CONFIG_GLOBAL", w.Write("~/conf/git", `[include]
	path = deep/first
[commit]
	template = ~/conf/template
[core] # see [1]
	attributesFile = :(optional)~/"my attributes"
[hook "lint"]
	command = ~/lint --all
[other]
	path = ~/unnamed
`))
	w.Write("~/conf/deep/first", "[includeIf \"gitdir:~/work/\"]\npath = second\n[include]\npath = missing")
	w.Write("~/conf/deep/second", "[user]\nemail = me@work.test\n")
	w.Write("~/conf/template", "No token or password here\n")
	w.Write("~/my attributes", "* text\n")
	w.Write("~/lint", "#!/bin/sh\necho linted")
	w.Write("~/unnamed", "")
	const list = "git config --global --includes --list"
	same(w, "claude", list, strings.TrimSpace(w.Sh(list).Says("me@work.test").Stdout)).Quiet()
	same(w, "claude", `cat ~/conf/template ~/"my attributes"; ~/lint`, "No token or password here\n* text\nlinted")
	do(w, "claude", present("~/unnamed")).Prints("")

	w.Write("~/conf/deep/second", "[user]\nemail = me@work.test\n[service]\napikey = abc123\n")
	do(w, "claude", list).OK().Says("me@work.test", "without its credentials").Omits("abc123")
}

func TestGitConditionsHoldInAnotherHome(t *testing.T) {
	w := withCursor(t)
	w.Sh("git init -q").OK()
	w.Write("~/.gitconfig", "[user]\nemail = me@home.test\n[includeIf \"gitdir:~/work/\"]\npath = ~/.gitconfig-work\n")
	w.Write("~/.gitconfig-work", "[user]\nemail = me@work.test\n")
	w.Write("~/.cursor/hooks.json", `{"hooks": {"beforeShellExecution": [{"command": "~/guard"}]}}`)
	w.Write("~/guard", "#!/bin/sh\necho blocked")
	do(w, "cursor", "git config user.email; ~/guard").Prints("me@work.test\nblocked")
}
