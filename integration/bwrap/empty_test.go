//go:build linux

package bwrap

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

// emptyPaths has an empty word in each place where an option takes a path.
const emptyPaths = `
--bind '' /a
--bind dir ''
--ro-bind '' /a
--ro-bind dir ''
--dev-bind '' /a
--dev-bind dir ''
--bind-try '' /a
--bind-try dir ''
--ro-bind-try '' /a
--ro-bind-try dir ''
--dev-bind-try '' /a
--dev-bind-try dir ''
--symlink '' /a
--symlink dir ''
--bind-fd <dir ''
--ro-bind-fd <dir ''
--bind-data <file ''
--ro-bind-data <file ''
--file <file ''
--dir ''
--tmpfs ''
--proc ''
--dev ''
--mqueue ''
--remount-ro ''
--chmod 0700 ''
--chdir ''
--lock-file ''
--overlay-src '' --tmp-overlay /a
--overlay-src dir --overlay '' work /a
--overlay-src dir --overlay upper '' /a
--overlay-src dir --overlay upper work ''
--overlay-src dir --tmp-overlay ''
--overlay-src dir --overlay-src top --ro-overlay ''
--perms 0700 --bind '' ''
`

// The words are those of bubblewrap 0.13. If that is the first bwrap on PATH, it is held to them too.
func TestEmptyPathsAreRefused(t *testing.T) {
	t.Parallel()
	w, programs := newUser(t), []string{ours}
	if version, _ := exec.Command("bwrap", "--version").Output(); strings.HasPrefix(string(version), "bubblewrap 0.13.") {
		programs = append(programs, "bwrap")
	}
	for _, line := range lines(emptyPaths) {
		before, _, _ := strings.Cut(line, "''")
		option := strings.Fields(before[strings.LastIndex(before, "--"):])[0]
		want := "stderr bwrap: " + option + " does not take an empty path argument"
		for _, program := range programs {
			if got := observe(w, program, line+" PROBE"); got.status != 1 || !slices.Contains(got.facts, want) {
				t.Errorf("%s %s: status %d, %q", program, line, got.status, got.facts[0])
			}
		}
	}
}

func TestEmptyWordsElsewhere(t *testing.T) {
	t.Parallel()
	w := newUser(t)
	const spliced = `printf '%s\0' --ro-bind / "$dest" | ` + ours + ` --args 0 true`
	w.Sh(spliced).Exits(1).Says("empty path")
	w.Sh("dest=/; " + spliced).OK()
	// A value that is no path may be empty.
	w.Sh(ours + ` --ro-bind / / --setenv A '' --argv0 '' /bin/bash -c 'echo "[${A-unset}]"'`).Prints("[]")
}
