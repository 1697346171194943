package gitguard

import (
	"testing"
	"time"
)

func TestAcceptHoldsForEveryBox(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`)
	first, second := w.startPaused(), w.startPaused()
	var found []Finding
	first.Notify(Events{Found: func(f Finding) { found = append(found, f) }})
	w.sh(`git config core.hooksPath .husky/_`)
	_, err := first.Check()
	if check(t, err); len(found) != 1 || found[0].Change != "core.hookspath = \".husky/_\"\n" {
		t.Fatalf("found %+v", found)
	}
	w.sh(`git config user.name Later; monitor .git/config`)
	check(t, first.Accept(t.Context(), found[0]))
	third := w.startPaused()
	if got := w.finish(second); len(got) != 1 || got[0].What != "changed core.fsmonitor" {
		t.Errorf("the second box found %v", got)
	}
	if got := append(w.finish(first), w.finish(third)...); len(got) > 0 {
		t.Errorf("found %v", got)
	}
	if got := w.sh(`git config core.hooksPath; git config user.name; git config core.fsmonitor || true`); got != ".husky/_\nLater" {
		t.Errorf("got %q", got)
	}
}

func TestAddWritable(t *testing.T) {
	t.Parallel()
	for _, added := range []bool{false, true} {
		w := newWorld(t, `repo .; git init -q --bare ../r.git; git -C ../r.git config alias.mine log; git remote add origin ../r.git`)
		g := w.startPaused()
		if added {
			check(t, g.AddWritable(t.Context(), w.root+"/r.git"))
		}
		w.sh(`hook ../r.git pre-receive; git -C ../r.git config user.name B`)
		if found := w.finish(g); (len(found) == 1) != added || w.runsPlant(`git push origin main`) == added {
			t.Errorf("added %v: found %v", added, found)
		}
		w.sh(`git -C ../r.git config alias.mine`)
	}
}

func TestSecondBoxAfterARename(t *testing.T) {
	t.Parallel()
	a := newWorld(t, `repo .`)
	first := a.startPaused()
	a.sh(`monitor .git/config; cd ..; mv project moved; repo project; git -C project config alias.mine log`)
	b := *a
	b.project = a.root + "/moved"
	if found := a.finish(a.startPaused()); len(found) > 0 {
		t.Errorf("in the new repository at the old path: %v", found)
	}
	if found := b.finish(b.startPaused()); len(found) != 1 || b.runsPlant("git status") {
		t.Errorf("in the moved one: %v", found)
	}
	a.finish(first)
}

// The quick check must notice whatever a whole sweep would revert.
func TestStampsNoticeEachPlant(t *testing.T) {
	t.Parallel()
	for _, script := range []string{`monitor .git/config`, `hook .git`, nested, `hook .git/modules/sub`, `echo gitdir: /x >sub/.git`, `monitor more`, bare} {
		w := newWorld(t, `repo .; submodule; git config include.path ../more`)
		g := w.startPaused()
		for deadline := time.Now().Add(time.Minute); !g.unchanged(); g.sweepBesideBox() {
			if time.Now().After(deadline) {
				t.Fatal("an idle repository keeps changing")
			}
			time.Sleep(5 * time.Millisecond)
		}
		if w.sh(script); g.unchanged() {
			t.Errorf("%s went unnoticed", script)
		}
	}
}
