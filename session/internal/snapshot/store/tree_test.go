package store

import (
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func folder(name string, children ...*tree.Node) *tree.Node {
	return &tree.Node{Name: name, Meta: tree.Meta{Mode: unix.S_IFDIR}, Children: children}
}

// commit makes a store with one session, whose tree build returns.
func commit(t *testing.T, build func(file func(name string, content []byte) *tree.Node) *tree.Node) (*Store, Record) {
	s := New(t.TempDir(), &project.Project{Path: "/p"}, Options{KeepAll: true})
	w, err := s.NewWriter(t.Context())
	check(t, err)
	defer w.Close()
	h, err := w.Commit(t.Context(), Session{}, build(func(name string, content []byte) *tree.Node {
		sum, err := w.addPacked(t.Context(), content, adding{limit: forever})
		check(t, err)
		return &tree.Node{Name: name, Meta: tree.Meta{Mode: unix.S_IFREG, Size: int64(len(content))}, Sum: sum}
	}))
	check(t, err)
	h.Release()
	s.Forget()
	return s, h.Record
}

func TestPageWithAPathIsRefused(t *testing.T) {
	for name, fine := range map[string]bool{"a": true, "..": false, ".": false, "a/b": false, "": false} {
		s, r := commit(t, func(file func(string, []byte) *tree.Node) *tree.Node { return folder(".", file(name, nil)) })
		if _, err := s.ReadTree(r); (err == nil) != fine {
			t.Errorf("%q: %v", name, err)
		}
	}
}

// A box knows all that is in a page, and can write a file with the same hash.
func TestFileThatEqualsAPage(t *testing.T) {
	var work *tree.Node
	s, _ := commit(t, func(file func(string, []byte) *tree.Node) *tree.Node {
		work = file("work", []byte("precious"))
		return folder(".", file("a", appendPage(nil, []*tree.Node{work}, nil)), folder("z", work))
	})
	_, err := s.GC(t.Context())
	check(t, err)
	check(t, s.Verify(t.Context(), work.Sum))
}

func TestCheckpointsInARowShareTheirFolders(t *testing.T) {
	s, r := commit(t, func(func(string, []byte) *tree.Node) *tree.Node { return folder(".") })
	h, err := s.Pin(r)
	check(t, err)
	defer h.Release()
	for _, name := range []string{"x", "y"} {
		w, err := s.TurnWriter(t.Context(), h, Prompt)
		check(t, err)
		check(t, w.CommitMark(t.Context(), Checkpoint{Mark: Prompt}, folder(".", folder("installed", folder("a")), folder(name))))
		w.Close()
	}
	s.Forget()
	second, err := s.ReadCheckpoint(h.Record, h.Turns[1])
	check(t, err)
	first, err := s.ReadCheckpoint(h.Record, h.Turns[0])
	check(t, err)
	if first.Find("installed/a") != second.Find("installed/a") || first.Child("x") == nil || first.Child("y") != nil {
		t.Errorf("read %+v and %+v", first, second)
	}
}
