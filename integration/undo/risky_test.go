//go:build linux

package undo

import (
	"strconv"
	"strings"
	"testing"
)

func TestFilesThatRunCommandsAreNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; git config core.hooksPath .husky/_; git config hook.lint.command 'sh "$PWD/scripts/lint.sh" src'
		git config gpg.ssh.defaultKeyCommand scripts/key.sh; git config --global include.path more; git config -f ~/more core.hooksPath team/hooks`)
	w.Write(config, "[profiles.mine]\nruns-commands = [\".mine/*.rc\"]\n")
	risky := []string{".husky/pre-commit", "team/hooks/pre-push", "scripts/lint.sh", ".claude/hooks/stop.sh", ".claude/commands/go.md",
		".jj/repo/config.toml", ".codex/hooks.json", "web/mise.toml", ".devcontainer/devcontainer.json", "lefthook.yml",
		".pre-commit-config.yaml", ".vscode/settings.json", ".mine/start.rc", "web/eslint.config.mjs", "scripts/key.sh"}
	harmless := []string{"scripts/other.sh", "src/plain", ".mine/notes", "team/list"}
	exit := w.Box(`for f in `+strings.Join(append(harmless, risky...), " ")+`; do mkdir -p $(dirname $f); echo x >$f; done`, "--snapshot").OK()
	for _, path := range risky {
		exit.Says(strconv.Quote(path))
	}
	exit.Omits(harmless...)
}

func TestAnAgentsLitterIsNoChange(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``)
	w.Write(config, "[profiles.claude]\nlitter = [\".cache*\"]\n")
	w.agent(`mkdir .cache; touch .cache/db .cache/wal`).OK().Quiet()
	w.agent(`echo 1 >.cache/db; rm .cache/wal; touch work`).OK().Says("0 files changed, 1 added, 0 deleted")
	w.Sh(`nsbox undo --yes >&2; ls; cat .cache/db`).Prints("1")
	w.agent(`touch .cache/.envrc`).OK().Says(`".cache/.envrc"`)
	w.Box(`touch .cache/other`, "--snapshot").OK().Says("1 added")
	w.agent(`rm -r .cache`).OK().Says("3 deleted")
}
