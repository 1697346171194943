package snapshot

import (
	"bytes"
	"fmt"
	"path/filepath"
	"strings"
	"testing"
	"unicode/utf8"

	"golang.org/x/sys/unix"
)

func FuzzManifest(f *testing.F) {
	for _, name := range []string{"a", "..", "a/../..", ""} {
		f.Add(appendNode(nil, &node{name: ".", meta: meta{mode: unix.S_IFDIR}, kids: []*node{
			{name: name, meta: meta{mode: unix.S_IFREG, size: 3, mtime: -1}}, {name: "l", meta: meta{mode: unix.S_IFLNK}, target: "/"}}}))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		tree, err := parseManifest(data)
		if err != nil {
			return
		}
		c := comparison{store: new(Store)}
		c.visit(".", tree, nil)
		for _, ch := range c.changes {
			if !filepath.IsLocal(ch.Path) || filepath.Clean(ch.Path) != ch.Path {
				t.Fatalf("accepted the path %q", ch.Path)
			}
		}
		written := appendNode(nil, tree)
		if again, err := parseManifest(written); err != nil || !bytes.Equal(appendNode(nil, again), written) {
			t.Fatalf("no round trip: %v", err)
		}
	})
}

func FuzzRecord(f *testing.F) {
	f.Add("7-"+digest{1}.String(), "start 1 0 \"a\"\nend 2 1 1 1 1\n")
	f.Fuzz(func(t *testing.T, name, text string) {
		r, ok := parseRecordName(name)
		if ok {
			equal(t, "name", filepath.Base(new(Store).recordPath(r)), name)
		}
		r.parse(text)
		r = record{}
		r.parse(fmt.Sprintf(startLine, 1, 2, text) + "end 1 2 3 4 5")
		equal(t, "label", r.Label, text)
		equal(t, "a torn line counts", !r.Ended.IsZero(), false)
	})
}

func FuzzRefs(f *testing.F) {
	f.Add("# pack-refs\n" + strings.Repeat("a", 40) + " refs/heads/\x1bx\n^" + strings.Repeat("b", 40) + "\n")
	f.Add("ref: refs/heads/\n\x1b")
	f.Fuzz(func(t *testing.T, text string) {
		shown := shortRef(parseRef(text))
		for name, id := range parsePackedRefs(text) {
			shown += quote(name) + shortRef(id)
		}
		if shown += escape(text); !utf8.ValidString(shown) || strings.ContainsAny(shown, "\x00\a\b\n\r\x1b\x7f\u009b\u202e") {
			t.Fatalf("unsafe on a terminal: %q", shown)
		}
	})
}
