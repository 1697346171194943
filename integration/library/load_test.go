//go:build linux && load

package library

import (
	"testing"

	"github.com/nsbox/nsbox/nsbox"
)

func TestLoad(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) { load(t, spec, 10_000, 200) })
}

func TestSessionLoad(t *testing.T) {
	as(t, withAgent, func(t *testing.T, _ nsbox.Spec) { sessionsAtOnce(t, 25) })
}
