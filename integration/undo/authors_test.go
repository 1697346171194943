//go:build linux

package undo

import (
	"encoding/json"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// These are what the hooks of an agent run that tells of its tool calls and its stops.
const (
	hook  = `echo '{}' | /.nsbox/bin/nsbox hook `
	begin = hook + "prompt done; "
	stop  = hook + "stop; "
)

func call(script string) string { return hook + "call; " + script + "\n" + hook + "tool done; " }

// pause keeps what the user does out of the tick of the clock in which a call began or ended.
const pause = "sleep .03; "

// upstream gives the project a remote, in which a file has come and another has gone.
const upstream = `; echo old >old; git add old; git commit -qm old; git clone -q . ../up; git remote add origin ../up
	(cd ../up; git mv old pulled; git commit -qm upstream)`

const summary = `echo $(grep '[a-z]' n; ls; git log --format=%s; git status -s)`

func TestRevertLeavesTheUsersWorkBetweenTurns(t *testing.T) {
	for _, c := range []struct{ id, want string }{
		{"1.1", "ten twenty docs mine n pulled staged two user upstream old first M n A staged ?? two"},
		{"1.2", "one ten docs mine n one pulled staged user upstream old first M n A staged ?? one"},
		{"1", "ten docs mine n pulled staged user upstream old first M n A staged"},
	} {
		t.Run(c.id, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, numbers+upstream)
			box := w.Background("--snapshot")
			box.Exec(begin + call(`sed -i s/^1$/one/ n; touch one`) + stop).OK()
			w.Sh(`git pull -q origin main; sed -i s/^10$/ten/ n; touch mine staged; git add mine; git commit -qm user; git add staged`).OK()
			box.Exec(begin + call(`sed -i s/^20$/twenty/ n; touch two; git status`) + stop).OK()
			box.End().OK().Says("1 file changed, 2 added, 0 deleted")

			w.Nsbox("show", c.id).OK().Omits("+ten", "mine", "pulled", "staged", "refs/heads", "cannot tell")
			w.Nsbox("revert", "--yes", c.id).OK().Omits("keep", "cannot tell")
			w.Sh(summary).Prints(c.want)
		})
	}
}

func TestDiffAndUndoMarkTheUsersWork(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call(`touch agents`) + stop).OK()
	w.Sh(`touch mine; git add mine; git commit -qm user`).OK()
	box.End().OK()
	w.Nsbox("diff", "--stat").OK().Says("  agents\n", "  mine (changed by you)\n")
	var diff struct{ Changes []struct{ User bool } }
	rig.Check(t, json.Unmarshal([]byte(w.Nsbox("diff", "--json").OK().Stdout), &diff))
	if len(diff.Changes) != 2 || diff.Changes[0].User || !diff.Changes[1].User {
		t.Errorf("the changes are %+v", diff.Changes)
	}
	w.Nsbox("undo", "--yes").OK().Says("remove   mine (changed by you)", "nsbox revert")
	w.Sh(summary).Prints("docs n first")
}

func TestFileSavedWhileTheModelThinksIsKeptAndNamed(t *testing.T) {
	for name, end := range map[string]string{"stop": stop, "interrupt": "", "next prompt": begin} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, numbers+"; mkdir lib; touch lib/gone")
			box := w.Background("--snapshot")
			box.Exec(begin).OK()
			w.Sh(pause + `touch early; rm docs/d; ` + pause).OK()
			box.Exec(call(`sed -i s/^1$/one/ n`)).OK()
			w.Sh(pause + `touch late; ` + pause).OK()
			box.Exec(call(`rm lib/gone; touch new`)).OK()
			w.Sh(pause + `touch last; ` + pause).OK()
			box.Exec(end + "true").OK()
			w.Nsbox("show", "1.1").OK().Says("+one", "new").Omits("early", "late", "last")
			w.Nsbox("revert", "--yes", "1.1").OK().Says("keep     late (changed outside the agent's tool calls)").Omits("has not ended")
			w.Sh(`echo $(grep one n; ls . docs lib)`).Prints(".: docs early last late lib n docs: lib: gone")
		})
	}
}

func TestUserAndAgentShareFilesInOneTurn(t *testing.T) {
	for _, id := range []string{"1", "1.1"} {
		t.Run(id, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, numbers+"; mkdir old; touch a b c old/file")
			box := w.Background("--snapshot")
			box.Exec(begin).OK()
			w.Sh(`sed -i s/^1$/early/ n`).OK()
			box.Exec(call(`sed -i s/^5$/agent/ n; rm a`) + call("true")).OK()
			w.Sh(`sed -i s/^10$/between/ n; rm b; mv old moved`).OK()
			box.Exec(call(`sed -i s/^15$/agent/ n`)).OK()
			w.Sh(`sed -i s/^20$/late/ n; rm c`).OK()
			box.Exec(stop).OK()
			box.End().OK().Says("1 file changed, 0 added, 1 deleted")
			w.Nsbox("show", id).OK().Says("+agent").Omits("+early", "+between", "+late", "moved")
			w.Nsbox("revert", "--yes", id).OK().Says("keep     b", "keep     n (the part that changed outside")
			w.Sh(`echo $(grep '[a-z]' n; ls . moved)`).Prints("early between late .: a docs moved n moved: file")
		})
	}
}

func TestHeldChangeIsNotListedAsKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call(`echo '{"mcpServers": {"x": {"command": "x"}}}' >.mcp.json; touch new; setsid sleep 600 </dev/null &>/dev/null &`) + stop).OK()
	box.End().OK().Says("held for your review")
	w.Nsbox("revert", "--yes").OK().Says("remove   new").Omits("keep")
}

func TestServersLogIsNoConflict(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers+"; echo 0 >log")
	box := w.Background("--snapshot")
	box.Exec(begin + call(`touch new; echo 1 >>log`)).OK()
	w.Sh(`echo 2 >>log`).OK()
	box.Exec(stop).OK()
	w.Nsbox("revert", "--yes").OK().Says("keep     log (changed later)", "keeping 1 path")
	w.Sh(`echo $(ls; cat log)`).Prints("docs log n 0 1 2")
}

func TestCallThatNeverEndedTakesNothingOfTheUsers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers+"; touch old")
	box := w.Background("--snapshot")
	box.Exec(begin + call("touch docs/new") + pause + hook + "call").OK()
	w.Sh(pause + `touch mine; rm old; ` + pause).OK()
	box.Exec(begin).OK()
	w.Nsbox("revert", "--yes", "1.1").OK().Says("keep     mine", "keep     old")
	w.Sh(`echo $(ls . docs)`).Prints(".: docs mine n docs: d")
}

func TestCallWithoutAProcess(t *testing.T) {
	for name, c := range map[string]struct{ end, want string }{"interrupted": {"true", "docs late n"}, "slow": {hook + "done", "docs n"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, numbers)
			box := w.Background("--snapshot")
			box.Exec(begin + hook + "call; touch new").OK()
			rig.Eventually(t, "the call to seem over", func() bool { return w.Sh("grep -c ^quiet "+w.store()+"/sessions/*").Stdout == "2\n" })
			w.Sh(pause + "touch late").OK()
			box.Exec(c.end).OK()
			w.Nsbox("revert", "--yes", "1.1").OK()
			w.Sh(`echo $(ls)`).Prints(c.want)
		})
	}
}

func TestWorkOfABackgroundProcessIsKeptAndNamed(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call(`touch new; setsid -f sh -c 'until test -e ~/go; do sleep .02; done; touch built ~/built' &>/dev/null`) + stop).OK()
	box.Exec(`touch ~/go; until test -e ~/built; do sleep .02; done`).OK()
	box.End().OK()
	w.Nsbox("revert", "--yes", "1.1").OK().Says("keep     built", "left running")
	w.Sh(`echo $(ls)`).Prints("built docs n")
}

func TestWorkAfterAStopIsTheAgentsAgain(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call("touch a") + stop).OK()
	w.Sh("touch mine").OK()
	box.Exec(call("rm -r docs mine; touch b") + stop).OK() // as when another hook sends it back to work
	w.Nsbox("revert", "--yes", "1.1").OK()
	w.Sh(`echo $(ls)`).Prints("docs mine n")
}

func TestBoxThatLiesHidesNothingFromUndo(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.agent(begin+stop+"rm -r docs; touch .envrc").OK().Says(".envrc", "outside the agent's")
	w.Nsbox("diff").OK().Says("docs/d")
	w.Nsbox("undo", "--yes").OK()
	w.Sh(`git status -s`).Prints("")
}

func TestUsersEditOfTheAgentsLine(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call(`sed -i s/^5$/agent/ n; echo x >docs/d`) + stop).OK()
	w.Sh(`sed -i s/agent/user/ n; git checkout -q docs`).OK()
	box.Exec(begin + call(`touch new`) + stop).OK()
	box.End().OK()
	w.Nsbox("show", "1").OK().Says("-5", "+agent").Omits("docs/d", "+user")
	conflict := w.Nsbox("revert", "--yes", "1").Exits(125).Says("conflict", `"n"`).Omits("docs/d")
	w.Sh(`grep user n; ls new`).OK()
	w.follow(conflict, " --yes").OK()
	w.Sh(`nsbox revert --yes 1 >&2; git status -s`).Prints("")
}

func TestUsersRenameIsNotShownAsTheAgentsDeletion(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	box := w.Background("--snapshot")
	box.Exec(begin + call(`echo agent | tee -a n >docs/d`) + stop).OK()
	w.Sh(`git mv n m; git mv docs manual`).OK()
	w.Nsbox("show", "1.1").OK().Says("b/n", "b/docs/d", "+agent").Omits("deleted", "manual")
	box.End().OK().Says("2 files changed, 0 added, 0 deleted")
}

func TestAgentThatHadNoPromptHasDoneNothing(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	end := w.begin("go", hook+"start >/dev/null")
	w.Sh(pause + "touch mine; sed -i s/^10$/ten/ n").OK()
	if said := end(); strings.Contains(said, "nsbox revert") {
		t.Errorf("the exit says: %s", said)
	}
	w.Nsbox("revert", "--yes").OK()
	w.Sh(summary).Prints("ten docs mine n first M n ?? mine")
}

func TestAgentWithoutHooksIsSaid(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.agent("touch a").OK()
	w.Nsbox("revert", "1").Exits(125).Says("cannot tell")
}

func TestPullWhileTheBoxIsSuspended(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers+upstream)
	shell := &running{Cmd: w.Command("bash", "--norc", "-i"), t: t}
	keyboard := w.onTerminal(shell)
	defer func() { _ = syscall.Kill(shell.Process.Pid, syscall.SIGHUP); _ = shell.Wait() }()
	w.Write("~/work/app/.git/job", `touch before; echo "rea"dy; read; touch after; git add before after; git commit -qm agent`)
	press(t, keyboard, `nsbox claude -p "$(cat .git/job)"`+"\n")
	shell.await("ready")
	press(t, keyboard, "\x1a")
	shell.await("Stopped")
	press(t, keyboard, "git pull -q origin main; echo pul'l'ed; fg; echo 'en'ded\n")
	shell.await("pulled")
	press(t, keyboard, "\n")
	shell.await("ended")
	w.Nsbox("revert", "--yes", "1").OK()
	w.Sh(summary).Prints("docs n pulled upstream old first")
}

func TestRevertKeepsTheUsersStaging(t *testing.T) {
	for name, c := range map[string]struct{ agent, user, want string }{
		"after a commit": {`git commit -qam agent`, `echo mine >new; git add new`, "first M src/a A new"},
		"after staging":  {`git add c`, `echo mine >new; git add new`, "first M src/a A new"},
		"after a status": {`git status`, `git add src/a`, "first M src/a"},
		"a commit":       {`git add c`, `touch new; git add new; git commit -qm user new`, "user first M src/a M c"},
	} {
		t.Run(name, func(t *testing.T) {
			withEachGit(t, `git config core.splitIndex true; git config splitIndex.maxPercentChange 0; git update-index --split-index`, func(w world) {
				w.agent(`echo bad >c; ` + c.agent).OK()
				w.Sh(c.user).OK()
				w.Nsbox("revert", "--yes", "1").OK()
				w.Sh(`echo $(git log --format=%s; git diff --name-status -- src; git diff --cached --name-status)`).Prints(c.want)
			})
		})
	}
}

func TestRevertUnstagesOnlyTheAgentsWork(t *testing.T) {
	for _, folder := range []string{"app", "tree"} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			w := newWorld(t, numbers+"; git worktree add -q ../tree")
			user := "cd ../" + folder + "; "
			box := w.Background("--snapshot", "--project", w.Path("~/work/"+folder))
			box.Exec(begin + call(`sed -i s/^1$/agent/ n; git add n`)).OK()
			w.Sh(user + `sed -i s/^20$/user/ n; touch early; git add early`).OK()
			box.Exec(stop).OK()
			w.Sh(user + `touch late unstaged; git add late`).OK()
			box.Exec(begin + call(`touch new; git add new unstaged`) + stop).OK()
			box.End().OK()
			w.Sh(user + `nsbox revert --yes >&2; echo $(git status -s)`).Prints("A early A late M n ?? unstaged")
		})
	}
}

func TestRevertOfCommitsMadeAfterARenameWithoutFuse(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers)
	w.WithoutFuse()
	box := w.Background("--snapshot")
	box.Exec(begin + call(`git commit -qm one --allow-empty`) + stop).OK()
	w.Sh(`mv ../app ../moved; mkdir ../app; cd ../moved; git commit -qm user --allow-empty`).OK()
	box.Exec(begin + call(`touch two; git add two; git commit -qm two`) + stop).OK()
	box.End().OK()
	w.Sh(`cd ../moved; nsbox revert --yes 1.2 >&2; git branch --format '%(refname:short)'; ` + summary).Prints("main\ndocs n user one first")
}

func TestRefsOfAnUnguardedRepository(t *testing.T) {
	t.Parallel()
	w := newWorld(t, numbers+"; git branch old")
	w.agent(`git commit -qm agent --allow-empty; git branch -qD old`, "--git", "rw").OK()
	w.Nsbox("revert", "--yes", "1").OK().Says("keep     .git/refs/heads/main", "cannot tell")
	w.Sh(`git log --format=%s main; git log --format=%s old`).Prints("agent\nfirst\nfirst")

	// The times of tool calls do tell.
	box := w.Background("--snapshot", "--git", "rw")
	box.Exec(begin + call(`git branch agents`)).OK()
	w.Sh(pause + `git branch mine; ` + pause).OK()
	box.Exec(stop).OK()
	w.Nsbox("revert", "--yes", "3.1").OK()
	w.Sh(`echo $(git branch --format '%(refname:short)')`).Prints("main mine old")
}

func TestGitWorksAfterAllWasMadeReadOnly(t *testing.T) {
	for _, how := range []string{"undo --yes", "revert --yes 1"} {
		t.Run(how, func(t *testing.T) {
			withEachGit(t, ``, func(w world) {
				w.agent(`git checkout -qb topic/x; git commit -qam bad; chmod -R a-w .`, "--git", "rw").OK()
				w.Sh(`nsbox ` + how + ` >&2; find . -type d ! -writable; find .git/logs -type f ! -writable || true
					git commit -qm user --allow-empty; git checkout -qB topic/x; git commit -qm user --allow-empty`).Prints("")
			})
		})
	}
}
