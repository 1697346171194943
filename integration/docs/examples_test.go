//go:build linux

package docs

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// reader returns a user whose agents are stand-ins that say what they were given.
func reader(t *testing.T) *rig.World {
	w := rig.New(t)
	for _, agent := range []string{"claude", "codex", "aider"} {
		w.Write("~/.local/bin/"+agent, "#!/bin/sh\necho \"$* $AIDER_DARK_MODE\"; cat ~/.aider.conf.yml ~/datasets/* 2>/dev/null; touch ran ~/.aider/ran || :\n")
	}
	w.AddPath("~/.local/bin")
	return w
}

// transcript runs the commands of a console block, which have to print what it shows.
func transcript(t *testing.T, w *rig.World, block string) {
	t.Helper()
	for _, step := range strings.Split("\n"+block, "\n$ ")[1:] {
		command, want, _ := strings.Cut(strings.ReplaceAll(step, "/home/you", w.Home), "\n")
		if got := w.Sh("exec 2>&1; " + command).Stdout; strings.TrimSpace(got) != strings.TrimSpace(want) {
			t.Errorf("$ %s\n%s\nbut the page has:\n%s", command, got, want)
		}
	}
}

func TestRefusalOfAHost(t *testing.T) {
	rig.Need(t, "curl")
	transcript(t, rig.New(t), blocks(t, "docs/network.md", "console")[0])
}

func TestUsageCommands(t *testing.T) {
	w := reader(t)
	w.Mkdir("~/datasets")
	w.Mkdir("../shared-lib")
	for command := range strings.Lines(blocks(t, "docs/usage.md", "sh")[0]) {
		w.Sh("rm -f ran; " + command + "test -e ran").OK()
	}
}

// The block before this one builds nsbox. The tests of packaging run that.
func TestReadmeCommands(t *testing.T) {
	rig.Need(t, "make")
	w := reader(t)
	w.Write("Makefile", "ran:\n\ttouch ran\n")
	for command := range strings.Lines(blocks(t, "README.md", "sh")[1]) {
		w.Sh("rm -f ran; " + command).OK()
		if startsNothing := slices.Contains([]string{"doctor", "show", "revert"}, strings.Fields(command)[1]); w.Exists("ran") == startsNothing {
			t.Errorf("wrong effect on the project: %s", command)
		}
	}
}

func TestScriptAndProfileAgree(t *testing.T) {
	w := reader(t)
	w.Write("~/.aider.conf.yml", "settings\n")
	w.Write("~/datasets/one", "data\n")
	w.Mkdir("~/.aider")
	w.Write("~/.config/nsbox/config.toml", blocks(t, "docs/bwrap.md", "toml")[0])
	shell := blocks(t, "docs/bwrap.md", "sh")
	w.Sh(shell[0]).OK()
	for _, start := range []string{"set -- go; " + shell[1], "nsbox aider go"} {
		w.Sh(start).Prints("--yes-always go true\nsettings\ndata")
		w.Sh("rm ran ~/.aider/ran").OK()
	}
}

func TestConfigExamplesLoad(t *testing.T) {
	w := reader(t)
	w.Mkdir("~/datasets")
	for _, page := range []string{"docs/config.md", "docs/profiles.md"} {
		for _, config := range blocks(t, page, "toml") {
			w.Write("~/.config/nsbox/config.toml", config)
			if strings.HasPrefix(config, "[presets.") {
				w.Nsbox("--dry-run", "--preset", captures(t, `\[presets\.(\w+)\]`, config)[0], "run").OK()
				continue
			}
			w.Nsbox("--dry-run", captures(t, `\[profiles\.(\w+)\]`, config)[0]).OK()
		}
	}
}
