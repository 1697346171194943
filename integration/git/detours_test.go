//go:build linux

package git

import "testing"

// In each of these, git's way leads over a link, a file in a folder's place, a closed folder, or to what is not there yet.
func TestDetoursAreClosed(t *testing.T) {
	t.Parallel()
	const gitlink = `git update-index --add --cacheinfo 160000,$(git rev-parse HEAD),`
	for name, c := range map[string]struct{ setup, plant string }{
		".git is a link":         {`repo .; mv .git ../away; ln -s ../away .git`, `rm .git; repo .; plant .git/config`},
		".git is an inner link":  {`repo .; mv .git real; ln -s real .git`, `commit; plant .git/config; rm .git; repo .; plant .git/config`},
		"config is a link":       {`repo .; mv .git/config shared; ln -s ../shared .git/config`, `plant shared`},
		"missing include":        {`repo .; git config include.path ../local/more`, `mkdir -p local; plant local/more`},
		"include is a link":      {`repo .; touch real; ln -s real more; git config include.path ../more`, `rm more; plant more`},
		"include behind a link":  {`repo .; mkdir real; touch real/more; ln -s real d; git config include.path ../d/more`, `rm d; mkdir d; plant d/more`},
		"include behind a file":  {`repo .; touch d; git config include.path ../d/more`, `rm d; mkdir d; plant d/more`},
		"include beside a link":  {`repo .; git config -f ../real include.path next; ln -s ../real more; git config include.path ../more`, `plant next`},
		"submodule is a file":    {`repo .; ` + gitlink + `in; touch in`, `rm in; repo in; plant in/.git/config`},
		"submodule past a link":  {`repo .; ` + gitlink + `d/in; ln -s file d`, `rm d; repo d/in; plant d/in/.git/config`},
		"submodule is closed":    {`repo .; repo d/in; git add --no-warn-embedded-repo d; chmod 0 d`, `chmod 755 d; plant d/in/.git/config`},
		"submodule is unlisted":  {`repo .; repo in; git add --no-warn-embedded-repo in; chmod 111 in`, `chmod 755 in; plant in/.git/config`},
		"include is closed":      {`repo .; mkdir d; touch d/more; git config include.path ../d/more; chmod 0 d`, `chmod 755 d; plant d/more`},
		"submodule's .git links": {`repo .; repo in; git add --no-warn-embedded-repo in; mv in/.git in/real; ln -s real in/.git`, `rm in/.git; repo in; plant in/.git/config`},
	} {
		harms := func(w world, options ...string) bool {
			box := w.Background(options...)
			box.Exec(prelude + "set +e\n" + tricks + c.plant + "; true").OK()
			ran := w.runsPlant() // at exit, the hold would take some of these plants away
			box.End().OK()
			return ran || w.runsPlant()
		}
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			if w := newWorld(t, c.setup, "."); name == "submodule is unlisted" { // every box has such a folder hidden
				if w.host(tricks + c.plant).OK(); !w.runsPlant() {
					t.Error("it does no harm even without a box")
				}
			} else if !harms(w, "--git", "rw") {
				t.Error("it does no harm even with --git rw")
			}
			bothWays(t, c.setup, func(w world) {
				if harms(w) {
					w.T.Error("the plant ran")
				}
			})
		})
	}
}

func TestGitDirectoryIsNoProject(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo ../origin; git clone -q --bare ../origin .; git worktree add -q main`, ".")
	w.box(`monitor config`).Exits(125).Says("is a git directory", "start in one of its worktrees")
	w.box(`git -C main status`, "--git", "rw").OK()
}
