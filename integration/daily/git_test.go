//go:build linux

package daily

import (
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const dailyGit = `echo two >>file; git status --short; git stash -q; git status --short; git stash pop -q; git add file; git commit -qm second`

func TestCommitFromAWorktree(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		withGit(b.World)
		b.Sh("git worktree add -q ../linked; git worktree add -q ../third").OK()
		b.run("git worktree prune --expire now").OK()
		b.Dir = b.Path("~/work/linked")
		b.run(dailyGit).Prints("M file").Quiet()
		b.run("git worktree prune --expire now").OK()
		b.unreadable("../app/file", "../third/file")
		b.Sh("git -C ../app log -1 --format=%s linked; git -C ../third status --short; git worktree list | wc -l").Prints("second\n3")
	})
}

func TestCommitFromASubmodule(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		withGit(b.World)
		b.Sh("git clone -q . ../library; git -c protocol.file.allow=always submodule -q add " + b.Home + "/work/library sub").OK()
		b.Dir = b.Path("sub")
		b.run(dailyGit).Prints("M file").Quiet()
		b.unreadable("../file", "../.git/HEAD")
		b.Sh("git log -1 --format=%s").Prints("second")
	})
}

func TestGlobalGitignore(t *testing.T) {
	inBothModes(t, "", func(t *testing.T, b box) {
		withGit(b.World)
		b.Write("my.secret", "")
		b.run("git status --short").Prints("?? my.secret")
		b.Write("~/.config/git/ignore", "*.secret\n")
		b.run("git add -A; git status --short").Prints("")
	})
}

func TestGlobalGitSettings(t *testing.T) {
	w := rig.New(t)
	withGit(w)
	w.Setenv("XDG_CONFIG_HOME", w.Path("~/cfg"))
	w.Write("~/cfg/git/ignore", "*.secret\n")
	w.Write("a.secret", "")
	w.Write("~/.githooks/pre-commit", "#!/bin/sh\necho scanned; test ! -e blocked\n")
	w.Sh("git config --global core.hooksPath '~/.githooks'; git config --global commit.gpgSign true; git config --global gpg.program false").OK()
	w.Sh("git commit --allow-empty -m signed").Fails("sign")
	w.Box("git status --short").Prints("")
	w.Box("git commit --allow-empty -m unsigned").OK().Says("scanned")
	w.Box("touch blocked; git commit --allow-empty -m refused").Fails("scanned")
}

func TestGitPagerAndEditor(t *testing.T) {
	rig.Need(t, "less", "vi")
	inBothModes(t, "vi", func(t *testing.T, b box) {
		withGit(b.World)
		// With nothing set, git runs the system's default pager and editor.
		onTerminal := func(keys string, command ...string) string {
			cmd := b.Command(rig.Binary, append(append([]string{"run"}, b.options...), command...)...)
			cmd.SysProcAttr.Setctty = true
			terminal, err := pty.StartWithAttrs(cmd, &pty.Winsize{Rows: 24, Cols: 80}, cmd.SysProcAttr)
			rig.Check(t, err)
			defer terminal.Close()
			_, err = io.WriteString(terminal, keys)
			rig.Check(t, err)
			screen, _ := io.ReadAll(terminal) // it ends in EIO
			if err := cmd.Wait(); err != nil {
				t.Fatalf("%q: %v\n%q", command, err, screen)
			}
			return string(screen)
		}
		// Only less switches the keypad's mode.
		if screen := onTerminal("", "git", "log"); !strings.Contains(screen, "first") || !strings.Contains(screen, "\x1b[?1h") {
			t.Errorf("git log shows %q", screen)
		}
		b.Setenv("EDITOR", "vi")
		onTerminal(":1s/^/edited/\n:wq\n", "git", "commit", "--allow-empty")
		b.Sh("git log -1 --format=%s").Prints("edited")
	})
}

func TestAbsentPathsLeaveNoTrace(t *testing.T) {
	w := rig.New(t)
	withGit(w)
	w.Sh("rm -r .git/hooks").OK()
	const look = "git status --short --ignored; ls -A"
	outside := strings.TrimSpace(w.Sh(look).OK().Stdout)
	w.Box(look, "--profile", "claude", "--hide", ".env", "--hide", "/secrets/", "--hide", "~/.absent/file").Prints(outside)
	w.Sh(look + "; test ! -e ~/.absent").Prints(outside)
}
