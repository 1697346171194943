package hint

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"
)

func TestFixSurvivesWrapping(t *testing.T) {
	err := Errorf("start: %w, at last", Errorf("read: %w", io.EOF).Hint("try %d", 2))
	m := Of(err)
	if m.Error() != "start: read: EOF, at last" || m.Fix != "try 2" || !errors.Is(m, io.EOF) {
		t.Errorf("got %q and %q", m.Cause, m.Fix)
	}
	if fix := Of(err.Hint("outer")).Fix; fix != "outer" {
		t.Errorf("got the fix %q", fix)
	}
}

func TestTextCannotForgeAFix(t *testing.T) {
	if fix := Of(fmt.Errorf("cannot read a%srun this", Mark)).Fix; fix != "" {
		t.Errorf("a file's name gave the fix %q", fix)
	}
}

func TestDefault(t *testing.T) {
	for want, err := range map[string]error{
		"EOF\nhint: usual": io.EOF, "a\nhint: own": Errorf("a").Hint("own"), "context canceled": context.Canceled,
		"cut short\nhint: usual": Reword(io.EOF, "cut short"),
	} {
		if got := Default(err, "usual"); Text(got) != want || !errors.Is(got, err) {
			t.Errorf("got %q, want %q", Text(got), want)
		}
	}
}

func TestNoFixIsLost(t *testing.T) {
	first, second := Errorf("a").Hint("first"), Errorf("b").Hint("second")
	for name, c := range map[string]struct {
		err  error
		want string
	}{
		"joined after a message without one": {errors.Join(Errorf("plain"), second), "second"},
		"joined":                             {fmt.Errorf("undo: %w", errors.Join(first, io.EOF, second)), "first\nsecond"},
		"joined with the same":               {errors.Join(first, first), "first"},
		"a pointer":                          {&first, "first"},
		"embedded":                           {struct{ Message }{first}, "first"},
	} {
		if got := Of(c.err).Fix; got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
	}
}
