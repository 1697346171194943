//go:build linux

// Package cli tests the command line as a user types it.
package cli

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
