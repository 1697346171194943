package record

import (
	"cmp"
	"os"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

func TestFreshFilesAreNotTrusted(t *testing.T) {
	dir := t.TempDir()
	var st unix.Stat_t
	root, err := unix.Open(dir, safefs.AsFolder, 0)
	if err := cmp.Or(err, os.WriteFile(dir+"/a", []byte("1"), 0o600), unix.Stat(dir+"/a", &st)); err != nil {
		t.Fatal(err)
	}
	defer unix.Close(root)
	for age, trusted := range map[int64]bool{1e6: false, 3e9: true} {
		w := New(Options{MaxFileSize: 100}, ToCompare)
		w.ctx, w.started = t.Context(), st.Ctim.Nano()+age
		n := &tree.Node{Name: "a", Meta: tree.MetaOf(&st)}
		if err := w.file(root, n, &tree.Node{Meta: n.Meta}, place{}); err != nil {
			t.Fatal(err)
		}
		if got := n.Ctime != 0; got != trusted {
			t.Errorf("trusted at %d ns: %v, want %v", age, got, trusted)
		}
	}
}
