//go:build linux

package held

import (
	"bufio"
	"io"
	"strings"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// bothWays runs a test with a view, and with a private repository.
func bothWays(t *testing.T, setup string, test func(*testing.T, world)) {
	t.Parallel()
	rig.WithAndWithoutFuse(t, func(t *testing.T, user *rig.World) { test(t, furnish(user, setup)) })
}

func TestANewRepositoryKeepsWhatAViewWouldPass(t *testing.T) {
	bothWays(t, repository, func(_ *testing.T, w world) {
		const clone = `git remote add origin https://example.com/a; git config branch.main.remote origin`
		w.Box(`git init -q --object-format=sha256 plain; cd plain; ` + clone).OK().Omits("held")
		w.Box(`git init -q new; cd new; ` + clone + `; git config remote.origin.mirror true; git config branch.x.remote ./planted`).OK()
		w.holds("new/.git/config")
		w.Sh(`git -C new config --local --get-regexp 'remote|branch'`).
			Prints("branch.main.remote origin\nremote.origin.fetch +refs/heads/*:refs/remotes/origin/*\nremote.origin.url https://example.com/a")
	})
}

func TestAPointerIntoAWorktreesLogsIsHeld(t *testing.T) {
	bothWays(t, repository, func(_ *testing.T, w world) {
		w.Box(`git worktree add -q tree; mkdir planted; echo gitdir: ../.git/worktrees/tree/logs/x >planted/.git`).OK()
		w.holds("planted/.git")
	})
}

func TestTheUsersHooksInAGuardedRepositoryStay(t *testing.T) {
	bothWays(t, `git init -q lib; git -C lib commit -qm x --allow-empty; `+repository, func(_ *testing.T, w world) {
		box := w.BackgroundOf(rig.Binary, `while sleep .01; do :; done &`, "--snapshot")
		w.Sh(`git -C lib config core.pager mine; echo mine >lib/.git/hooks/pre-commit`).OK()
		box.End().OK().Omits("held")
		w.Sh(`git -C lib config core.pager; cat lib/.git/hooks/pre-commit`).Prints("mine\nmine")
	})
}

func TestANewFolderOfHooksIsNamed(t *testing.T) {
	bothWays(t, `put tools/old x; sleep .1; `+repository, func(_ *testing.T, w world) {
		w.Box(`echo evil >tools/pre-commit; git config core.hooksPath tools`).OK().Says(`run commands: "tools/pre-commit"`, "core.hookspath")
		w.Sh(`git config core.hooksPath tools`).OK()
		w.Box(`echo worse >tools/pre-commit`).OK()
		w.holds("tools/pre-commit")
	})
}

func TestAKilledBoxsCommitsComeHomeBeforeTheHold(t *testing.T) {
	bothWays(t, branches, func(t *testing.T, w world) {
		box := w.Background()
		box.Exec(`git switch -qc evil; echo evil >.mcp.json; git commit -qam evil; git switch -q other`).OK()
		rig.Check(t, box.Cmd.Process.Kill())
		box.End()
		w.Box(`cat .mcp.json`).Prints("two").Omits("held")
		w.Box(`git switch -q evil`).OK()
		w.holds(".mcp.json")
	})
}

func TestATerminalIsAskedAboutHooksAndTheirSetting(t *testing.T) {
	bothWays(t, repository, func(t *testing.T, w world) {
		cmd := w.Command(rig.Binary, "run", "--snapshot", "sh", "-c", "mkdir .husky; echo box >.husky/pre-commit; git config core.hooksPath .husky")
		cmd.SysProcAttr.Setctty = true
		terminal, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
		rig.Check(t, err)
		defer terminal.Close()
		lines := bufio.NewReader(terminal)
		for _, want := range []string{"+box", `core.hookspath = ".husky"`} {
			screen := ""
			for !strings.HasSuffix(screen, "later:") {
				more, err := lines.ReadString(':')
				if screen += more; err != nil {
					t.Fatalf("%v after %q", err, screen)
				}
			}
			if !strings.Contains(screen, want) {
				t.Errorf("%q is not on the screen: %q", want, screen)
			}
			w.Sh(`sleep 0.2; ! git config core.hooksPath`).OK()
			_, err = terminal.WriteString("y\n")
			rig.Check(t, err)
		}
		_, _ = io.Copy(io.Discard, terminal) // it ends with EIO
		rig.Check(t, cmd.Wait())
		w.Sh(`git config core.hooksPath; cat .husky/pre-commit`).Prints(".husky\nbox")
	})
}
