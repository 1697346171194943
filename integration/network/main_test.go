//go:build linux

// Package network tests the network options of the built binary with real
// clients. The relay's own tests cover its protocols and its limits.
package network

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) {
	if filepath.Base(os.Args[0]) == puppetName {
		os.Exit(puppetMain())
	}
	rig.Main(m)
}
