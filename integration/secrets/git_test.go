//go:build linux

package secrets

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTheBoxsExcludesStayInTheBox(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	rig.WithAndWithoutFuse(t, func(t *testing.T, w *rig.World) {
		w.Write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
		w.Sh("git init -q; echo a >a; git add a; git commit -qm first; echo mine >.git/info/exclude").OK()
		w.Write(".env", setting)
		const daily = "echo b >>a; touch new; git stash -qu; git stash pop -q; git add -A; git ls-files | xargs"
		box := w.Background()
		box.Exec("cp .git/info/exclude /tmp/x; ! mv /tmp/x .git/info/exclude 2>&-; " + daily).Prints("a new")

		// The kernel drops a mount whose file is replaced, and a later file needs a later copy.
		w.Sh("sed -i s/mine/later/ .git/info/exclude").OK()
		box.Exec(daily).Prints("a new").Quiet()
		w.Write("api/.env", setting)
		box.Exec("echo {} | /.nsbox/bin/nsbox hook prompt >/dev/null; " + daily).Prints("a new")
		w.Sh("sed -i s/later/last/ .git/info/exclude").OK()
		box.Exec(daily).Prints("a new").Quiet()
		box.End().OK()

		w.Sh("cat .git/info/exclude .env; git status --porcelain").Prints("last\n" + setting + "M  a\nA  new\n?? .env\n?? api/")
		w.Box("cat .git/info/exclude", "--reveal", "*").Prints("last")
		if all := w.Nsbox("allow", "--list").OK().Stdout; strings.Contains(all, "exclude") {
			t.Errorf("the copy is offered:\n%s", all)
		}
	})
}

// A view's device and a socket travel to the box beside the sources of its binds.
func TestGrantOfARepositoryWithSecrets(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	rig.WithAndWithoutFuse(t, func(_ *testing.T, w *rig.World) {
		w.Write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n")
		w.Write("~/a/.env", setting)
		w.Write("~/b/file", "b")
		w.Sh("git init -q ~/a; touch ~/a/file").OK()
		for _, options := range [][]string{nil, {"--nested"}} {
			box := w.Background(options...)
			w.Nsbox("allow", "--rw", w.Path("~/a"), "--ro", w.Path("~/b")).OK()
			box.Exec("cd "+w.Path("~/a")+"; git add -A; git commit -qm x --allow-empty; git config core.pager evil; cat .env ../b/file").OK().Says(masked, "\nb").Omits(secret)
			box.End().OK()
		}
		w.Sh("cd ~/a; git ls-files; git rev-list --count HEAD; ! git config core.pager").Prints("file\n2")
	})
}
