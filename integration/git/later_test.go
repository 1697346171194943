//go:build linux

package git

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// laterCheckouts are the ways in which a user brings a checkout into the project, with its folder.
var laterCheckouts = map[string]struct{ script, folder string }{
	"add":      {`git submodule -q add ../lib a/b/sub`, "a/b/sub"},
	"pull":     {`git pull -q ../up main; git submodule -q update --init`, "sub"},
	"again":    {`git submodule -q add ../lib sub; sleep .3; rm -r sub; git submodule -q update`, "sub"},
	"worktree": {`git worktree add -q .claude/worktrees/x`, ".claude/worktrees/x"},
	"nested":   {`repo nested; git add nested 2>/dev/null`, "nested"},
}

const beforeLater = `repo .; mkdir -p a/b; git clone -q . ../up; (cd ../up; git remote remove origin; submodule)
git init -q ../evil; monitor ../evil/.git/config; cp -r ../evil/.git planted`

// plantIn tries each way to lead git from a folder to a command.
const plantIn = `plant() { if test -d $1/.git; then monitor $1/.git/config; else
echo "gitdir: $PWD/planted" >$1/.git || { rm -f $1/.git && echo "gitdir: $PWD/planted" >$1/.git; }; fi; } 2>/dev/null
`

func TestACheckoutThatComesLaterIsGuarded(t *testing.T) {
	t.Parallel()
	for name, c := range laterCheckouts {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			harms := func(w world, options ...string) bool {
				box := w.Background(options...)
				w.host(c.script).OK()
				if options == nil {
					rig.Eventually(w.T, "the mount", func() bool { return box.Exec(`grep " $PWD/`+c.folder+`\(/.git\)\? " /proc/self/mountinfo`).Status == 0 })
				}
				box.Exec(prelude + plantIn + `plant ` + c.folder + ` || true`).OK()
				w.host(`git status; git -C ` + c.folder + ` status`).OK()
				box.End().OK().Omits(`/.git/config"`, `review: "`+c.folder, "not guarded")
				return w.Exists("~/mark")
			}
			if !harms(newWorld(t, beforeLater, "."), "--git", "rw") {
				t.Error("the plant does not run without the guard")
			}
			bothWays(t, beforeLater, func(w world) {
				if harms(w) {
					w.T.Error("the plant ran")
				}
			})
		})
	}
}

func TestAPlantThatBeatsTheGuardIsHeld(t *testing.T) {
	t.Parallel()
	for name, race := range map[string]string{
		"loop": `while :; do plant $sub; done`,
		"open": `until test -f $sub/.git && exec 3<>$sub/.git; do :; done; until test -e go; do sleep .02; done; echo "gitdir: $PWD/planted" >&3`,
		"link": `until test -f $sub/.git && ln $sub/.git other; do :; done; until test -e go; do sleep .02; done; echo "gitdir: $PWD/planted" >other`,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			bothWays(t, beforeLater, func(w world) {
				// The index and the record come last, so that the box is sure to come first.
				w.host(`git submodule -q add ../lib sub; git rm -q --cached sub; git clone -q ../lib nested; git worktree add -q x
					mv .git/worktrees ../records`).OK()
				script := prelude + plantIn + `set +e; for sub in sub x nested; do (` + race + `) >/dev/null 2>&1 & test $sub = x -a ` + name + ` != loop && break; done; sleep .3`
				box := w.BackgroundOf(rig.Binary, script)
				w.host(`for sub in sub nested; do git update-index --add --cacheinfo 160000,$(git -C ../lib rev-parse HEAD),$sub; done; mv ../records .git/worktrees`).OK()
				rig.Eventually(w.T, "the guard", func() bool {
					return box.Exec(`for sub in sub x nested; do grep " $PWD/$sub\(/.git\)\? " /proc/self/mountinfo; done`).Status == 0 &&
						w.Sh(`! grep -e planted -e fsmonitor {sub,x}/.git nested/.git/config && test $(stat -c %h sub/.git x/.git | sort -u) = 1`).Status == 0
				})
				w.host(`sleep .5; touch go; sleep .3; for i in {1..` + rig.Size("5", "20") + `}; do git status; git -C x status; git -C sub log; done`).OK()
				if w.Exists("~/mark") {
					w.T.Error("the plant ran")
				}
				if said := box.End().OK().Omits("not guarded"); name == "loop" {
					said.Says("held")
				}
			})
		})
	}
}

func TestGuardingLaterInterruptsNoSystemCall(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	bothWays(t, beforeLater, func(w world) {
		box := w.BackgroundOf(rig.Binary, `python3 -c 'import ctypes; c = ctypes.CDLL(None); open("waits", "w")
c.epoll_wait(c.epoll_create1(0), ctypes.create_string_buffer(16), 1, -1); open("interrupted", "w")' & until test -e waits; do sleep .02; done`)
		w.host(laterCheckouts["pull"].script + `;` + laterCheckouts["nested"].script + `;` + laterCheckouts["worktree"].script).OK()
		w.host(`sleep .5`).OK()
		rig.Eventually(w.T, "the guard", func() bool { return box.Exec(`test ! -w .claude/worktrees/x/.git`).Status == 0 })
		w.host(`test ! -e interrupted`).OK()
	})
}
