package boxes

import (
	"errors"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestBoxesAndUndoExcludeEachOther(t *testing.T) {
	state, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	for folder, overlaps := range map[string]bool{"/a/p": true, "/a/p/sub": true, "/a": true, "/a/q": false, "/a/pp": false} {
		first, err := Register(state, folder)
		check(t, err)
		second, err := Register(state, folder)
		check(t, err)
		first.Close()
		undo, _, err := Exclude(state, "/a/p")
		if errors.Is(err, ErrBusy) != overlaps {
			t.Fatalf("an undo beside a box in %s: %v", folder, err)
		}
		second.Close()
		if overlaps {
			undo, _, err = Exclude(state, "/a/p")
		}
		check(t, err)

		box, err := Register(state, folder)
		if err == nil {
			box.Close()
		}
		if refused := err != nil && strings.Contains(err.Error(), "undo is restoring"); refused != overlaps {
			t.Errorf("a box in %s beside an undo: %v", folder, err)
		}
		undo.Close()
	}
}

func TestUndosInTwoProjectsAreIndependent(t *testing.T) {
	state, err := filepath.EvalSymlinks(t.TempDir())
	check(t, err)
	first, _, err := Exclude(state, "/a/p")
	check(t, err)
	second, _, err := Exclude(state, "/a/q")
	check(t, err)
	defer second.Close()
	for _, overlapping := range []string{"/a", "/a/q", "/a/q/sub"} {
		if _, _, err := Exclude(state, overlapping); !errors.Is(err, errUndoing) {
			t.Errorf("an undo in %s: %v", overlapping, err)
		}
	}
	first.Close()
	if _, err := Register(state, "/a"); err == nil {
		t.Error("a box started above an undo")
	}
}
