//go:build linux

// Package guest holds the tests whose outcome depends on the kernel's version.
// They run on this kernel too.
package guest

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }
