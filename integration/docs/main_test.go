//go:build linux

// Package docs holds the README, the manual and the help to what the binary does.
package docs

import (
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"github.com/creack/pty"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const top = "../.."

func read(t *testing.T, name string) string {
	t.Helper()
	content, err := os.ReadFile(filepath.Join(top, name))
	rig.Check(t, err)
	return string(content)
}

// captures returns the first group of every match. There has to be one.
func captures(t *testing.T, pattern, text string) (found []string) {
	t.Helper()
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(text, -1) {
		found = append(found, match[1])
	}
	if len(found) == 0 {
		t.Fatalf("nothing matches %s", pattern)
	}
	return found
}

// blocks returns a page's code blocks in one language.
func blocks(t *testing.T, page, language string) []string {
	t.Helper()
	return captures(t, "(?s)```"+language+"\n(.*?)```", read(t, page))
}

// under returns the code blocks in one language beneath a heading of a page.
func under(t *testing.T, page, heading, language string) []string {
	t.Helper()
	section := captures(t, "(?s)\n## "+regexp.QuoteMeta(heading)+"\n(.*?)(?:\n## |$)", read(t, page))[0]
	return captures(t, "(?s)```"+language+"\n(.*?)```", section)
}

// developer returns a user with a repository, whose agents are stand-ins that run a bash script.
func developer(t *testing.T, script string) *rig.World {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/.gitconfig", "[user]\nname = A\nemail = a@example.com\n[init]\ndefaultBranch = main\n")
	w.Write("notes.txt", "notes\n")
	w.Setenv("SCRIPT", script)
	// Another process writes the programs, so that no fork of this one keeps them busy.
	w.Sh(`mkdir -p ~/.local/bin
		for name in claude codex gemini; do printf '#!/bin/bash -e\n%s\n' "$SCRIPT" >~/.local/bin/$name; done
		chmod +x ~/.local/bin/*
		git init -q; git add .; git commit -qm first`).OK()
	w.AddPath("~/.local/bin")
	return w
}

// sayingYes runs a script at a terminal, and agrees to its first few questions.
func sayingYes(w *rig.World, script string) rig.Result {
	w.T.Helper()
	keyboard, terminal, err := pty.Open()
	rig.Check(w.T, err)
	defer keyboard.Close()
	defer terminal.Close()
	_, err = keyboard.WriteString("y\ny\ny\n")
	rig.Check(w.T, err)
	cmd := w.Command("bash", "-ec", script)
	cmd.Stdin = terminal
	return w.Run(cmd)
}
