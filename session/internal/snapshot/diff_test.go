package snapshot

import (
	"errors"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

func TestGitIsSummarizedAsRefs(t *testing.T) {
	needGit(t)
	f := newFixture(t, Options{})
	f.write("a", "1")
	first := f.sh("git init -q -b main; git add a; git commit -qm one; git branch gone; git branch stays; git rev-parse HEAD")
	equal(t, "git status is no change", f.session(func() { f.sh("touch -d 2001-01-01 a; git status") }).Empty(), true)
	var second string
	summary := f.session(func() {
		second = f.sh("git commit -qm two --allow-empty; git branch -qD gone; git gc -q; git checkout -qb new; git rev-parse HEAD")
		f.sh("mkfifo .git/refs/pipe")
	})
	equal(t, "only git", summary.Git > 0 && summary.Changed+summary.Added+summary.Deleted+len(summary.Risky) == 0, true)
	d := f.diff(0)
	equal(t, "files listed", len(d.Changes), 0)
	equal(t, "refs", d.Repositories[0].Refs, []compare.Ref{{Name: "HEAD", Old: "refs/heads/main", New: "refs/heads/new"},
		{Name: "refs/heads/gone", Old: first, New: ""}, {Name: "refs/heads/main", Old: first, New: second}, {Name: "refs/heads/new", Old: "", New: second}, {Name: "refs/pipe", Old: "", New: "?"}})
	equal(t, "a named file is listed", f.diff(0, ".git/HEAD").Changes[0].Path, ".git/HEAD")
	f.undo(0)
	equal(t, "HEAD", f.sh("git fsck --strict --no-dangling 2>/dev/null; git rev-parse HEAD"), first)
}

func TestRiskyFiles(t *testing.T) {
	risky := []string{".claude/settings.json", ".claude/settings.local.json", ".mcp.json", "opencode.json", ".opencode/plugin/x.js",
		".codex/config.toml", ".gemini/settings.json", ".cursor/hooks.json", ".cursor/mcp.json", ".cursor/worktrees.json",
		".vscode/tasks.json", ".envrc", "sub/.envrc", "tools/hooks/pre-commit", "nested/.git/config", "nested/.git/hooks/post-checkout",
		"sub/.git", ".git/hooks/pre-push", ".git/commondir", ".git/modules/m/config", "scripts/env.sh", ".codex/CACHEDIR.TAG"}
	harmless := []string{".claude/notes.md", "settings.json", ".vscode/extensions.json", "x.envrc", "tools/hooks2/x", "scripts/other.sh",
		"nested/.git/hooks/pre-push.sample", ".git/refs/heads/config", ".git/config"}
	f := newFixture(t, Options{Risky: func(*project.Project) (globs, paths []string) {
		return nil, []string{"tools/hooks/", "/elsewhere"}
	}})
	f.sh("mkdir linked; ln -s ../scripts/env.sh linked/.envrc")
	summary := f.session(func() {
		for _, path := range slices.Concat(risky, harmless) {
			f.write(path, cacheTag)
		}
		f.sh("ln -s ../outside linked/.vscode")
	})
	equal(t, "risky", slices.Sorted(slices.Values(summary.Risky)), slices.Sorted(slices.Values(append(risky, "linked/.vscode"))))
}

func TestChoiceOfSession(t *testing.T) {
	f := newFixture(t, Options{})
	_, err := f.Diff(t.Context(), Query{})
	equal(t, "no session", errors.Is(err, ErrNoSession), true)
	f.session(func() { f.write("a", "1") })
	f.session(func() {})
	f.session(func() {})
	d := f.diff(0)
	equal(t, "latest, and the hint", []int{d.Session.ID, len(d.Changes), d.Earlier.ID, d.Earlier.Added}, []int{3, 0, 1, 1})
	equal(t, "an empty undo makes no session", f.undo(0).ID, 0)
	equal(t, "changes since the first", len(f.diff(1).Changes), 1)
	_, err = f.Diff(t.Context(), Query{ID: 9})
	wantError(t, err, "no such session: 9", "nsbox sessions")
}
