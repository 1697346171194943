package snapshot

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

func (f *fixture) tryRevert(id, turn int, paths ...string) error {
	plan, err := f.PlanRevert(f.t.Context(), Query{ID: id, Turn: turn, Paths: paths})
	if err != nil {
		return err
	}
	defer plan.Close()
	_, err = plan.Apply(f.t.Context())
	return err
}

// turns runs a session with a script for each turn.
func (f *fixture) turns(scripts ...string) {
	f.t.Helper()
	run, err := f.Begin(f.t.Context(), "test")
	f.ok(err)
	for _, script := range scripts {
		_, err = run.Checkpoint(f.t.Context(), script)
		f.ok(err)
		f.sh(script)
	}
	_, err = run.Finish(f.t.Context())
	f.ok(err)
}

// Each case is a path, what one turn does to it, and what a later one does. If they do not conflict, a revert of the
// first has to leave what the second alone would have.
var revertCases = []struct {
	start, first, second string
	conflict             bool
}{
	{"seq 20 >X", "sed -i s/^3$/a/ X", "sed -i s/^15$/b/ X", false},
	{"seq 20 >X", "sed -i s/^3$/a/ X", "chmod 755 X", false},
	{"seq 20 >X", "chmod 600 X", "echo more >>X", false},
	{`printf 'a\0' >X`, `printf 'b\0' >X`, "chmod 700 X", false},
	{"ln -s a X", "ln -sfn b X", ":", false},
	{"echo a >X", "rm X; mkdir X; echo b >X/in", ":", false},
	{"mkdir X; echo b >X/in", "rm -r X; ln -s ../outside X", ":", false},
	{"mkdir -p X/empty; echo b >X/in", "rm -r X", "mkdir -p X; echo c >X/new", false},
	{":", "mkdir X; echo a >X/a", "mkdir -p X; echo b >X/b", false},
	{"mkdir X", "chmod 700 X", "mkfifo X/pipe", false},
	{"echo a >X", ":", "rm X", false},
	{":", "echo a >X", "rm -f X", false},
	{"seq 20 >X", "sed -i s/^3$/a/ X", "sed -i s/^4$/b/ X", true},
	{`printf '1\n2\n3\n4\0' >X`, "sed -i s/1/a/ X", "sed -i s/4/b/ X", true},
	{"ln -s a X", "ln -sfn b X", "ln -sfn c X", true},
	{"echo a >X", "chmod 600 X", "chmod 755 X", true},
	{"echo a >X", "rm X; mkdir X", "echo b >X/in", true},
	{"echo a >X", "echo b >X", "rm X", true},
	{":", "echo a >X", "echo b >>X", true},
	{"echo a >X", "rm X", "echo b >X", true},
}

func TestRevertKeepsLaterWorkOrChangesNothing(t *testing.T) {
	t.Parallel()
	for seed := range uint64(8) {
		r := rand.New(rand.NewPCG(seed, 0))
		start, first, second, conflicts := ":", ":", ":", []string{}
		for i, c := range revertCases {
			if c.conflict && i%4 != int(seed) || !c.conflict && r.IntN(4) == 0 {
				continue
			}
			name := fmt.Sprint("p", i)
			at := func(script string) string { return "\n" + strings.ReplaceAll(script, "X", name) }
			start, first, second = start+at(c.start), first+at(c.first), second+at(c.second)
			if c.conflict {
				conflicts = append(conflicts, `"`+name+`"`)
			}
		}
		f := newFixture(t, Options{})
		f.sh(start)
		f.turns(first, second)
		before, outside := f.picture(f.project.Path), f.picture(f.outside)
		err := f.tryRevert(1, 1)
		if len(conflicts) > 0 {
			wantError(t, err, conflicts...)
			equal(t, "a conflict", errors.Is(err, ErrConflict), true)
			equal(t, "sessions", f.ids(), []int{1})
		} else {
			f.ok(err)
			f.sh("mkdir -m 755 ../model; cd ../model; " + start + "\n" + second)
			f.expect(f.project.Path, f.picture(f.base+"/model"))
			f.undo(0)
		}
		f.expect(f.project.Path, before)
		f.expect(f.outside, outside)
	}
}

func TestMergeFromAnotherFolderFinishesAfterAKill(t *testing.T) {
	t.Parallel()
	f, other := newFixture(t, Options{}), newFixture(t, Options{})
	const start = "seq 20 >text; seq 9 >gone; mkdir .git; echo a >.git/config"
	f.sh(start + "; sed -i s/^2$/ours/ text")
	other.sh(start)
	other.turns("sed -i s/^18$/theirs/ text; rm gone; seq 5 >new; echo b >.git/config")
	base, err := other.ReadTree(other.latest())
	f.ok(err)
	m := Merge{Base: other.Stored(base), Theirs: other.endOf(other.latest()), Fork: "other"}

	// The first try is recorded, and tears a file.
	f.begins = store.Session{Kind: store.Apply, Fork: m.Fork}
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	run.pin.Release()
	f.ok(os.Truncate(f.in("text"), 4))

	for _, wantEmpty := range []bool{false, true} {
		plan, err := f.PlanMerge(t.Context(), m)
		f.ok(err)
		equal(t, "nothing to do", plan.Empty(), wantEmpty)
		_, err = plan.Apply(t.Context())
		f.ok(err)
		plan.Close()
	}
	equal(t, "result", f.sh("grep -c . text; grep '[a-z]' text; ls; cat .git/config"), "20\nours\ntheirs\nnew\ntext\na")
	equal(t, "counts", f.latest().Counts, store.Counts{Changed: 1, Added: 1, Deleted: 1})
}

// The end of an apply is stored without the folders that it does not touch.
func TestFolderThatAppearsDuringAMergeIsInTheNextSnapshot(t *testing.T) {
	t.Parallel()
	f := newFixture(t, Options{})
	f.write("src/a", "a")
	run, err := f.Begin(t.Context(), "test")
	f.ok(err)
	f.write("src/new/work", "precious")
	settle()
	_, err = f.storeEnd(t.Context(), run.root, run.pin, func(folder string) bool { return folder == "src" })
	f.ok(err)
	run.pin.Release()
	f.session(func() { f.sh("rm -r src") })
	f.undo(0)
	equal(t, "content", f.read("src/new/work"), "precious")
}
