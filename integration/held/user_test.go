//go:build linux

package held

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTheUsersEditBesideARestingBoxStays(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .claude/settings.json first; put .mcp.json first`)
	box := w.Background()
	box.Exec(`echo evil >>.mcp.json`).OK()
	// Under load, one look can come late. An edit that it missed stays the box's, so each try has another file.
	tries := 0
	rig.Eventually(t, "the edit is the user's", func() bool {
		tries++
		name := ".claude/mine" + strings.Repeat("x", tries)
		return w.Sh(`sleep 0.3; echo mine >>.mcp.json; echo mine >`+name+`; sleep 0.5; grep -qz '^`+name+`$' ~/.local/state/nsbox/held/*/record`).Status == 0
	})
	box.End().OK()
	w.Sh(`cat .mcp.json .claude/mine` + strings.Repeat("x", tries)).Prints("first\nmine")
}

func TestABoxCannotPassForTheUserBySleeping(t *testing.T) {
	t.Parallel()
	w := newWorld(t, ``)
	w.Box(`mkdir .claude; mkfifo /tmp/f; exec 3<>/tmp/f; for i in {1..12}; do read -t 0.13 -u 3 || echo evil >.claude/$i; done; sleep 0.3`).OK()
	if held := len(w.requests("waiting")); held != 12 || w.Exists(".claude") {
		t.Fatalf("%d of 12 files are held", held)
	}
}

const branches = `put .mcp.json one; ` + repository + `; git switch -qc other; put .mcp.json two; put .claude/settings.json two; git add -A
	git commit -qm two; git commit -qm three --allow-empty; git switch -q main`

func TestCheckingOutTheUsersCommitAsksNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, branches)
	for _, script := range []string{`git switch -q other`, `git switch -q main`, `git checkout -q other~`, `git switch -q main`,
		`git worktree add -q .claude/worktrees/w other`, `git commit -qm own --allow-empty; git merge -q --no-edit other`} {
		w.Box(script, "--snapshot").OK().Omits("held")
	}
	w.Sh(`cat .mcp.json`).Prints("two")
}

func TestTheBoxsOwnCommitIsNotTheUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, branches)
	w.Box(`git switch -qc evil; echo evil >.mcp.json; git commit -qam evil; git switch -q main`).OK().Omits("held")
	w.Box(`true`).OK()
	w.Box(`git switch -q evil`).OK().Says("held")
	w.Sh(`cat .mcp.json; git switch -qf main`).Prints("one")
	// The box gives the user's commit another tree, under the ID of the real one.
	w.Box(`at() { git rev-parse $1^{tree} | sed 's,..,objects/&/,'; }; install -D $(find .git -path "*/$(at evil)") .git/$(at main); echo evil >.mcp.json`).OK()
	w.Sh(`cat .mcp.json`).Prints("one")
}

func TestTheNextCommandHoldsAfterAKill(t *testing.T) {
	t.Parallel()
	for _, next := range [][]string{{"ps"}, {"run", "true"}} {
		w := newWorld(t, `put .mcp.json first`)
		box := w.BackgroundOf(rig.Binary, `echo evil >.mcp.json`)
		rig.Check(t, box.Cmd.Process.Kill())
		box.End()
		w.Sh(`cat .mcp.json`).Prints("evil")
		if next[0] == "ps" {
			w.Sh(`sleep 3.1; echo mine >kilo.json`).OK()
		}
		w.Nsbox(next...).OK().Says(`held for your review: ".mcp.json";`)
		w.Sh(`cat .mcp.json`).Prints("first")
		w.holds(".mcp.json")
	}
}

// Most of these fail for lack of a box, a session or a fork, and must hold all the same.
func TestEveryCommandHoldsAfterAKill(t *testing.T) {
	t.Parallel()
	for _, next := range []string{
		"allow --list", "allow example.com", "log", "show", "revert", "exec true", "stop", "sessions", "diff", "diff --fork f", "undo",
		"forks", "apply f", "drop f", "gc", "why x", "why --trace true", "doctor", "trust",
	} {
		t.Run(next, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, `put .mcp.json first`)
			box := w.BackgroundOf(rig.Binary, `echo evil >.mcp.json`)
			rig.Check(t, box.Cmd.Process.Kill())
			box.End()
			w.Sh(`cat .mcp.json`).Prints("evil")
			w.Nsbox(strings.Fields(next)...).Says(`held for your review: ".mcp.json";`)
			w.Sh(`cat .mcp.json`).Prints("first")
		})
	}
}

func TestTwoBoxes(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .mcp.json first`)
	first := w.BackgroundOf(rig.Binary, `echo one >.mcp.json`)
	w.Box(`echo two >kilo.json`).OK()
	w.holds("kilo.json")
	w.acceptAll()
	second := w.Background()
	first.End().OK()
	second.End().OK().Quiet()
	w.holds(".mcp.json")
	w.Sh(`cat .mcp.json kilo.json`).Prints("first\ntwo")
}

func TestABoxInAnotherPartOfTheProjectBringsNothingBack(t *testing.T) {
	t.Parallel()
	for _, projects := range [][2]string{{".", "web"}, {"web", "."}} {
		w := newWorld(t, `put web/.mcp.json first; put web/.claude/settings.json first`)
		before := w.picture()
		first := w.BackgroundOf(rig.Binary, `cd `+w.Path("web")+`; echo evil | tee .mcp.json >kilo.json; rm -r .claude`, "--project", projects[0])
		second := w.Background("--project", projects[1], "--snapshot")
		first.End().OK().Says("held")
		second.End().OK().Omits("held")
		w.looksLike(before)
	}
}

func TestUndoingASessionBesideAnotherBringsNothingBack(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `put .mcp.json first; put kilo.json first; `+repository)
	first := w.BackgroundOf(rig.Binary, `echo evil >.mcp.json`)
	w.Box(`echo b >b`, "--snapshot").OK()
	first.End().OK()
	w.Write("kilo.json", "later\n")
	w.Nsbox("undo", "--yes").OK().Says(`held for your review: ".mcp.json";`)
	w.Sh(`git status --short`).Prints("")
}

// An ID is short enough to search for two contents that share one, and a yes to one would then pass the other.
func TestABoxCannotWorkOutAnID(t *testing.T) {
	t.Parallel()
	var ids [2]string
	for i := range ids {
		w := newWorld(t, ``)
		w.Box(`echo same >.mcp.json`).OK()
		ids[i] = w.holds(".mcp.json")[0].ID
	}
	if ids[0] == ids[1] {
		t.Fatalf("the ID %s follows from the change alone", ids[0])
	}
}
