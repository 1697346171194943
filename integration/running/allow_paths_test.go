//go:build linux

package running

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestAllowFolders(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/work/lib/file", "lib")
	w.Write("~/store/data/file", "data")
	w.Symlink("store/data", "~/data")
	box := w.Background()
	box.Exec("cat ../lib/file").Fails("No such file")

	w.Nsbox("allow", "--ro", "../lib").OK().Says("now has --ro " + w.Path("~/work/lib"))
	box.Exec("cat ../lib/file").Prints("lib")
	box.Exec("touch ../lib/new").Fails("Read-only file system")
	w.Nsbox("allow", "--rw", "~/data", "--ro", "~/data/file", "--ro", "../lib/file:/mnt/moved").OK()
	box.Exec("echo new >~/data/new; cat ~/data/file /mnt/moved").Prints("datalib")
	box.Exec("echo >~/data/file").Fails("Read-only file system")
	w.Sh("cat ~/store/data/new").Prints("new")

	w.Nsbox("allow", "--rw", "../lib").OK()
	w.Nsbox("allow", "--rw", "../lib").OK()
	box.Exec("touch ../lib/new; nsbox why ../lib").OK().Says("writable")
	box.End().OK().Quiet()
	w.Box("cat ../lib/file").Fails("No such file")
}

func TestGrantedReadOnlyHoldsInANestedNamespace(t *testing.T) {
	t.Parallel()
	rig.Need(t, "unshare")
	w := rig.New(t)
	w.Mkdir("~/ro")
	w.Mkdir("~/rw")
	box := w.Background("--nested")
	w.Nsbox("allow", "--ro", "~/ro", "--rw", "~/rw").OK()
	lift := func(dir string) rig.Result {
		return box.Exec("unshare -Urm sh -c 'mount -o remount,bind,rw " + dir + "; touch " + dir + "/new'")
	}
	lift("~/rw").OK()
	lift("~/ro").Fails("Read-only file system")
}

func TestGrantedHomeKeepsEveryProtection(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/notes", "notes")
	w.Write("~/private/key", "key")
	w.Write(".env", "secret")
	w.Sh("git init -q; mkdir -p .git/hooks").OK()
	box := w.Background("--hide", ".env", "--hide", "~/private")
	w.Nsbox("allow", "--rw", "~").OK()
	box.Exec("cat ~/notes; touch ~/new new").Prints("notes")
	w.Sh("ls ~/new new").OK()
	for _, read := range []string{"cat ~/private/key", "cat ~/work/app/.env", "ls ~/.local/state/nsbox", "cat ~/.config/nsbox/config.toml"} {
		w.Sh(read).OK()
		box.Exec(read).Fails("Permission denied")
	}
	box.Exec("touch ~/work/app/.git/hooks/pre-commit").OK()
	box.Exec("mv ~/.local ~/elsewhere").Fails("busy")
	box.End().OK().Quiet()
	w.Sh("test ! -e .git/hooks/pre-commit").OK()
}

func TestBadGrantsChangeNothing(t *testing.T) {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/.ssh/id", "key")
	w.Write("~/good/file", "")
	w.Write(".env", "secret")
	w.Sh("git init -q; mkdir -p .git/hooks").OK()
	box := w.Background("--hide", ".env", "--net", "none")
	box.Exec("ln -s ~/.ssh docs").OK()
	for says, args := range map[string][]string{
		"link":                {"--ro", "docs"},
		"nsbox's state":       {"--rw", "~/.local/state/nsbox/boxes"},
		"no such file":        {"--ro", "~/missing"},
		"root folder":         {"--ro", "/"},
		"stays hidden":        {"--ro", ".env"},
		"stays read-only":     {"--rw", ".git/hooks"},
		"has no network":      {"example.com"},
		"does not apply":      {"--timeout", "1"},
		"cannot read the env": {"--env-file", "~/missing"},
		"cannot take port":    {"--publish", "none"},
	} {
		w.Nsbox(append([]string{"allow", "--save", "--ro", "~/good"}, args...)...).Exits(125).Says(says, "hint:")
	}
	box.Exec("test ! -e ~/good; test ! -e ~/.ssh/id").OK()
	w.Box("test ! -e ~/good").OK()
}

func TestGrantedFolderCountsAsTheBoxs(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	lib := w.Mkdir("~/work/lib")
	w.Box("echo >made", "--project", lib, "--snapshot").OK()
	box := w.Background()
	w.Nsbox("allow", "--rw", lib).OK()
	w.Sh("tr '\\0' '\\n' <" + registry + "/" + box.ID).Says(lib + "\n")
	w.Nsbox("undo", "--yes", "--project", lib).OK()
	box.Exec("echo {} | /.nsbox/bin/nsbox hook prompt").OK().Says("went back to the start of session 1")
	box.End().OK()
}

func TestNoGrantShowsAMovedFile(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write(".env", "secret")
	w.Write("~/data/key", "secret")
	box := w.Background("--nested", "--hide", "/.env", "--hide", "~/data/key")
	// A move from outside has the same effect as one from a nested namespace.
	w.Sh("mv .env harmless").OK()
	w.Nsbox("allow", "--ro", "~/work").Exits(125).Says("was moved")
	box.Exec("cd; cat work/app/harmless").Fails("Permission denied").Omits("secret\n")
	w.Sh("mv harmless .env").OK()

	w.Nsbox("allow", "--rw", "~/data").OK()
	w.Sh("mv ~/data/key ~/data/harmless").OK()
	box.End().OK().Says("data/key", "was moved")
}

func TestYourOwnRenameStays(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("key", "secret")
	box := w.Background("--hide", "key")
	w.Sh("mv key old").OK()
	box.End().OK().Quiet()
	w.Sh("ls").Prints("old")
}

func TestSavedGrants(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/work/lib/file", "lib")
	w.Write("~/work/\"odd\" dir/file", "odd")
	box := w.Background()
	w.Nsbox("allow", "--save", "--ro", "../lib").OK().Says("nsbox/grants/app-")
	box.End()
	const file = "~/.local/state/nsbox/grants/*.toml"
	w.Sh("echo '# my note' >>$(echo " + file + "); sed -i 's/$/\\r/' " + file).OK()

	w.Nsbox("allow", "example.com").Exits(125).Says("no box is running", "--save")
	w.Nsbox("allow", "--save", "not a host").Exits(125)
	w.Nsbox("allow", "--save", "example.com", "--ro", `../"odd" dir`, "--ro", "../lib", "--publish", "3000").OK()
	w.Sh("grep -c -e work/lib -e 'my note' " + file).Prints("2")
	w.Box("cat ../*/file").Prints("oddlib")
	w.Box("cat "+file, "--rw", "~").Fails("nsbox/grants")
	w.Box("cat ../lib/file", "--project", w.Mkdir("~/work/other")).Fails("No such file")
	w.Nsbox("why", "../lib").OK().Says("nsbox/grants/app-")

	// A grant never narrows: the mode stays the default, and every port is still published.
	w.Sh("nsbox run --dry-run | awk '$1 == \"net\" { print $2 }'").Prints("public")
	w.Sh("nsbox run --dry-run --net allow | grep example.com").OK().Says("nsbox/grants/app-")
	w.Sh("nsbox run --dry-run --net allow | awk '$1 == \"publish\" { print $2 }'").OK().Says("all")

	w.Sh("echo 'timeout = 1' >>$(echo " + file + ")").OK()
	w.Box("true").Exits(125).Says("timeout is not a grant", "nsbox/grants/app-")
}

func TestTheReadmeFollowsGrants(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	box := w.Background("--net", "allow")
	w.Nsbox("allow", "--rw", w.Mkdir("~/notes")).OK()
	box.Exec("cat /.nsbox/README.md").Says(w.Path("~/notes")).Omits("example.com")
	w.Nsbox("allow", "example.com").OK()
	box.Exec("cat /.nsbox/README.md").Says(w.Path("~/notes"), "only example.com")
	box.Exec("echo >>/.nsbox/README.md").Fails("Read-only file system")
}

func TestTheUsualStateIsHiddenBesideAnother(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Nsbox("allow", "--save", "example.com").OK()
	const widen = `echo 'rw = ["/opt"]' >>$(echo ~/.local/state/nsbox/grants/*.toml)`
	w.Setenv("XDG_STATE_HOME", w.Path("~/other"))
	w.Box(widen, "--rw", "~").Fails("Permission denied")
	w.Box("true", "--rw", "~/.local/state/nsbox/grants").Exits(125).Says("nsbox's state")
	w.Sh(widen).OK()
}
