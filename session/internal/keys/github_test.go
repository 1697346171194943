package keys

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/mounts/hint"
)

func TestMissingGhGetsOneHint(t *testing.T) {
	absent := func(name string) (string, error) { return "", hint.Errorf("cannot find %q", name).Hint("install it") }
	_, err := FindGitHub(Outside{Find: absent}, "")
	if err == nil || strings.Count(hint.Text(err), hint.Mark) != 1 || !strings.Contains(hint.Text(err), `cannot find "gh"`) {
		t.Errorf("got %v", err)
	}
}
