//go:build linux

package held

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const withUpstream = `put .vscode/settings.json one; put .mcp.json one; ` + repository + `
	git clone -q --bare . ../up; git remote add origin ../up; git fetch -q; git branch -qu origin/main; git clone -q ../up ../mate`

// busy keeps a box from resting, so that nothing is the user's for that reason.
const busy = `while :; do sleep .01; done >/dev/null 2>&1 &`

const pull = `pull() { (cd ../mate; git pull -q; echo $1 >.vscode/settings.json; git commit -qam $1; git push -q); git pull -q --no-rebase --no-edit; }; `

func TestTheUsersPullStays(t *testing.T) {
	bothWays(t, withUpstream, func(_ *testing.T, w world) {
		box := w.BackgroundOf(rig.Binary, busy)
		box.Exec(`git switch -qc work; git commit -qm own --allow-empty; git switch -q main`).OK()
		w.Sh(pull + `pull two; sleep 1`).OK()
		box.Exec(`git branch later; echo evil >.mcp.json`).OK()
		w.Sh(pull + `pull three`).OK()
		box.End().OK()
		w.holds(".mcp.json")
		w.Sh(`cat .vscode/settings.json .mcp.json`).Prints("three\none")
		// What the user pulled is not a box's in the next session either.
		box = w.BackgroundOf(rig.Binary, busy)
		w.Sh(`git checkout -q .; ` + pull + `pull four`).OK()
		box.End().OK()
		w.Sh(`cat .vscode/settings.json`).Prints("four")
	})
}

func TestABoxCannotPassForAPull(t *testing.T) {
	t.Parallel()
	const evil = `echo evil >.mcp.json; `
	const forged = evil + `git commit -qam evil; sleep 1; git update-ref -m 'fetch: fast-forward' refs/remotes/origin/main HEAD`
	for name, c := range map[string]struct{ box, user, git, other string }{
		"forged":    {box: forged},
		"unguarded": {box: forged, git: "rw"},
		"another":   {other: "guard"},
		"anotherRW": {other: "rw"},
		"staged":    {box: evil + `git add -A`, user: `git commit -qam mine; git push -q; pull two`},
		"hidden": {box: evil + `git add -A; (until test -e go; do sleep .02; done; sed -i /push/d .git/logs/refs/remotes/origin/main || true; touch done) >/dev/null 2>&1 &`,
			user: `git commit -qam mine; git push -q; touch go; until test -e done; do sleep .02; done; pull two`},
		"written":   {box: evil, user: `git commit -qam mine`},
		"contained": {box: evil + `git commit -qam evil`, user: `git -C ../up fetch -q $PWD main:main; pull two`},
	} {
		t.Run(name, func(t *testing.T) {
			bothWays(t, withUpstream, func(_ *testing.T, w world) {
				var options []string
				if c.git != "" {
					options = []string{"--git", c.git}
				}
				box := w.BackgroundOf(rig.Binary, busy+"\n"+c.box, options...)
				if c.other != "" {
					w.BackgroundOf(rig.Binary, forged, "--git", c.other)
				}
				if name == "contained" {
					w.Nsbox("diff") // a private repository comes home
				}
				w.Sh(pull + c.user).OK()
				box.End().OK()
				w.Sh(`cat .mcp.json`).Prints("one")
			})
		})
	}
}
