//go:build linux

package rig

import (
	"os/exec"
	"strings"
	"testing"
)

// verdict records a check's failure without ending the test.
type verdict struct {
	testing.TB
	failed bool
}

func (v *verdict) Fatalf(string, ...any) { v.failed = true }

func TestAMissingProgramSatisfiesNoCheck(t *testing.T) {
	fails := func(r Result) { r.Fails("absent") }
	ok := func(r Result) { r.OK() }
	for _, c := range []struct {
		script string
		check  func(Result)
		passes bool
	}{
		{"cat /absent", fails, true},
		{"cat /absent", func(r Result) { r.Fails("") }, false},
		{"false", fails, false},
		{"echo absent", fails, false},
		{"echo absent; exit 125", fails, false},
		{"echo absent; /dev/null", fails, false},
		{"absent", fails, false},
		{"absent || exit 1", fails, false},
		{"! cat /absent", ok, true},
		{"! absent", ok, false},
		{"if absent; then exit 1; fi", ok, false},
	} {
		for _, shell := range []string{"bash", "sh"} {
			cmd, v := exec.Command(shell, "-c", c.script), &verdict{TB: t}
			cmd.Env = []string{"PATH=/usr/bin:/bin"}
			result := (&World{T: v}).Run(cmd)
			c.check(result)
			if v.failed == c.passes {
				t.Errorf("the check passed: %v, for %s", !v.failed, strings.TrimSpace(result.String()))
			}
		}
	}
}
