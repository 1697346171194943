package store

import (
	"bytes"
	"fmt"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func FuzzManifest(f *testing.F) {
	for _, name := range []string{"a", "..", "a/../..", ""} {
		f.Add(appendNode(nil, &tree.Node{Name: ".", Meta: tree.Meta{Mode: unix.S_IFDIR}, Children: []*tree.Node{
			{Name: name, Meta: tree.Meta{Mode: unix.S_IFREG, Size: 3, Mtime: -1}}, {Name: "l", Meta: tree.Meta{Mode: unix.S_IFLNK}, Target: "/"}}}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		root, err := parseManifest(data)
		if err != nil {
			return
		}
		checkPaths(t, ".", root)
		written := appendNode(nil, root)
		if again, err := parseManifest(written); err != nil || !bytes.Equal(appendNode(nil, again), written) {
			t.Fatalf("no round trip: %v", err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("7-"+tree.Digest{1}.String(), "start 1 0 \"a\"\nend 2 1 1 1 1\n")
	f.Fuzz(func(t *testing.T, name, text string) {
		r, ok := parseRecordName(name)
		if got := filepath.Base(new(Store).recordPath(r)); ok && got != name {
			t.Fatalf("the name %q came back as %q", name, got)
		}
		r.parse(text)
		r = Record{}
		r.parse(fmt.Sprintf(startLine, 1, 2, text) + "end 1 2 3 4 5")
		if r.Label != text {
			t.Fatalf("the label %q came back as %q", text, r.Label)
		}
		if !r.Ended.IsZero() {
			t.Fatal("a torn line counts")
		}
	})
}

func checkPaths(t *testing.T, path string, n *tree.Node) {
	if !filepath.IsLocal(path) || filepath.Clean(path) != path {
		t.Fatalf("accepted the path %q", path)
	}
	for _, child := range n.Children {
		checkPaths(t, tree.Join(path, child.Name), child)
	}
}
