package session

import (
	"context"
	"errors"
	"testing"
)

func TestEveryStepThatWasTakenIsCleanedUpInReverse(t *testing.T) {
	order, failure := "", errors.New("failed")
	named := func(name string, err error) step {
		return func(context.Context) (cleanUp, error) { return func(context.Context) { order += name }, err }
	}
	for want, all := range map[string]step{
		"ba":   inOrder(named("a", nil), named("b", failure), named("c", nil)),
		"dcba": inOrder(named("a", nil), together(named("b", failure), inOrder(named("c", nil), named("d", nil))), named("e", nil)),
		"cba":  inOrder(named("a", nil), together(named("b", nil), inOrder(named("c", failure), named("d", nil))), named("e", nil)),
	} {
		order = ""
		undo, err := all(t.Context())
		if undo(t.Context()); order != want || !errors.Is(err, failure) {
			t.Errorf("cleaned up %q after %v, want %q", order, err, want)
		}
	}
}
