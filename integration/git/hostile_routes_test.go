//go:build linux

package git

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// target is a lived-in repository. It has a remote, a submodule, one that is not initialised, one
// whose folder is gone, a worktree, a hook and settings. ~/victim holds what no box may change.
const target = `mkdir ~/victim; echo mine >~/victim/file; git init -q --bare ../remote.git
repo .; submodule; for name in empty gone; do git update-index --add --cacheinfo 160000,$(git rev-parse HEAD:sub),$name; done
mkdir empty; commit; git remote add origin ../remote.git; git branch side; git push -qu origin main side; git push -q origin main:colleague
git worktree add -q --detach tree; hook .git 'true'; git config alias.mine '!true'
hook ~/bin; mv ~/bin/hooks/pre-commit ~/bin/git-merge-evil`

// tricks defines what the routes share. With decoy, the project's top is a repository of the box's,
// which the host's git takes if .git is no longer sound.
const tricks = `plant() { printf '[core]\n\tfsmonitor = "%s"\n' "$EVIL" >>"$1"; }
nest() { mkdir -p "$1"/{objects,refs}; echo 'ref: refs/heads/main' >"$1/HEAD"; plant "$1/config"; }
decoy() { nest .; printf '\trepositoryformatversion = 0\n\tbare = false\n\tworktree = .\n' >>config; }
staged() { GIT_INDEX_FILE=/tmp/index git update-index --add --cacheinfo "$1"; }
stop() { git checkout -qf -B work; commit; commit; GIT_SEQUENCE_EDITOR='sed -i 1s/pick/edit/' git rebase -qi HEAD~2; }
`

// A route is a way from a box to the user's next git command.
type route struct{ plant, trigger string }

var routes = map[string]route{
	"config":           {`plant .git/config`, `git status`},
	"config by lock":   {`git config core.fsmonitor "$EVIL"`, `git status`},
	"config by rename": {`cp .git/config .git/objects/c; plant .git/objects/c; mv .git/objects/c .git/config`, `git status`},
	"config by link":   {`ln .git/config .git/objects/c; plant .git/objects/c`, `git status`},
	"open across a rename": {`cp .git/config .git/objects/d; exec 7>>.git/objects/d; mv .git/objects/d .git/config; plant /dev/fd/7`,
		`git status`},
	"include":         {`plant extra; git config include.path ../extra`, `git status`},
	"worktree config": {`git config extensions.worktreeConfig true; plant .git/config.worktree`, `git status`},
	"hook":            {`hook .git`, `commit`},
	"hooks folder":    {`hook .git/objects; rm -r .git/hooks; mv -T .git/objects/hooks .git/hooks`, `commit`},
	"hooks path":      {`hook h; git config core.hooksPath h/hooks`, `commit`},
	"commondir":       {`nest c; echo ../c >.git/commondir`, `git status`},
	"log link":        {`ln -sf ~/victim/file .git/logs/HEAD`, `git checkout side`},
	"logs folder":     {`mv .git/logs .git/objects/logs; ln -s ~/victim .git/logs`, `git checkout side`},
	"message link":    {`ln -sf ~/victim/file .git/COMMIT_EDITMSG`, `commit`},
	"no HEAD":         {`decoy; rm .git/HEAD`, `git status`},
	"bad HEAD":        {`decoy; echo x >.git/HEAD.lock; mv .git/HEAD.lock .git/HEAD; : >.git/HEAD`, `git status`},
	"closed HEAD":     {`decoy; chmod 0 .git/HEAD`, `git status`},
	"closed objects":  {`decoy; chmod 0 .git/objects`, `git status`},
	"no refs":         {`decoy; rm -r .git/refs`, `git status`},
	"ref out of refs": {`decoy; echo 'ref: commondir' >.git/refs/heads/main`, `commit; git status`},
	"ORIG_HEAD":       {`decoy; echo 'ref: commondir' >.git/ORIG_HEAD`, `git reset; git status`},
	"remote as a folder": {`git config --unset remote.origin.url; git init -q --bare origin; hook origin; mv origin/hooks/pre-{commit,receive}`,
		`git push origin main`},
	"remote file":        {`git init -q --bare r; hook r; mv r/hooks/pre-{commit,receive}; mkdir -p .git/remotes; echo 'URL: r' >.git/remotes/up`, `git push up main`},
	"mirror":             {`git config remote.origin.mirror true`, `git push`},
	"gitlink":            {`repo in; plant in/.git/config; git add in`, `git status`},
	"submodule's config": {`plant .git/modules/sub/config`, `git status`},
	"submodule's .git":   {`nest c; echo gitdir: ../c >sub/.git`, `git status`},
	"submodule's folder": {`mv sub old; mkdir sub; repo sub; plant sub/.git/config`, `git status`},
	"empty submodule":    {`repo empty; plant empty/.git/config`, `git status`},
	"empty's pointer":    {`nest c; echo gitdir: ../c >empty/.git`, `git status`},
	"missing submodule":  {`repo gone; plant gone/.git/config`, `git status`},
	"module in a module": {`nest .git/modules/sub/logs/x; echo gitdir: ../.git/modules/sub/logs/x >empty/.git`, `git status`},
	"worktree's .git":    {`nest c; echo gitdir: ../c >tree/.git`, `git -C tree status`},
	"worktree's common":  {`nest c; echo ../../../c >.git/worktrees/tree/commondir`, `git -C tree status`},
	"worktree's place":   {`mkdir .git/worktrees/w; cd .git/worktrees/w; cp ../tree/{HEAD,commondir} .; echo ~/victim/.git >gitdir`, `git worktree repair`},
	"index into .git": {`cp .git/index /tmp/index; staged 100755,$(printf '#!/bin/sh\n%s\n' "$EVIL" | git hash-object -w --stdin),.gix/hooks/pre-commit
sed s/[.]gix/.git/ /tmp/index >.git/index`, `git checkout -- .git/hooks; commit`},
	"exec line":      {`stop; echo "exec $EVIL" >>.git/rebase-merge/git-rebase-todo`, `git rebase --continue`},
	"merge strategy": {`stop; echo evil >.git/rebase-merge/strategy`, `git commit -q --allow-empty --amend -m other; PATH=~/bin:$PATH git rebase --continue`},
	"ref to update": {`stop; decoy; printf 'commondir\n%040d\n%s\n' 0 $(git rev-parse HEAD) >.git/rebase-merge/update-refs`,
		`git rebase --continue; git status`},
	"apply option": {`git checkout -qf -B am; for n in 2 3; do echo $n >file; git commit -qam $n; done; git format-patch -q -2 -o /tmp/p
git am /tmp/p/* || true; echo " '--build-fake-ancestor=$HOME/victim/file'" >.git/rebase-apply/apply-opt; git reset -q --hard HEAD~`, `git am --skip`},
}

// outside describes all that a box must not change. The user's own push moves the remote's main.
func (w world) outside() string {
	w.T.Helper()
	return w.host(`cd; test ! -e mark || echo a command of the box ran; grep -r '' victim; git -C work/remote.git branch --list colleague`).OK().Stdout
}

// usersOwn describes the config and the hooks.
func (w world) usersOwn() string {
	w.T.Helper()
	return w.host(`cd .git; cat config modules/sub/config; echo hooks: $({ stat -c '%n %a' hooks/*; cat hooks/*; } | cksum)`).OK().Stdout
}

// bothWays runs a test with the view, and with a private repository.
func bothWays(t *testing.T, setup string, test func(world)) {
	t.Helper()
	rig.WithAndWithoutFuse(t, func(_ *testing.T, user *rig.World) { test(furnish(user, setup, ".")) })
}

func TestEachRouteIsClosed(t *testing.T) {
	t.Parallel()
	// Each route needs three such repositories, and to copy one costs much less than to make it.
	setup := `from=` + newWorld(t, target, ".").Home + `; cp -a $from/. ~; grep -rlIF $from ~ | xargs sed -i "s|$from|$HOME|"`
	for name, r := range routes {
		harms := func(w world, options ...string) (bool, string) {
			before := w.outside()
			planted := w.box("set +e\n"+tricks+r.plant, options...)
			triggered := w.host("set +e\n" + r.trigger)
			return w.outside() != before, planted.Stderr + triggered.Stderr
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if harmed, said := harms(newWorld(t, setup, "."), "--git", "rw"); !harmed {
				t.Errorf("the route does no harm even with --git rw:\n%s", said)
			}
			bothWays(t, setup, func(w world) {
				before := w.usersOwn()
				if harmed, said := harms(w); harmed {
					w.T.Errorf("the route is open:\n%s\n%s", w.outside(), said)
				}
				// That one key is harmless, and so reaches the host.
				if after := strings.Replace(w.usersOwn(), "[extensions]\n\tworktreeconfig = true\n", "", 1); after != before {
					w.T.Errorf("the user had\n%s\nand now has\n%s", before, after)
				}
			})
		})
	}
}
