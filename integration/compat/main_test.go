//go:build linux && compat

// Package compat holds this tree to what each release offered and stored. Run it
// with make test-compat, which builds the commits in releases.txt.
package compat

import (
	_ "embed"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

//go:embed releases.txt
var commits string

const (
	checkout   = "../.."
	userConfig = "~/.config/nsbox/config.toml"
)

// A release is a folder with that commit's binary, and its files under source.
type release string

// releases returns them all, oldest first.
func releases(t *testing.T) (all []release) {
	for _, commit := range captures(t, `(?m)^([0-9a-f]{40})\s*$`, commits) {
		dir, err := filepath.Abs(filepath.Join(checkout, ".cache/releases", commit))
		rig.Check(t, err)
		if _, err := os.Stat(dir + "/nsbox"); err != nil {
			t.Fatalf("%v; make test-compat builds it", err)
		}
		all = append(all, release(dir))
	}
	return all
}

func firstRelease(t *testing.T) []release  { return releases(t)[:1] }
func laterReleases(t *testing.T) []release { return releases(t)[1:] }

func forEachRelease(t *testing.T, test func(*testing.T, release)) {
	forEach(t, releases(t), test)
}

func forEach(t *testing.T, some []release, test func(*testing.T, release)) {
	t.Parallel()
	for _, r := range some {
		t.Run(r.name(), func(t *testing.T) {
			t.Parallel()
			test(t, r)
		})
	}
}

func (r release) name() string { return filepath.Base(string(r))[:7] }

func (r release) source() string { return filepath.Join(string(r), "source") }

func (r release) read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(r.source(), name))
	rig.Check(t, err)
	return string(content)
}

// install makes the release the user's nsbox, until upgrade is called.
func (r release) install(w *rig.World) (upgrade func()) {
	dir := w.Mkdir(w.Root + "/release")
	// The user may have no way into the checkout.
	rig.Cover(w.T, string(r), dir)
	w.AddPath(dir)
	return func() {
		for i, variable := range w.Env {
			w.Env[i] = strings.Replace(variable, "PATH="+dir+":", "PATH=", 1)
		}
	}
}

// captures returns the first group of every match, once each. There has to be one.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		if !slices.Contains(found, match[1]) {
			found = append(found, match[1])
		}
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

// agent plays every agent. It runs the argument after --do, or prints its arguments.
const agent = `#!/bin/bash
for ((i = 1; i < $#; i++)); do
	if [[ ${!i} == --do ]]; then exec bash -c "${@:i+1:1}"; fi
done
printf '%s\n' "$@"
`

// serve gives the test's own network a local service, until the tests end.
var serve = sync.OnceValue(func() error {
	server, err := net.Listen("tcp", "127.0.0.1:7000")
	if err == nil {
		go func() { _ = http.Serve(server, http.NotFoundHandler()) }()
	}
	return err
})

// newUser has all agents installed, one of their own called bot, and a repository.
func newUser(t *testing.T) *rig.World {
	rig.Need(t, "git")
	rig.Check(t, serve())
	w := rig.New(t)
	w.Write("~/.gitconfig", "[user]\nname = T\nemail = t@example.com\n")
	w.Write("~/data/file", "data\n")
	w.Write("file", "one\n")
	w.AddPath("~/.local/bin")
	w.Setenv("AGENT", agent)
	// Another process writes the programs, so that no fork of this one keeps them busy.
	w.Sh(`mkdir -p ~/.local/bin
		for name in bot claude cline codex copilot crush cursor-agent gemini kilo kimi opencode pi qwen; do echo "$AGENT" >~/.local/bin/$name; done
		chmod +x ~/.local/bin/*
		git init -q; mkdir -p .git/hooks; git add file; git commit -qm first`).OK()
	return w
}
