//go:build linux

package rig

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"
)

// Check ends the test on an error.
func Check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// Eventually waits until done reports true.
func Eventually(t testing.TB, what string, done func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %s", what)
		}
	}
}

// OpenFiles returns what each descriptor of a process leads to.
func OpenFiles(pid int) (targets []string) {
	descriptors, _ := filepath.Glob(fmt.Sprintf("/proc/%d/fd/*", pid))
	for _, fd := range descriptors {
		if target, err := os.Readlink(fd); err == nil { // it may have been closed
			targets = append(targets, target)
		}
	}
	return targets
}

// KernelAtLeast reports whether the running kernel is that version of Linux, or a later one.
func KernelAtLeast(major, minor int) bool {
	release, _ := os.ReadFile("/proc/sys/kernel/osrelease")
	version := make([]int, 2)
	_, _ = fmt.Sscanf(string(release), "%d.%d", &version[0], &version[1])
	return slices.Compare(version, []int{major, minor}) >= 0
}
