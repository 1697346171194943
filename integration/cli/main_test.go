//go:build linux

// Package cli tests the command line as a user types it.
package cli

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/session"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	userConfig = "~/.config/nsbox/config.toml"
	stateDir   = "~/.local/state/nsbox"
)

// standIn is the body of a script that plays an agent. It runs the argument
// after --do as a script, and otherwise prints its arguments.
const standIn = `
for ((i = 1; i < $#; i++)); do
	if [[ ${!i} == --do ]]; then exec bash -ec "${@:i+1:1}"; fi
done
(IFS='|'; echo "$*")
`

// withClaude returns a user who has a stand-in for Claude Code.
func withClaude(t *testing.T) *rig.World {
	w := rig.New(t)
	w.Write("~/.local/bin/claude", "#!/bin/bash"+standIn)
	w.AddPath("~/.local/bin")
	return w
}

// withCursor returns a user of a host that has a stand-in for Cursor in /opt.
// As the real one does, it starts through the node beside it.
func withCursor(t *testing.T) *rig.World {
	rig.Need(t, "/usr/bin/node", "/usr/bin/rg", "/usr/bin/git")
	rig.Replace(t, "/opt")
	w := rig.New(t)
	w.Symlink("/usr/bin/node", "/opt/cursor-agent/node")
	w.Write("/opt/cursor-agent/index.js", `
const { execFileSync } = require("child_process")
const found = execFileSync("rg", ["-l", process.argv[2], "."], { encoding: "utf8" }).trim()
execFileSync("git", ["add", found])
console.log(execFileSync("git", ["status", "--short"], { encoding: "utf8" }))
`)
	w.Write("/opt/cursor-agent/cursor-agent", `#!/usr/bin/env bash
here=$(dirname "$(realpath "$0")")
if [[ $1 == -p && $2 == stage ]]; then exec "$here/node" "$here/index.js" "$3"; fi`+standIn)
	return w
}

// do has a stand-in agent run a script.
func do(w *rig.World, agent, script string, options ...string) rig.Result {
	w.T.Helper()
	return w.Nsbox(append(options, agent, "--do", script)...)
}

// refused checks that nsbox ended with one line of cause, one of hint, and
// nothing else. It returns the hint.
func refused(t *testing.T, r rig.Result, status int, texts ...string) (hint string) {
	t.Helper()
	r.Exits(status).Says(texts...)
	cause, hint, _ := strings.Cut(strings.TrimSuffix(r.Stderr, "\n"), "\nhint: ")
	if r.Stdout != "" || !strings.HasPrefix(cause, "nsbox: ") || hint == "" || strings.Contains(cause+hint, "\n") {
		t.Fatalf("want a cause and a hint from %v", r)
	}
	return hint
}

// after returns the part of a hint that follows mark, which is there to be pasted.
func after(t *testing.T, hint, mark string) string {
	t.Helper()
	_, rest, ok := strings.Cut(hint, mark)
	if !ok {
		t.Fatalf("%q lacks %q", hint, mark)
	}
	return strings.TrimSpace(rest)
}

func decode[T session.Policy | []session.Answer | []session.Check](t *testing.T, r rig.Result) (value T) {
	t.Helper()
	rig.Check(t, json.Unmarshal([]byte(r.Stdout), &value))
	return value
}

// holds checks a file of the host.
func holds(w *rig.World, path, want string) {
	w.T.Helper()
	if got := strings.TrimSpace(w.Read(path)); got != want {
		w.T.Fatalf("%s holds %q, want %q", path, got, want)
	}
}

// lacks checks that nothing is at each path of the host.
func lacks(w *rig.World, paths ...string) {
	w.T.Helper()
	for _, path := range paths {
		if w.Exists(path) {
			w.T.Fatalf("%s exists", path)
		}
	}
}

// present is a script that prints those of the paths that exist.
func present(paths string) string {
	return "for p in " + paths + `; do if [ -e "$p" ]; then echo "$p"; fi; done`
}
