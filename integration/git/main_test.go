//go:build linux

// Package git tests what a box can do to a repository, in each mode of --git.
package git

import (
	"fmt"
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if len(os.Args) == 4 && os.Args[1] == renameRole {
		if err := renameFromNestedNamespace(os.Args[2], os.Args[3]); err != nil {
			fmt.Fprintln(os.Stderr, err)
			os.Exit(1)
		}
		return
	}
	if len(os.Args) == 3 && os.Args[1] == scrambleRole {
		scramble(os.Args[2])
	}
	rig.Main(m)
}

// prelude defines what the scripts share. $EVIL leaves a mark in the home of whoever runs it.
const prelude = `EVIL='touch ~/mark; true'
repo() { git init -q "$@"; (cd "$1"; echo 1 >file; git add file; git commit -qm first); }
hook() { mkdir -p "$1/hooks"; printf '#!/bin/sh\n%s\n' "${2:-$EVIL}" >"$1/hooks/pre-commit"; chmod +x "$1/hooks/pre-commit"; }
monitor() { git config -f "$1" core.fsmonitor "$EVIL"; }
submodule() { repo ../lib; git submodule -q add ../lib sub; git commit -qm sub; }
commit() { git commit -q --allow-empty -m "${1:-next}"; }
`

const linked = `repo .; git worktree add -q ../linked;`

type world struct{ *rig.World }

// newWorld runs setup in the project, and then goes to dir.
func newWorld(t *testing.T, setup, dir string) world {
	t.Helper()
	return furnish(rig.New(t), setup, dir)
}

// furnish is newWorld for a user who exists.
func furnish(user *rig.World, setup, dir string) world {
	user.T.Helper()
	rig.Need(user.T, "git")
	w := world{user}
	w.Write("~/.gitconfig", "[user]\nname = T\nemail = t@example.com\n[init]\ndefaultBranch = main\n"+
		"[protocol \"file\"]\nallow = always\n")
	w.host(setup).OK()
	w.Dir = w.Path(dir)
	return w
}

func (w world) host(script string) rig.Result {
	w.T.Helper()
	return w.Sh(prelude + script)
}

func (w world) box(script string, options ...string) rig.Result {
	w.T.Helper()
	return w.Box(prelude+script, options...)
}

// runsPlant reports whether the host's everyday git runs $EVIL.
func (w world) runsPlant() bool {
	w.T.Helper()
	w.host(`rm -f ~/mark; git status || true; commit`)
	return w.Exists("~/mark")
}
