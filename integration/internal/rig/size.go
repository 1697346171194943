//go:build linux

package rig

import (
	"os"
	"testing"
)

// fullVar is set by `make test-full`.
const fullVar = "NSBOX_TEST_FULL"

// Full reports whether heavy tests run at their full size.
func Full() bool { return os.Getenv(fullVar) != "" }

// Size chooses how much a heavy test does: small in `make test`, and full in `make test-full`.
// At either size the test has to check its protection and its control.
func Size[T any](small, full T) T {
	if Full() {
		return full
	}
	return small
}

// OnlyFull leaves a costly test of a real toolchain or browser to `make test-full`.
// It is not for the only test of a protection.
func OnlyFull(t testing.TB) {
	t.Helper()
	if !Full() {
		t.Skip("`make test-full` runs this test")
	}
}
