//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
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

// Missing skips a test that lacks something. In CI it fails instead.
func Missing(t testing.TB, what string) {
	t.Helper()
	if os.Getenv("CI") != "" {
		t.Fatalf("this test needs %s", what)
	}
	t.Skipf("this test needs %s", what)
}

// Need calls Missing unless each program is installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	for _, program := range programs {
		if _, err := exec.LookPath(program); err != nil {
			Missing(t, program)
		}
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
