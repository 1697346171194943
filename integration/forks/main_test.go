//go:build linux

// Package forks tests --fork, forks, diff --fork, apply and drop.
package forks

import (
	"encoding/json"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

// project returns a user with a repository that has uncommitted and ignored files.
func project(t *testing.T, git ...rig.Git) *rig.World {
	t.Helper()
	rig.Need(t, "git")
	w := rig.New(t)
	for _, g := range git {
		w.UseGit(g)
		w.Write("~/.config/nsbox/config.toml", `env = ["GIT_EXEC_PATH"]`)
	}
	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n[protocol \"file\"]\nallow = always\n")
	w.Write(".gitignore", ".env\ndist/\nnode_modules/\n")
	w.Write(".env", "MODE=1\n")
	w.Write("node_modules/dep/index.js", "dep\n")
	w.Write("src/b", "b\n")
	w.Sh("seq 20 >a; git init -q; git add .; git commit -qm start; echo new >uncommitted").OK()
	return w
}

// in runs a script in a fork.
func in(w *rig.World, name, script string, options ...string) rig.Result {
	w.T.Helper()
	return w.Box(script, append(options, "--fork", name)...)
}

// picture describes all that is in a folder.
func picture(w *rig.World, dir string) string {
	w.T.Helper()
	return w.Sh("cd " + dir + `; find . -printf '%p %y %m %l\n' | sort; find . -type f -print0 | sort -z | xargs -0 sha256sum`).OK().Stdout
}

func wantSame(w *rig.World, dir, before string) {
	w.T.Helper()
	if now := picture(w, dir); now != before {
		w.T.Fatalf("%s has changed from\n%s\nto\n%s", dir, before, now)
	}
}

type status struct {
	Name, Folder string
	Complete     bool
	Size         int64
	Changes      struct{ Changed, Added, Deleted int }
	Boxes        []string
}

func list(w *rig.World) (all []status) {
	w.T.Helper()
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("forks", "--json").OK().Stdout), &all))
	return all
}
