//go:build linux

package rig

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"regexp"
	"strings"
	"sync"
	"testing"
)

const rerunVar = "NSBOX_TEST_RERUN"

// Rerunning reports whether this process was started by [World.Rerun]. Its
// TestMain must then run the tests directly.
func Rerunning() bool { return os.Getenv(rerunVar) != "" }

var copySelf = sync.OnceValues(func() (string, error) {
	const path = Base + "/tests"
	// Written by another process, so that no fork of this one keeps it busy.
	out, err := exec.Command("install", "-m", "755", fmt.Sprintf("/proc/%d/exe", os.Getpid()), path).CombinedOutput()
	if err != nil {
		err = fmt.Errorf("%w: %s", err, out)
	}
	return path, err
})

// Self returns a copy of the test binary that every user can run.
func Self(t testing.TB) string {
	t.Helper()
	path, err := copySelf()
	Check(t, err)
	return path
}

// Rerun runs the current test again in a process of the user's, and fails or
// skips as that does. The words of wrapper come before the test binary.
func (w *World) Rerun(wrapper ...string) {
	w.T.Helper()
	only := "^" + strings.ReplaceAll(regexp.QuoteMeta(w.T.Name()), "/", "$/^") + "$"
	args := append(wrapper, Self(w.T), "-test.v", "-test.run="+only, fmt.Sprint("-test.short=", testing.Short()),
		"-test.timeout="+flag.Lookup("test.timeout").Value.String())
	// Without the usual patience: the test's own timeout ends it, and says where it hung.
	like, cmd := w.Command(args[0]), exec.Command(args[0], args[1:]...)
	cmd.Dir, cmd.SysProcAttr = like.Dir, like.SysProcAttr
	cmd.Env = append(like.Env, rerunVar+"=1", "CI="+os.Getenv("CI"), fullVar+"="+os.Getenv(fullVar), "GORACE=atexit_sleep_ms=0")
	result := w.Run(cmd).OK()
	for _, match := range regexp.MustCompile(needs+"(.*)").FindAllStringSubmatch(result.Stdout, -1) {
		listMissing(strings.Split(match[1], ", "))
	}
	if strings.Contains(result.Stdout, "--- SKIP: "+w.T.Name()+" ") {
		w.T.Skip(result.Stdout)
	}
	result.Says("--- PASS: " + w.T.Name() + " ")
}
