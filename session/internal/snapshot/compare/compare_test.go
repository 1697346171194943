package compare

import (
	"crypto/sha256"
	"fmt"
	"io"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// viewOf makes a tree of words such as a/b=text. A comma in the text ends a line.
func viewOf(files string) refs.View {
	folder := tree.Meta{Mode: uint32(tree.Folder) | 0o755, Links: 1}
	root, texts := &tree.Node{Name: ".", Meta: folder}, map[string]string{}
	for file := range strings.FieldsSeq(files) {
		path, text, _ := strings.Cut(file, "=")
		n := root
		for name := range strings.SplitSeq(path, "/") {
			if at, found := slices.BinarySearchFunc(n.Children, name, tree.ByName); !found {
				n.Children = slices.Insert(n.Children, at, &tree.Node{Name: name, Meta: folder})
			}
			n = n.Child(name)
		}
		texts[path] = strings.ReplaceAll(text, ",", "\n")
		n.Mode, n.Size, n.Sum = uint32(tree.File)|0o644, int64(len(text)), sha256.Sum256([]byte(text))
	}
	return refs.View{Root: root, Copy: func(to io.Writer, path string, _ *tree.Node) error {
		_, err := io.WriteString(to, texts[path])
		return err
	}}
}

func compared(old, now refs.View, only ...string) *Result {
	risky := func() project.Risky { return project.NewRisky(nil, nil) }
	return Trees(&project.Project{Path: "/project"}, risky, old.Root, now.Root, only)
}

func expect(t *testing.T, changes []Change, want string) {
	t.Helper()
	var got []string
	for _, ch := range changes {
		got = append(got, fmt.Sprint(ch.Status, " ", ch.Path, map[bool]string{true: "*"}[ch.Implied]))
	}
	if text := strings.Join(got, ", "); text != want {
		t.Errorf("got %q, want %q", text, want)
	}
}

func TestTrees(t *testing.T) {
	for _, c := range []struct{ old, now, only, want string }{
		{"a=1 d/b=2", "a=1 d/b=2", "", ""},
		{"a=1 b=2", "a=3 c=2", "", "changed a, deleted b, added c"},
		{"d/e/f=1", "", "", "deleted d*, deleted d/e*, deleted d/e/f"},
		{"d=1", "d/f=1", "", "changed d, added d/f"},
		{"a=1 d/b=1 d/c=1", "a=2 d/b=2 d/c=2", "d/b", "changed d/b"},
		{"d/b=1 d/c=1", "", "d/b", "deleted d*, deleted d/b"}, // it cannot come back without its folder
		{"", "d/b=1 d/c=1", "d/b", "added d/b"},
	} {
		expect(t, compared(viewOf(c.old), viewOf(c.now), strings.Fields(c.only)...).Changes, c.want)
	}
}

func TestAttributesCountWhereBothSidesKnowThem(t *testing.T) {
	old, now := viewOf("a=1"), viewOf("a=1")
	file := now.Root.Child("a")
	file.Mtime, file.Inode, file.UID = 1, 2, 3
	expect(t, compared(old, now).Changes, "")
	file.Xattrs = "user.a\x00\x00\x00\x00\x00"
	changes := compared(old, now).Changes
	expect(t, changes, "changed a")
	if !changes[0].KeepsItsFile() {
		t.Error("the file would be written again")
	}
	if file.Links = 2; changes[0].KeepsItsFile() {
		t.Error("the file's other name would change too")
	}
	old.Root.Child("a").Links = 0 // as an older store has it
	expect(t, compared(old, now).Changes, "")
}

func TestSummarySetsGitApart(t *testing.T) {
	s := compared(viewOf("a=1 d/b=1 .git/index=1 .git/HEAD=1"), viewOf("a=2 .git/index=2 .git/HEAD=2 .git/hooks/pre-commit=1")).Summary()
	if s.Changed != 1 || s.Deleted != 1 || s.Added != 0 || s.Git != 2 || !slices.Equal(s.Risky, []string{".git/hooks/pre-commit"}) {
		t.Errorf("got %+v", s)
	}
}

func TestDropTakesAFoldersContentAlong(t *testing.T) {
	found := compared(viewOf("d/a=1 d/b=1 e=1"), viewOf("d=1"))
	found.Drop(func(ch *Change) bool { return ch.Path == "d" })
	expect(t, found.Changes, "deleted e")
}

func TestReportPairsRenamesAndCountsLines(t *testing.T) {
	old, now := viewOf("same=1,2, a/like=1,2,3,4, a/unlike=5,6, bin=\x00"), viewOf("moved=1,2, b/like=1,2,3,x,y, b/unlike=7,8, bin=\x001")
	report := compared(old, now).Report(old, now)
	report.PairRenames()
	expect(t, report.Changes, "deleted a/unlike, renamed b/like, added b/unlike, changed bin, renamed moved")
	if err := report.CountLines(t.Context()); err != nil {
		t.Fatal(err)
	}
	if like := report.Changes[1]; like.From != "a/like" || like.Insertions != 2 || like.Deletions != 1 || !report.Changes[3].Binary {
		t.Errorf("got %+v", report.Changes)
	}
}
