//go:build linux

package git

import (
	"cmp"
	"regexp"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

const nested = `repo in; git add --no-warn-embedded-repo in; monitor in/.git/config`

// refusal matches what the kernel says of a write to a read-only mount, or of a mount point's rename.
var refusal = regexp.MustCompile(`Read-only file system|Device or resource busy`)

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
				} else if !strings.Contains(r.Stderr, "git guard: reverted") {
					r.Fails(cmp.Or(refusal.FindString(r.Stderr), "a refusal by the kernel"))
				}
				if ran := w.runsPlant(); ran != (mode == "rw") {
					t.Errorf("the plant ran: %v, after %v", ran, r)
				}
			})
		}
	}
}

func TestRevertedAtOnceAndKept(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.box(`git config user.name Agent; monitor .git/config; while grep -q fsmonitor .git/config; do sleep .02; done`, "--timeout", "1m").
		OK().Says("core.fsmonitor", "kept as", "--git rw")
	w.host(`git config user.name; git config -f ~/.local/state/nsbox/git/kept/*/*config core.fsmonitor`).Prints("Agent\ntouch ~/mark; true")
}

// An undo of an undo must not bring back what the guard took out.
func TestUndoRestoresNoPlant(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.box(`rm file; monitor .git/config`, "--snapshot").OK().Says("reverted")
	w.host(`nsbox undo --yes; nsbox undo --yes; test ! -e file`).OK()
	if w.runsPlant() {
		t.Error("the plant ran")
	}
}

func TestKilledSessionIsReported(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	box := w.Command(rig.Binary, "run", "sh", "-c", `touch ready; sleep 300`)
	rig.Check(t, box.Start())
	rig.Eventually(t, "the box", func() bool { return w.Exists("ready") })
	rig.Check(t, box.Process.Kill())
	_ = box.Wait() // it was killed
	w.host(`monitor .git/config`).OK()
	w.box(`true`).OK().Says("was killed", "or from you", "before you run git", "core.fsmonitor")
	w.box(`true`).OK().Quiet()
}

func TestClosedStderrDoesNotStopTheRepair(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo .`, ".")
	w.Write("plant", prelude+`until test -e closed; do sleep .02; done;`+nested)
	w.host(`nsbox run bash plant 2>&1 | { exec <&-; touch closed; }; test -d in`).OK()
	if w.runsPlant() {
		t.Error("the plant ran")
	}
}
