package snapshot

import "testing"

// The second session starts in the moment between a box's write and the guard's revert.
func TestUndoBringsBackNothingThatAnotherBoxPlanted(t *testing.T) {
	t.Parallel()
	const own, planted = "[alias]\n\tst = status\n", "[core]\n\tfsmonitor = ./x\n"
	f := newFixture(t, Options{})
	f.write(".git/config", own, ".git/hooks/pre-push", "own", "a", "old")
	f.session(func() {
		f.write(".git/config", own+planted, ".git/hooks/pre-commit", "planted")
		f.session(func() {
			f.write(".git/config", own, "a", "new")
			f.sh("rm .git/hooks/*")
		})
	})
	f.undo(2)
	equal(t, "after the undo", f.sh("cat a; ls .git/hooks; cat .git/config")+"\n", "oldpre-push\n"+own)

	f.sh("rm -r .git")
	f.undo(2)
	equal(t, "a config that was gone", f.read(".git/config"), own)

	f.undo(2, ".git/config")
	equal(t, "a config that was named", f.read(".git/config"), own+planted)
}

func TestPlantFromAnotherWorktreesBox(t *testing.T) {
	t.Parallel()
	for _, planterIsMain := range []bool{true, false} {
		planter := newFixture(t, Options{})
		main, victim := *planter, *planter
		victim.Store = New(main.state, main.in(".git"), Options{GitDir: true})
		if !planterIsMain {
			planter.Store, victim.Store = victim.Store, planter.Store
		}
		main.write(".git/hooks/pre-push", "own")
		planter.session(func() {
			main.write(".git/hooks/pre-commit", "planted")
			victim.session(func() { main.sh("rm .git/hooks/*") })
		})
		victim.undo(1)
		equal(t, "the hooks", main.sh("ls .git/hooks"), "pre-push")
	}
}

func TestTurnBringsBackNoPlant(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write(".git/config", "", "a", "start")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	f.write(".git/config", "[core]\nfsmonitor = ./x\n", ".git/hooks/pre-commit", "planted", "a", "turn", "sub/.git", "gitdir: ../c\n")
	_, err = run.Checkpoint(t.Context(), "now")
	f.ok(err)
	f.sh(": >.git/config; rm .git/hooks/* a sub/.git")
	_, err = run.Finish(t.Context())
	f.ok(err)

	plan, err := f.PlanUndo(t.Context(), Query{ID: 1, Turn: 1})
	f.ok(err)
	defer plan.Close()
	_, err = plan.Apply(t.Context())
	f.ok(err)
	equal(t, "after the undo", f.sh("cat a .git/config; ls -A .git/hooks; ls -A sub"), "turn")
	equal(t, "what the user is told of", len(plan.Kept()), 3)
}
