//go:build linux

package cgroup

import (
	"context"
	"os"
	"strings"
	"testing"
	"time"
)

func TestStuckSystemdIsNamed(t *testing.T) {
	saved := systemPath
	defer func() { systemPath = saved }()
	systemPath[0] = t.TempDir()
	if err := os.WriteFile(systemPath[0]+"/busctl", []byte("#!/bin/sh\nexec sleep 60\n"), 0o755); err != nil {
		t.Fatal(err)
	}
	ctx, cancel := context.WithTimeout(t.Context(), 100*time.Millisecond)
	defer cancel()
	_, err := host{}.newScope(ctx, "x.scope", 0, 0)
	if err == nil || !strings.Contains(err.Error(), "systemd did not answer") || strings.Contains(err.Error(), "linger") {
		t.Errorf("got %v", err)
	}
}
