//go:build linux

package containment

import (
	"strings"
	"testing"
)

func TestAFolderOfSettingsAsTheProjectNeedsAYes(t *testing.T) {
	w := newUser(t)
	w.Symlink(w.Mkdir("~/dotfiles/gnupg"), "~/.gnupg")
	w.Write("~/.config/nsbox/config.toml", "")
	w.Setenv("CODEX_HOME", w.Mkdir("~/accounts/codex"))
	for _, dir := range []string{"~/.ssh", "~/.claude/hooks", "~/.config", "~/.new tool", "~/dotfiles", "~/accounts"} {
		w.Write(dir+"/key", secret)
		w.Dir = w.Path(dir)
		refused := w.Box("cat key").Exits(125).Omits(secret)
		w.Box("cat key", "--allow-missing").Exits(125)
		_, line, _ := strings.Cut(refused.Stderr, "run: ")
		w.Sh("cd /; " + line).OK()
		w.Box("cat key").Prints(secret).Quiet()
	}
	w.Dir = w.Mkdir("~/work/.hidden")
	w.Box("true").OK().Quiet()
}

// Agents' apps make a worktree for each task in their own hidden folders.
func TestAWorktreeCountsAsItsRepository(t *testing.T) {
	w := newUser(t)
	const add = "git init -q; git -c user.name=me -c user.email=me@home.test commit -qm first --allow-empty; git worktree add -q --detach "
	w.Sh(add + "~/.codex/worktrees/1/app").OK()
	w.Dir = w.Mkdir("~/.config/editor")
	w.Sh(add + "~/.codex/worktrees/2/editor").OK()
	w.Dir = w.Path("~/.codex/worktrees/1/app")
	w.Box("true").OK()
	for _, dir := range []string{"~/.codex/worktrees/1", "~/.codex/worktrees/2/editor", "~/.config/editor"} {
		w.Dir = w.Path(dir)
		w.Box("true").Exits(125).Says("keys or settings")
	}
}

func TestOnlyCursorObeysProjectDir(t *testing.T) {
	w := newUser(t)
	for _, agent := range []string{"claude", "cursor-agent"} {
		w.Write("~/.local/bin/"+agent, "#!/bin/sh\ntouch "+agent+"-made")
	}
	w.outside("chmod +x ~/.local/bin/*").OK()
	w.AddPath("~/.local/bin")
	w.Setenv("PROJECT_DIR", w.Mkdir("~/work/other"))
	for _, c := range []struct{ profile, made string }{
		{"claude", "claude-made"}, {"cursor", "~/work/other/cursor-agent-made"}, {"claude", "claude-made"},
	} {
		said := strings.Contains(w.Nsbox(c.profile).OK().Stderr, "$PROJECT_DIR is ignored")
		if w.Read(c.made); said != (c.profile == "claude") {
			t.Errorf("%s spoke of the variable: %v", c.profile, said)
		}
		if w.Nsbox("undo", "--yes").OK(); w.Exists(c.made) {
			t.Errorf("undo did not find the project of %s", c.profile)
		}
	}
}
