package gitguard

import (
	"os"
	"strconv"
	"strings"
	"testing"
	"time"
)

const (
	dailySetup = `repo .; submodule; git submodule -q deinit sub; rm -rf .git/modules; git init -q --bare ../remote.git
EVIL=true hook .git; EVIL=true hook ../remote.git pre-receive; git config alias.mine '!echo mine'; sleep .02`
	dailyWork = `git config user.name 'A "B"'
echo 2 >file; git commit -qam second
git checkout -qb topic; echo 3 >file; git stash -q; git stash pop -q; git commit -qam third
git checkout -q main; commit; git rebase -q --exec 'sleep .1' main topic; git branch -m topic feature
git remote add origin $ROOT/remote.git; git push -qu origin feature
git init -q --bare inner.git; git remote add inner ./inner.git; git push -q inner main
git remote add web https://example.com/a.git; git remote add ssh git@example.com:a/b.git; git remote remove ssh
git submodule -q update --init; test -f sub/file; git mv sub moved; git commit -qm move
git worktree add -q wt; (cd wt; commit; git submodule -q update --init; git sparse-checkout set x)
git worktree add -q gone; git worktree remove gone
git gc -q; git fsck 2>/dev/null`
	dailyResult = `git config user.name; git mine; git config branch.feature.remote; git -C wt log -1 --format=%s; git -C moved status -s; ls ../remote.git/hooks/pre-receive`
	dailyWant   = "A \"B\"\nmine\norigin\nnext\n../remote.git/hooks/pre-receive"
)

// sweepAlways checks far more often than the guard does, to meet git mid-step.
func sweepAlways(t *testing.T, g *Guard) {
	done := make(chan struct{})
	t.Cleanup(func() { <-done })
	go func() {
		defer close(done)
		for !g.stop.Load() {
			g.watch()
			time.Sleep(time.Millisecond)
		}
	}()
}

func TestDailyWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, dailySetup)
	g, err := w.plan(Guarded, w.root+"/remote.git").Start(t.Context(), w.state)
	check(t, err)
	sweepAlways(t, g)
	out, err := w.try(dailyWork)
	if findings := w.finish(g); len(findings) > 0 || err != nil {
		t.Fatalf("found %v; %v\n%s", findings, err, out)
	}
	if got := w.sh(dailyResult); got != dailyWant {
		t.Errorf("got %q", got)
	}
	if left, _ := os.ReadDir(w.state + "/sessions"); len(left) > 0 {
		t.Errorf("left %v", left)
	}
}

func (w *world) await(script string) {
	w.Helper()
	w.sh(`for i in $(seq 1000); do if ` + script + `; then exit; fi; sleep .02; done; false`)
}

func TestRevertsWhileRunning(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; echo '# my note' >>.git/config; git config core.pager mine; git config user.name Old`)
	g := w.start()
	w.sh(`cp .git/config c; git config -f c user.name New; git config -f c core.pager other; monitor c; mv c .git/config`)
	w.await(`! grep -q fsmonitor .git/config`)
	if got := w.sh(`git config core.pager; git config --local --get-all user.name; grep '#' .git/config`); got != "mine\nNew\n# my note" {
		t.Errorf("got %q", got)
	}
	findings := w.finish(g)
	if len(findings) != 1 || findings[0].What != "changed core.fsmonitor, core.pager" {
		t.Fatalf("found %v", findings)
	}
	if got := w.sh("git config -f " + findings[0].Kept + " core.pager"); got != "other" {
		t.Errorf("kept %q", got)
	}
}

func TestHostileFiles(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"config", "config.worktree", "commondir", "index", "HEAD", "hooks/pre-commit"} {
		for _, maker := range []string{"mkfifo", "mkdir", "truncate -s 1T", "ln -s $ROOT/outside"} {
			t.Run(name+" "+maker, func(t *testing.T) {
				w := newWorld(t, `git init -q; echo secret >../outside`)
				g := w.startPaused()
				w.sh("rm -f .git/" + name + "; " + maker + " .git/" + name)
				if findings := w.finish(g); len(findings) != 1 || !findings[0].Reverted {
					t.Errorf("found %v", findings)
				}
				w.sh(`git status; test "$(cat ../outside)" = secret; ! grep -rq secret ../state`)
			})
		}
	}
}

func TestFlood(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`)
	g := w.startPaused()
	w.sh(`(cd .git/hooks; seq 1000 | xargs touch); hook .git`)
	if findings := w.finish(g); len(findings) != maxFindings+1 || !strings.HasPrefix(findings[maxFindings].What, "801 more") {
		t.Errorf("%d findings", len(findings))
	}
	if w.runsPlant("commit") {
		t.Error("the hook ran")
	}
}

func TestWorktreeOutsideIsRefused(t *testing.T) {
	t.Parallel()
	const aim = `git config -f .git/modules/sub/config core.worktree $ROOT/victim`
	const hit = `git -C sub checkout -q -- . ; test -e ../victim/file && touch $MARK`
	for _, guarded := range []bool{false, true} {
		w := newWorld(t, `repo .; submodule; mkdir ../victim`)
		g := w.startPaused()
		if w.sh(aim); guarded {
			w.finish(g)
		}
		if w.runsPlant(hit) == guarded {
			t.Errorf("guarded %v: written %v", guarded, guarded)
		}
	}
}

func TestSecondBoxDoesNotAdoptAPlant(t *testing.T) {
	t.Parallel()
	for _, c := range []struct{ setup, second, script string }{
		{`repo .`, "project", `monitor .git/config; hook .git`},
		{`true`, "project", `repo .; monitor .git/config`},
		{`repo .`, "project", nested},
		{linked, "linked", `monitor .git/config`},
		{`repo .; submodule`, "project/sub", `monitor .git/modules/sub/config`},
	} {
		a := newWorld(t, c.setup+"\n"+`git config alias.mine status || true`)
		b := *a
		b.project = a.root + "/" + c.second
		first := a.startPaused()
		a.sh(c.script)
		if !b.runsPlant("git status") {
			t.Fatalf("%v: the plant does not run", c)
		}
		second := b.startPaused()
		if len(second.Earlier) > 0 || len(a.finish(first)) == 0 {
			t.Errorf("%v: earlier %v, or nothing found", c, second.Earlier)
		}
		a.sh(strings.TrimPrefix(strings.TrimPrefix(c.script, "repo .;"), "repo in;"))
		if len(b.finish(second)) == 0 || b.runsPlant("git status; commit") {
			t.Errorf("%v: the second session kept the plant", c)
		}
		if c.setup != "true" {
			a.sh("git mine")
		}
	}
}

func TestSecondBoxInALayoutMadeMeanwhile(t *testing.T) {
	t.Parallel()
	for second, script := range map[string]string{"linked": `git worktree add -q ../linked`, "project/wt": `git worktree add -q wt`, "project/sub": `submodule`} {
		a := newWorld(t, `repo .`)
		first := a.start()
		a.sh(script)
		b := *a
		b.project = a.root + "/" + second
		g := b.start()
		b.sh(`commit; git config user.name B`)
		if found := append(b.finish(g), a.finish(first)...); len(found) > 0 {
			t.Errorf("%s: found %v", second, found)
		}
		b.plan(Guarded)
	}
}

func TestDeepNesting(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`)
	g := w.startPaused()
	w.sh(`mkdir -p .git/modules/` + strings.Repeat("a/", 2*maxDepth))
	if findings := w.finish(g); len(findings) != 1 || !findings[0].Reverted {
		t.Errorf("found %v", findings)
	}
}

func TestManyAtOnce(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; git config alias.mine status`)
	for i := range 30 {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			t.Parallel()
			w := world{t, w.root, w.project, w.state}
			for range 10 {
				g := w.start()
				if found := append(g.Earlier, w.finish(g)...); len(found) > 0 {
					t.Fatal(found)
				}
			}
		})
	}
}

func TestCrashIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`)
	g := w.startPaused()
	w.sh(`hook .git`)
	g.watch()
	g.stop.Store(true)
	g.release() // as the kernel does when the process dies
	w.sh(`monitor .git/config`)

	other := newWorld(t, `repo .`)
	other.state = w.state
	if earlier := other.start().Earlier; len(earlier) > 0 {
		t.Errorf("another project was told %v", earlier)
	}
	next := w.start()
	if e := next.Earlier; len(e) != 2 || !e[0].Reverted || e[1].Reverted || e[1].What != "changed core.fsmonitor" {
		t.Errorf("earlier: %v", e)
	}
	if findings := w.finish(next); len(findings) > 0 || w.sh("git config core.fsmonitor") == "" {
		t.Errorf("reverted after a crash: %v", findings)
	}
	if earlier := w.start().Earlier; len(earlier) > 0 {
		t.Errorf("reported twice: %v", earlier)
	}
}

func TestReadOnlyHooksAreTheUsers(t *testing.T) {
	t.Parallel()
	for script, want := range map[string]int{`hook .git`: 0, `rm -r .git/hooks; hook .git`: 1} {
		w := newWorld(t, `repo .`)
		g, err := w.plan(Guarded).Start(t.Context(), w.state)
		check(t, err)
		_, _ = w.try(script)
		if findings := w.finish(g); min(len(findings), 1) != want {
			t.Errorf("%s: found %v", script, findings)
		}
	}
}

func TestIndexCacheSurvivesRuns(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .; seq 800 | xargs touch; git add .; git update-index --add --cacheinfo 160000,$(git rev-parse @),in; sleep .02`)
	w.finish(w.start())
	for _, script := range []string{`repo in; monitor in/.git/config`, `mv in out; git update-index --add --cacheinfo 160000,$(git rev-parse @),out; monitor out/.git/config`} {
		g := w.startPaused()
		w.sh(script)
		if !w.runsPlant("git --no-optional-locks status") || len(w.finish(g)) != 1 || w.runsPlant("git --no-optional-locks status") {
			t.Errorf("%s: not caught", script)
		}
	}
}

func TestLastCheckLetsAWorktreeBeRemoved(t *testing.T) {
	t.Parallel()
	// The gitlink makes the guard enter the record even once it has begun to go.
	w := newWorld(t, `repo .; git worktree add -q in; git add in`)
	g := w.startPaused()
	w.sh(`rm .git/worktrees/in/commondir`)
	time.AfterFunc(50*time.Millisecond, func() { _ = os.RemoveAll(w.project + "/.git/worktrees") })
	check(t, g.sweep(sweep{purpose: finishing, indexes: g.indexes, deadline: time.Now().Add(time.Minute)}))
	if findings := w.finish(g); len(findings) > 0 {
		t.Errorf("found %+v", findings)
	}
}
