package keys

import (
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/internal/hint"
)

func TestMissingGhGetsOneHint(t *testing.T) {
	absent := func(name string) (string, error) { return "", hint.Errorf("cannot find %q", name).Hint("install it") }
	_, err := FindGitHub(Outside{Find: absent}, "")
	if err == nil || strings.Count(err.Error(), hint.Mark) != 1 || !strings.Contains(err.Error(), `cannot find "gh"`) {
		t.Errorf("got %v", err)
	}
}
