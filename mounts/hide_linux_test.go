package mounts

import (
	"errors"
	"path"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func TestHide(t *testing.T) {
	outside := tree(t, map[string]string{".env": ""})
	dir := tree(t, map[string]string{
		".env": "", "src/.env": "", "src/main.go": "", "a/b/keys/one": "", "a/b/keys/.env": "", "a/c/open": "",
		"out": "->" + outside, "linked/.env": "->" + outside + "/.env",
	})
	check(t, unix.Mkfifo(dir+"/fifo", 0o644))
	list, err := Hide(dir, "/work/", []string{".env", "a/*/keys", "absent/x", "fifo/x"})
	check(t, err)

	got := map[Kind][]string{}
	for _, m := range list {
		// A pin copies the mounts beneath it, so late ones would multiply them.
		if parent := path.Dir(m.Target); strings.HasPrefix(parent, "/work/a") && !slices.Contains(got[KindPinned], parent) {
			t.Errorf("%s comes before the pin of its folder", m.Target)
		}
		got[m.Kind] = append(got[m.Kind], m.Target)
	}
	slices.Sort(got[KindHidden])
	if !slices.Equal(got[KindHidden], []string{"/work/.env", "/work/a/b/keys", "/work/linked/.env", "/work/src/.env"}) ||
		!slices.Equal(got[KindPinned], []string{"/work/a", "/work/a/b"}) {
		t.Fatalf("got %q", got)
	}
}

func TestHideRefusals(t *testing.T) {
	dir := tree(t, map[string]string{strings.Repeat("d/", maxHideDepth+1) + "x": ""})
	if _, err := Hide(dir, "/work", []string{"x"}); err == nil || !strings.Contains(err.Error(), "nest more than") {
		t.Errorf("got %v for a deep tree", err)
	}
	if _, err := Hide(dir, "/work", []string{"/x"}); err != nil {
		t.Errorf("the walk entered a folder that no pattern reaches: %v", err)
	}
	check(t, unix.Mkfifo(dir+"/fifo", 0o644))
	if _, err := Hide(dir+"/fifo", "/work", []string{"x"}); !errors.Is(err, unix.ENOTDIR) {
		t.Errorf("got %v for a FIFO", err)
	}
}
