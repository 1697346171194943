package repo

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// world is a throwaway folder with a project, a home and a state folder.
type world struct {
	testing.TB
	root, project, state string
}

// prelude defines what the scripts share. $EVIL leaves the file $MARK.
const prelude = `set -e
repo() { git init -q "$@"; (cd "$1"; echo 1 >file; git add file; git commit -qm first); }
hook() { mkdir -p "$1/hooks"; printf '#!/bin/sh\n%s\n' "$EVIL" >"$1/hooks/${2:-pre-commit}"; chmod +x "$1/hooks/${2:-pre-commit}"; }
monitor() { git config -f "$1" core.fsmonitor "$EVIL"; }
submodule() { repo "$ROOT/lib"; git submodule -q add "$ROOT/lib" "${1:-sub}"; git commit -qm sub; }
commit() { git commit -q --allow-empty -m next; }
`

func newWorld(t testing.TB, setup string) *world {
	t.Helper()
	if _, err := exec.LookPath("git"); err != nil {
		if os.Getenv("CI") == "true" {
			t.Fatal(err)
		}
		t.Skip(err)
	}
	root, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = exec.Command("chmod", "-R", "u+rwx", root).Run() })
	w := &world{t, root, root + "/project", root + "/state"}
	check(t, os.Mkdir(w.project, 0o755))
	check(t, os.WriteFile(root+"/gitconfig", []byte("[user]\nname=T\nemail=t@example.com\n[init]\ndefaultBranch=main\n"+
		"[protocol \"file\"]\nallow=always\n[protocol \"ext\"]\nallow=always\n[gc]\nautoDetach=false\n[maintenance]\nauto=false\n"), 0o644))
	w.sh(setup)
	return w
}

func (w *world) env() []string {
	return []string{
		"PATH=/usr/local/bin:/usr/bin:/bin", "HOME=" + w.root + "/home", "GIT_CONFIG_GLOBAL=" + w.root + "/gitconfig", "GIT_CONFIG_NOSYSTEM=1",
		"GIT_CEILING_DIRECTORIES=" + filepath.Dir(w.root), "GIT_EDITOR=true", "LC_ALL=C",
		"ROOT=" + w.root, "MARK=" + w.root + "/mark", "EVIL=touch " + w.root + "/mark; true",
	}
}

func (w *world) try(script string) (string, error) {
	cmd := exec.Command("sh", "-c", prelude+script)
	cmd.Dir, cmd.Env = w.project, w.env()
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (w *world) sh(script string) string {
	w.Helper()
	out, err := w.try(script)
	if err != nil {
		w.Fatalf("%s: %v\n%s", script, err, out)
	}
	return strings.TrimSpace(out)
}

func (w *world) plan(mode Mode, writable ...string) *Plan {
	w.Helper()
	p, err := NewPlan(w.project, os.Getenv("HOME"), mode, writable)
	check(w, err)
	return p
}
