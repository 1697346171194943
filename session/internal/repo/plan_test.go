package repo

import (
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
)

func TestLayouts(t *testing.T) {
	t.Parallel()
	const two = linked + `git worktree add -q ../other; git worktree add -q inside`
	for _, c := range []struct {
		setup, project string
		mode           Mode
		writable, want string
	}{
		{`true`, "project", Guarded, "", ""},
		{`repo .`, "project", Guarded, "", "guard project/.git"},
		{`repo .`, "project", ReadOnly, "", "ro project/.git"},
		{`repo .`, "project", ReadWrite, "", ""},
		{two, "project", ReadWrite, "", "pin project/.git/worktrees, ro project/.git/worktrees/linked, ro project/.git/worktrees/other"},
		{linked, "linked", Guarded, "", "rw project/.git, guard project/.git, ro linked/.git"},
		{linked, "linked", Guarded, "project", "guard project/.git, ro linked/.git"},
		{linked, "linked", ReadOnly, "", "ro project/.git, ro linked/.git"},
		{linked + `printf 'gitdir: ../project/.git/worktrees/linked\r\n' >../linked/.git`, "linked", ReadWrite, "", "rw project/.git"},
		{`repo .; submodule a/b`, "project/a/b", ReadWrite, "", "rw project/.git/modules/a/b"},
		{`repo .; submodule a/b`, "project", Guarded, "", "guard project/.git, ro project/a/b/.git"},
		{`repo .; submodule; git submodule -q deinit sub`, "project", Guarded, "", "guard project/.git, unfilled project/sub"},
		{`repo .; repo in; git add --no-warn-embedded-repo in`, "project", ReadOnly, "", "ro project/.git, guard project/in/.git"},
		{`repo .; mkdir src; repo src/in; git add --no-warn-embedded-repo src/in`, "project/src", Guarded, "", "guard project/src/in/.git"},
		{`repo .; touch more; git config include.path ../more`, "project", Guarded, "", "guard project/.git, ro project/more"},
		{`repo .; git init -q --bare r.git; git remote add origin r`, "project", Guarded, "", "guard project/.git, guard project/r.git"},
		{`repo ../other`, "project", Guarded, "other", "guard other/.git"},
		{`git init -q --bare ../other`, "project", Guarded, "other", "guard other"},
		{`repo .; submodule; git -C sub worktree add -q $ROOT/w`, "w", ReadWrite, "", "rw project/.git/modules/sub"},
		{`repo . --separate-git-dir=$ROOT/away --template=`, "project", Guarded, "away", "guard away, ro project/.git"},
		{`echo gitdir: /gone/for/good >.git`, "project", ReadWrite, "", ""},
	} {
		w := newWorld(t, c.setup)
		w.project = w.root + "/" + c.project
		var writable, got []string
		if c.writable != "" {
			writable = []string{w.root + "/" + c.writable}
		}
		p := w.plan(c.mode, writable...)
		for _, m := range p.Mounts {
			word := map[bool]string{false: "ro ", true: "rw "}[m.Writable]
			if m.Kind == mounts.KindPinned {
				word = "pin "
			} else if !m.NoFollow || m.Source != m.Target {
				t.Errorf("%+v", m)
			}
			got = append(got, word+m.Target)
		}
		for _, path := range p.Guarded {
			got = append(got, "guard "+path)
		}
		for _, path := range p.ReadOnly {
			got = append(got, "ro "+path)
		}
		for _, sub := range p.Unfilled {
			got = append(got, "unfilled "+sub.Path)
		}
		if strings.ReplaceAll(strings.Join(got, ", "), w.root+"/", "") != c.want {
			t.Errorf("%v: got %q", c, got)
		}
	}
}

func TestForgedPointers(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo ../victim; cd ../victim; submodule; git worktree add -q ../theirs; git worktree add -q ../project/nested; mkdir ../home`)
	const record = `mkdir -p $1/worktrees/x; echo $PWD/.git >$1/worktrees/x/gitdir; echo $2 >$1/worktrees/x/commondir; echo gitdir: $1/worktrees/x >.git`
	for _, script := range []string{
		`echo gitdir: $ROOT/victim/.git >.git`,
		`echo gitdir: $ROOT/home >.git`,
		`echo gitdir: $ROOT/victim/.git/worktrees/theirs >.git`,
		`echo gitdir: $ROOT/victim/.git/modules/sub >.git`,
		`rm -r nested; ln -s . nested; echo gitdir: $ROOT/victim/.git/worktrees/nested >.git`,
		`set -- fake $ROOT/victim/.git;` + record,
		`mkdir -p a/modules; ln -s $ROOT/victim/.git a/modules/m; echo gitdir: a/modules/m >.git`,
		`set -- $ROOT/victim/.git ../..;` + record, // the box can write worktrees/x
		`set -- $ROOT/victim/.git/worktrees/.git; mkdir $1; cp $1/../../HEAD $1; echo ../.. >$1/commondir; echo gitdir: $1 >.git`,
		`mkfifo .git`, `truncate -s 1T .git`, `echo junk >.git`,
	} {
		w.sh("rm -f .git;" + script)
		_, err := NewPlan(w.project, os.Getenv("HOME"), ReadWrite, []string{w.root + "/victim/.git/worktrees/x", w.root + "/victim/.git/worktrees/.git"})
		if err == nil || !strings.Contains(hint.Text(err), "\nhint: ") {
			t.Errorf("%s: %v", script, err)
		}
	}
}

func TestSubfolder(t *testing.T) {
	t.Parallel()
	w := newWorld(t, `repo "a b"; mkdir -p "a b/c/d"`)
	w.project += "/a b/c/d"
	p := w.plan(Guarded)
	if root := w.root + "/project/a b"; p.Root != root || len(p.Mounts) > 0 || len(p.Notes) != 1 || !strings.Contains(p.Notes[0].Fix, root) {
		t.Errorf("%+v", p)
	}
}

func TestParseMode(t *testing.T) {
	for _, mode := range []Mode{Guarded, ReadOnly, ReadWrite} {
		if got, err := ParseMode(mode.String()); got != mode || err != nil {
			t.Errorf("%v: got %v, %v", mode, got, err)
		}
	}
	if _, err := ParseMode("off"); err == nil {
		t.Error("accepted off")
	}
}

const linked = `repo .; git worktree add -q ../linked;`
