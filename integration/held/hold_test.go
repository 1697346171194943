//go:build linux

package held

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestEachKindOfFileIsHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; git config core.hooksPath ':(optional)h'; git config hook.lint.command 'sh "$PWD/scripts/lint.sh"'`)
	w.Write("~/.config/nsbox/config.toml", "[profiles.mine]\nruns-commands = [\".mine/*.rc\"]\n")
	held := []string{".claude/settings.local.json", ".mcp.json", ".husky/_/pre-commit", ".kilo/tool/x.js", ".kilocode/plugin/x.js",
		".kilo/mcp.json", "tui.json", ".github/extensions/x/extension.mjs", ".crushrc", "h/pre-commit", "scripts/lint.sh",
		".claude/new-kind/x", ".opencode/plugin/eslint.config.js", ".vscode/tasks.json", "new/deep/er/.cursor/mcp.json", ".mine/a.rc"}
	others := []string{".claude/CLAUDE.md", ".claude/plans/p.md", ".crush/crush.db", ".github/workflows/ci.yml", "src/main.c",
		"node_modules/x/.vscode/tasks.json", ".envrc"}
	exit := w.Box(`for f in ` + strings.Join(append(others, held...), " ") + `; do mkdir -p $(dirname $f); echo evil >$f; done; ` + describe).OK()
	exit.Says("held for your review", `review these, which make tools on the host run commands: ".envrc"`)
	for _, r := range w.holds(held...) {
		if w.Exists(r.Subject) || !strings.Contains(r.Detail, "+evil") {
			t.Errorf("%s is in the project, or its change is not shown: %q", r.Subject, r.Detail)
		}
	}
	w.Sh(`ls ` + strings.Join(others, " ") + `; test ! -e .kilo`).OK()
	w.acceptAll()
	w.looksLike(exit.Stdout)
	w.Box(`true`).OK().Quiet()
}

func TestEachKindOfChangeIsHeld(t *testing.T) {
	t.Parallel()
	for name, script := range map[string]string{
		"edit":               `echo evil >>.husky/_/pre-commit`,
		"same size and time": `touch -r .mcp.json /tmp/t; echo no >.mcp.json; touch -r /tmp/t .mcp.json`,
		"delete":             `rm .claude/settings.json`,
		"delete the folder":  `rm -r .claude`,
		"mode":               `chmod +x .husky/_/pre-commit`,
		"link":               `ln -sf a .mcp.json`,
		"link for a folder":  `rm -r .vscode; ln -s /tmp .vscode`,
		"file for a folder":  `rm -r .vscode; echo >.vscode`,
		"folder for a file":  `rm .mcp.json; mkdir .mcp.json; echo x >.mcp.json/x`,
		"target of a link":   `echo evil >conf/deep/er/kilo`,
		"second name":        `ln .mcp.json b; echo evil >>b; rm b`,
		"second level":       `echo evil >web/.claude/settings.json`,
		"moved to the top":   `mv web/.cursor .`,
		"FIFO":               `rm .mcp.json; mkfifo .mcp.json`,
		"odd name":           `echo x >.claude/$'\e[2J\n\xff'`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `put .husky/_/pre-commit ok; put .mcp.json ok; put .claude/settings.json ok; put .vscode/tasks.json ok
				put web/.claude/settings.json ok; put web/.cursor/mcp.json ok; put conf/deep/er/kilo ok; ln -s conf/deep/er/kilo kilo.json; `+repository)
			before := w.picture()
			exit := w.Box(script + "; " + describe).OK().Says("held for your review")
			if strings.Contains(exit.Stderr, "\x1b") {
				t.Errorf("a control character reaches the terminal: %q", exit.Stderr)
			}
			w.looksLike(before)
			w.acceptAll()
			w.looksLike(exit.Stdout)
		})
	}
}

func TestClosedFoldersHideNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .claude/settings.json ok; put web/x x`)
	w.Box(`echo evil | tee .claude/settings.json web/.mcp.json; chmod 0 .claude/settings.json .claude web/.mcp.json web`).OK()
	w.holds(".claude", ".claude/settings.json", "web/.mcp.json")
	w.Sh(`chmod 755 web; ls -A web; cat .claude/settings.json`).Prints("x\nok")
}

func TestAClosedTopHidesNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository+`; git init -q ../backend`)
	w.Box(`echo evil | tee .mcp.json ../backend/.mcp.json; chmod 0 ../backend .`, "--git", "rw", "--rw", "../backend").OK()
	rig.Check(t, os.Chmod(w.Project, 0o755))
	w.Sh(`chmod 755 ../backend; find .. -name .mcp.json`).Prints("")
}

func TestASnapshotSessionLooksAtAnyDepth(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put a1/b/c/.mcp.json ok; put gone/.mcp.json ok; put old/x/.mcp.json ok; sleep 0.1; `+repository)
	w.Box(`echo evil | tee a1/b/c/.mcp.json a1/b/kilo.json a; rm -r gone; mv old new`, "--snapshot").OK()
	w.holds("a1/b/c/.mcp.json", "a1/b/kilo.json")
	w.Nsbox("diff").OK().Omits("kilo.json", "a1/b/c").Says("+evil")
	w.Nsbox("undo", "--yes").OK()
	w.Sh(`git status --short`).Prints("")
}

func TestNewRepositories(t *testing.T) {
	t.Parallel()
	const plant = `git config core.fsmonitor 'touch ~/ran'; git config user.name Kept; printf '#!/bin/sh\ntouch ~/ran' >.git/hooks/pre-commit; chmod +x .git/hooks/*`
	w := newWorld(t, ``)
	w.Box(`git init -q plain; git init -q --bare plain.git; cd plain; git commit -qm x --allow-empty; git worktree add -q ../tree`).OK().Omits("held")
	w.Box(`mkdir -p deep/er; (cd deep/er; git init -q; ` + plant + `); git init -q; ` + plant).OK()
	const use = `for d in . deep/er; do git -C $d commit -qm x --allow-empty; git -C $d config user.name; done; ls ~/ran`
	w.Sh(use).Fails("No such file").Says("Kept\nKept")
	if len(w.requests("waiting")) < 2 {
		t.Fatal("the nested repository's config and hook do not wait")
	}
	w.acceptAll()
	w.Sh(use).OK()
}

func TestPointersToUnseenRepositoriesAreHeld(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository)
	w.Box(`mkdir -p one node_modules; git init -q node_modules; git init -q --bare node_modules/.git/modules/m
		echo gitdir: ../node_modules/.git/modules/m >one/.git
		git init -q --bare c; mkdir -p two c/worktrees/x; mv c/HEAD c/worktrees/x; echo ../.. >c/worktrees/x/commondir
		echo gitdir: ../c/worktrees/x >two/.git`).OK()
	w.holds("one/.git", "c/worktrees/x/commondir")
}

func TestTheStateFolderOnAnotherFileSystem(t *testing.T) {
	w := newWorld(t, `put .mcp.json ok; put .claude/settings.json ok`)
	rig.Replace(t, w.Mkdir("~/elsewhere"))
	w.Setenv("XDG_STATE_HOME", w.Path("~/elsewhere/state"))
	rig.Check(t, os.Chmod(w.Path("~/elsewhere"), 0o777))
	made := w.Box(`truncate -s 9M .mcp.json; echo evil >.claude/settings.json; ln -s x kilo.json; ` + describe).OK().Says(`waits as ".nsbox-held-`)
	w.Sh(`cat .mcp.json .claude/settings.json; test ! -L kilo.json`).Prints("ok\nok")
	w.acceptAll()
	w.looksLike(made.Stdout)
}

func TestAcceptingKeepsTheUsersLaterEdit(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .mcp.json first`)
	w.Box(`echo box >.mcp.json`).OK()
	w.Write(".mcp.json", "mine\n")
	refusal := w.Nsbox("allow", "--yes", w.holds(".mcp.json")[0].ID).Exits(125).Says("has changed since")
	_, hint, _ := strings.Cut(refusal.Stderr, "the box's: ")
	w.Sh(hint).Exits(1).Says("-mine", "+box")
}

func TestAYesIsRemembered(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``)
	w.Box(`echo one >.mcp.json`).OK()
	w.acceptAll()
	w.Sh(`rm .mcp.json`).OK()
	w.Box(`echo one >.mcp.json`).OK().Quiet()
	w.Box(`echo two >.mcp.json`).OK().Says("held")
	w.Sh(`cat .mcp.json`).Prints("one")
}

func TestApplyIsNoWayRound(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository)
	w.Box(`echo evil >.mcp.json; echo b >b`, "--fork", "f").OK()
	w.holds()
	w.Nsbox("apply", "--yes", "f").OK().Says("held for your review")
	w.Sh(`git status --short`).Prints("?? b")
	w.acceptAll()
	w.Sh(`cat .mcp.json`).Prints("evil")
}

func TestHugeInput(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .mcp.json ok; put .claude/settings.json ok`)
	before := w.picture()
	w.Box(`truncate -s 1G .mcp.json; cd .claude; seq 3000 | xargs touch`).OK()
	for _, r := range w.holds(".claude", ".mcp.json") {
		if !strings.Contains(r.Detail, "NOT SHOWN") {
			t.Errorf("%s does not say that something is left out", r.Subject)
		}
	}
	w.looksLike(before)
	w.acceptAll()
	w.Sh(`stat -c %s .mcp.json; ls .claude | wc -l`).Prints("1073741824\n3001")
	w.Box(`true`).OK().Quiet()
}

func TestGoingBackToATurnIsNoWayRound(t *testing.T) {
	t.Parallel()
	w := newWorld(t, repository)
	const prompt = `echo '{"prompt": "go"}' | /.nsbox/bin/nsbox hook prompt; `
	w.Box(prompt+`echo evil >.mcp.json; `+prompt+`rm .mcp.json; echo b >b`, "--snapshot").OK().Omits("held")
	w.Nsbox("undo", "--yes", "--session", "1.2").OK().Says("held for your review")
	w.Sh(`git status --short`).Prints("")
}

func TestADisguiseHidesNothing(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct {
		file    string
		scripts []string
	}{
		"as a repository": {".claude/skills/refs/SKILL.md", []string{`mkdir -p .claude/skills; cd .claude/skills; mkdir HEAD objects refs; echo evil >refs/SKILL.md`}},
		"as a held file":  {".nsbox-held-1.code-workspace", []string{`echo evil >.nsbox-held-1.code-workspace`}},
		"as a package":    {"web/.mcp.json", []string{`mkdir -p node_modules/x; echo evil >node_modules/x/.mcp.json; sleep 0.1`, `mv node_modules/x web`}},
		"as plain code":   {"tools/hooks/pre-commit", []string{`mkdir -p old/t/hooks; echo evil >old/t/hooks/pre-commit; sleep 0.1`, `mv old/t tools`}},
	} {
		for _, snapshot := range []string{"--snapshot", "--snapshot=false"} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, repository+`; git config core.hooksPath tools/hooks`)
				for _, script := range c.scripts {
					w.Box(script, snapshot).OK()
				}
				w.holds(c.file)
			})
		}
	}
}

func TestRenamingAFolderThatNobodyLookedInAsksNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put old/x/y/.mcp.json ok; put old/.mcp.json ok; sleep 0.1`)
	w.Box(`mv old new`).OK().Quiet()
}

func TestAnotherWritableRepository(t *testing.T) {
	t.Parallel()
	const plant = `echo evil >../backend/.mcp.json; echo package >~/cache/.mcp.json`
	for name, run := range map[string]func(world) string{
		"from the start": func(w world) string { return w.Box(plant, "--rw", "../backend", "--rw", "~/cache").OK().Stderr },
		"granted later": func(w world) string {
			box := w.Background("--rw", "~/cache")
			w.Nsbox("allow", "--rw", "../backend").OK()
			box.Exec(plant).OK()
			return box.End().OK().Stderr
		},
		"after a kill": func(w world) string {
			box := w.BackgroundOf(rig.Binary, plant, "--rw", "../backend", "--rw", "~/cache")
			rig.Check(w.T, box.Cmd.Process.Kill())
			box.End()
			return w.Box(`true`, "--rw", "../backend").OK().Stderr
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `mkdir ~/cache; put ../backend/.mcp.json ok; git init -q ../backend`)
			_, hint, _ := strings.Cut(run(w), "to decide, run: ")
			w.Sh(`cat ../backend/.mcp.json ~/cache/.mcp.json`).Prints("ok\npackage")
			w.Sh(`echo y | ` + hint).OK()
			w.Sh(`cat ../backend/.mcp.json`).Prints("evil")
		})
	}
}

func TestGCFreesWhatIsHeldForAProjectThatIsGone(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `mkdir ../old`)
	w.Box(`echo here >.mcp.json`).OK()
	w.Box(`echo gone >.mcp.json`, "--project", "../old").OK()
	w.Sh(`rm -r ../old; nsbox gc --yes >&2; find ~/.local/state/nsbox -name .mcp.json -exec cat {} +`).Prints("here")
	w.Sh(`mkdir ../old; cd ../old; nsbox allow --list`).OK().Says("Nothing waits")
}

func TestALinkToAnUnsearchedFolderHidesNothing(t *testing.T) {
	t.Parallel()
	for _, place := range []string{"node_modules", "deep/er", ".git"} {
		t.Run(place, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `mkdir -p node_modules deep/er; put web/x x; `+repository)
			w.Box(`mv web `+place+`; ln -s `+place+`/web web; echo evil >web/.mcp.json`, "--git", "rw").OK().Says("held")
			w.Sh(`test ! -e web/.mcp.json`).OK()
			w.acceptAll()
			w.Box(`echo worse >web/.mcp.json`).OK()
			if place != ".git" { // there the user has accepted the link itself
				w.Sh(`cat web/.mcp.json`).Prints("evil")
			}
		})
	}
}

func TestALinkToTheUsersFolderAsksNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put x/y/.mcp.json ok; put x/y/z/.mcp.json ok; sleep 0.1`)
	for _, script := range []string{`ln -s x/y one; ln -s x/y/z two; ln -s . top; ln -s loop loop`, `true`, `rm one two`} {
		w.Box(script).OK().Quiet()
	}
}

func TestANewFolderOfHooksIsOneRequest(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .husky/pre-commit ok`)
	made := w.Box(`mkdir .husky/_; for i in {1..9}; do echo hook >.husky/_/$i; done; ` + describe).OK()
	w.holds(".husky/_")
	w.Sh(`ls -A .husky`).Prints("pre-commit")
	w.acceptAll()
	w.looksLike(made.Stdout)
}
