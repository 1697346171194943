package hint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestFixSurvivesWrapping(t *testing.T) {
	err := fmt.Errorf("start: %w", Errorf("read: %w", io.EOF).Hint("try %d", 2))
	m := Of(err)
	if m.Cause.Error() != "start: read: EOF" || m.Fix != "try 2" || !errors.Is(m, io.EOF) || m.Error() != "start: read: EOF\nhint: try 2" {
		t.Errorf("got %q and %q", m.Cause, m.Fix)
	}
}

func TestDefault(t *testing.T) {
	for want, err := range map[string]error{
		"EOF\nhint: usual": io.EOF, "a\nhint: own": Errorf("a").Hint("own"), "context canceled": context.Canceled,
		"cut short\nhint: usual": Reword(io.EOF, "cut short"),
	} {
		if got := Default(err, "usual"); got.Error() != want || !errors.Is(got, err) {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
