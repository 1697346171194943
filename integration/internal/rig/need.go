//go:build linux

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const (
	// missingVar names the file in which `make test` collects what the skipped tests lacked.
	missingVar = "NSBOX_TEST_MISSING"
	// needs starts the message of such a test.
	needs = "this test needs "
)

// missingList is opened at once, because a test may cover the folder that it lies in.
// It is nil if the variable is not set.
var missingList, _ = os.OpenFile(os.Getenv(missingVar), os.O_WRONLY|os.O_APPEND, 0)

// Missing skips a test that lacks these things. In CI it fails instead. Name each in a word
// or two, such as "curl" or "root", since `make test` lists them all in one line.
func Missing(t testing.TB, things ...string) {
	t.Helper()
	message := needs + strings.Join(things, ", ")
	if os.Getenv("CI") != "" {
		t.Fatal(message)
	}
	listMissing(things)
	t.Skip(message)
}

func listMissing(things []string) {
	if missingList != nil {
		fmt.Fprintln(missingList, strings.Join(things, "\n"))
	}
}

// Need calls Missing unless each program is installed.
func Need(t testing.TB, programs ...string) {
	t.Helper()
	var absent []string
	for _, program := range programs {
		if !installed(program) {
			absent = append(absent, filepath.Base(program))
		}
	}
	if len(absent) > 0 {
		Missing(t, absent...)
	}
}

// installed reports whether both the test and its users find a program. A copy in the
// caller's home, such as nvm's node, is not on the users' PATH.
func installed(program string) bool {
	found := func(path string) bool {
		_, err := exec.LookPath(path)
		return err == nil
	}
	if program == "go" || filepath.IsAbs(program) { // World.AddGo shows Go to a user
		return found(program)
	}
	return found(program) && slices.ContainsFunc(filepath.SplitList(usersPath+":/usr/sbin:/sbin"), func(dir string) bool {
		return found(filepath.Join(dir, program))
	})
}

// GoRoot returns the folder that Go is installed in.
func GoRoot(t testing.TB) string {
	t.Helper()
	Need(t, "go")
	out, err := exec.Command("go", "env", "GOROOT").Output()
	Check(t, err)
	return strings.TrimSpace(string(out))
}

// AddGo installs Go in the user's home, and puts it on their PATH.
func (w *World) AddGo() {
	w.T.Helper()
	Cover(w.T, GoRoot(w.T), w.Mkdir("~/sdk/go"))
	w.AddPath("~/sdk/go/bin")
}
