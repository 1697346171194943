package main

import (
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

func TestOptionsNameRealCommands(t *testing.T) {
	for _, o := range command.Flags() {
		for _, name := range o.Commands {
			if !slices.ContainsFunc(commands(), func(c subcommand) bool { return c.name == name }) {
				t.Errorf("--%s applies to %q, which is no command", o.Name, name)
			}
		}
	}
}

func TestOwnFlagsAreTheOnesRead(t *testing.T) {
	files, _ := filepath.Glob("*.go")
	var read, own []string
	for _, file := range files {
		source, err := os.ReadFile(file)
		if err != nil {
			t.Fatal(err)
		}
		for _, match := range regexp.MustCompile(`call\.(?:on\(|values\[)"([a-z-]+)"`).FindAllSubmatch(source, -1) {
			read = append(read, string(match[1]))
		}
	}
	for _, o := range command.Flags() {
		if o.Check != nil {
			own = append(own, o.Name)
		}
	}
	slices.Sort(own)
	slices.Sort(read)
	if read = slices.Compact(read); !slices.Equal(read, own) {
		t.Errorf("this package reads %v, and the table gives it %v", read, own)
	}
}

func TestProfileCannotTakeTheNameOfACommand(t *testing.T) {
	dir := t.TempDir()
	t.Setenv("HOME", dir)
	t.Setenv("XDG_CONFIG_HOME", dir)
	if err := os.Mkdir(dir+"/nsbox", 0o700); err != nil {
		t.Fatal(err)
	}
	for _, c := range commands() {
		// No profile was ever reached by these names, and their commands read no config.
		if slices.Contains([]string{"run", "bwrap", "completion", "version", "help"}, c.name) {
			continue
		}
		if err := os.WriteFile(dir+"/nsbox/config.toml", []byte("[profiles."+c.name+"]\n"), 0o600); err != nil {
			t.Fatal(err)
		}
		if _, err := session.Describe(session.Request{}); err == nil || !strings.Contains(err.Error(), "line 1: "+c.name+" is a command") {
			t.Errorf("%s: %v", c.name, err)
		}
	}
}
