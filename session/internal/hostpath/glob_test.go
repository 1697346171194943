package hostpath

import (
	"os"
	"slices"
	"testing"
)

func TestGlobWithANameAfterTheStar(t *testing.T) {
	dir := t.TempDir()
	for _, path := range []string{"/a/x/y", "/b/x", "/c/x/y"} {
		if err := os.MkdirAll(dir+path, 0o700); err != nil {
			t.Fatal(err)
		}
	}
	want := [][2]string{{dir + "/a/x/y", "/box/a/x/y"}, {dir + "/c/x/y", "/box/c/x/y"}}
	for _, tail := range []string{"/*/x/y", "/*/*/y", "/*/x/*"} {
		if got := Glob(dir+tail, "/box"+tail); !slices.Equal(got, want) {
			t.Errorf("%s gives %q", tail, got)
		}
	}
}
