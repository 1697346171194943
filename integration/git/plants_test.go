//go:build linux

package git

import (
	"testing"
)

const nested = `repo in; git add --no-warn-embedded-repo in; monitor in/.git/config`

func TestPlants(t *testing.T) {
	t.Parallel()
	for name, p := range map[string]struct{ setup, dir, script string }{
		"hook":               {`repo .`, ".", `hook .git`},
		"hook-less":          {`repo . --template=`, ".", `hook .git`},
		"unborn":             {`git init -q --template=`, ".", `hook .git; monitor .git/config`},
		"no repository":      {``, ".", `repo .; hook .git; monitor .git/config`},
		"fsmonitor":          {`repo .`, ".", `monitor .git/config`},
		"commondir":          {`repo .`, ".", `cp -r .git c; monitor c/config; echo ../c >.git/commondir`},
		"swapped .git":       {`repo .`, ".", `cp -r .git c; monitor c/config; mv .git old; mv c .git`},
		"staged repository":  {`repo .`, ".", nested},
		"submodule's config": {`repo .; submodule`, ".", `monitor .git/modules/sub/config`},
		"from a worktree":    {linked, "../linked", `git config core.fsmonitor "$EVIL"`},
		"worktree's pointer": {linked, "../linked", `repo c; monitor c/.git/config; echo gitdir: c/.git >.git`},
		"from a submodule":   {`repo .; submodule`, "sub", `git config core.fsmonitor "$EVIL"`},
	} {
		for _, mode := range []string{"rw", "guard", "ro"} {
			t.Run(name+"/"+mode, func(t *testing.T) {
				t.Parallel()
				w := newWorld(t, p.setup, p.dir)
				r := w.box(p.script, "--git", mode)
				if mode == "rw" {
					r.OK().Quiet()
				} else if r.Status >= 125 && r.Status <= 127 {
					t.Fatalf("the plant was never tried: %v", r)
				}
				if ran := w.runsPlant(); ran != (mode == "rw") {
					t.Errorf("the plant ran: %v, after %v", ran, r)
				}
			})
		}
	}
}

func TestAGuardedSettingStaysInTheBox(t *testing.T) {
	t.Parallel()
	bothWays(t, `repo .`, func(w world) {
		w.box(`git config user.name Agent; monitor .git/config`).OK().Says("core.fsmonitor", "nsbox allow")
		w.host(`git config user.name; ! git config core.fsmonitor`).Prints("Agent")
		w.box(`git config core.fsmonitor`).Prints("touch ~/mark; true")
	})
}

// An undo of an undo must not give the host what stayed in the box.
func TestUndoRestoresNoPlant(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.box(`rm file; monitor .git/config`, "--snapshot").OK().Says("core.fsmonitor")
	w.host(`nsbox undo --yes; nsbox undo --yes; test ! -e file`).OK()
	if w.runsPlant() {
		t.Error("the plant ran")
	}
}
