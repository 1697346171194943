package view

import (
	"maps"
	"path"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/repo"
)

// emptyView has no real files, so each submodule is one that git is still making.
func emptyView(t testing.TB) *policy {
	return &policy{real: layer{fd: -1, path: t.TempDir()}}
}

func TestRules(t *testing.T) {
	v := emptyView(t)
	for want, paths := range map[repo.Rule]string{
		repo.Shared: `objects/ab/cd logs/HEAD COMMIT_EDITMSG info/exclude rebase-merge/done lfs/objects/ab/cd modules/a/b/objects/pack/p
			worktrees/w/logs/HEAD worktrees/w/modules/a/logs/HEAD logs/refs/heads/config`,
		repo.Checked: `HEAD HEAD.lock index config CONFIG config.worktree ORIG_HEAD refs/heads/config packed-refs reftable/tables.list
			rebase-merge/git-rebase-todo worktrees/w/commondir worktrees/w/gitdir modules/a/b/config modules/a/modules/b/HEAD`,
		repo.Private: `hooks/pre-commit commondir description info/attributes remotes/origin objects/info/alternates objects/info/Alternates
			sharedindex.1 Index modules/config modules/a/b/hooks/logs/x modules/a/commondir lfs/config rr-cache/x`,
		repo.Refused: `objects refs rebase-merge rebase-merge/Strategy reftable/TABLES.list modules/a/refs/heads/config
			modules/a/logs/x/objects modules/a/logs/x/hooks/pre-commit`,
	} {
		for p := range strings.FieldsSeq(paths) {
			if got := v.locate(p).file; got != want {
				t.Errorf("the file %s has the rule %d, want %d", p, got, want)
			}
		}
	}
}

// Beneath modules any folder may come to be a git directory, so none shares a config or a hook.
func FuzzLocate(f *testing.F) {
	for _, seed := range []string{"a", "a/b", "a/refs/heads", "a/worktrees/w", "a/modules/b/logs", "a/lfs/objects"} {
		f.Add(seed)
	}
	v := emptyView(f)
	f.Fuzz(func(t *testing.T, folder string) {
		folder = path.Join("modules", path.Join("/", folder))
		for _, name := range []string{"config", "hooks/pre-commit", "commondir"} {
			if p := v.locate(folder + "/" + name); p.file == repo.Shared || p.use.Class == repo.Ref {
				t.Errorf("the box can write %q", p.path)
			}
		}
	})
}

var (
	id = strings.Repeat("\x11", 20)
	// records are a symbolic ref, a branch, and a deleted branch that shares a prefix with that one.
	records = "\x00\x23HEAD\x00\x0crefs/heads/a" + "\x00\x61refs/heads/a\x00" + id + "\x0b\x08b\x00"
	table   = "REFT\x01" + strings.Repeat("\x00", 19) + "r\x00\x00" + string(rune(28+len(records)+5)) + records + "\x00\x00\x1c\x00\x01"
)

func TestParseTable(t *testing.T) {
	want := refValues{"HEAD": "refs/heads/a", "refs/heads/a": strings.Repeat("11", 20), "refs/heads/b": ""}
	if got := parseTable([]byte(table), maxData); !maps.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}

func FuzzParseTable(f *testing.F) {
	f.Add([]byte(table))
	f.Fuzz(func(t *testing.T, data []byte) {
		const room = 2 * maxRefCost
		size := 0
		for name, value := range parseTable(data, room) {
			size += len(name) + len(value)
		}
		if size > room {
			t.Errorf("the refs take %d bytes", size)
		}
	})
}
