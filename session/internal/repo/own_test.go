package repo

import (
	"errors"
	"os"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

func (w *world) own() Own { return OwnOf(w.state, w.project, w.project+"/.git") }

// inBox runs git config commands on the text that the box reads, and publishes each.
func (w *world) inBox(commands ...string) {
	w.Helper()
	for _, command := range commands {
		opened, err := w.own().Config()
		check(w, err)
		check(w, os.WriteFile(w.root+"/box", opened, 0o600))
		w.sh(`git config -f $ROOT/box ` + command)
		written, err := os.ReadFile(w.root + "/box")
		check(w, err)
		check(w, w.own().Publish(opened, written))
	}
}

func (w *world) boxConfig() string {
	text, err := w.own().Config()
	check(w, err)
	return string(text)
}

const usersConfig = `repo .; git remote add origin https://me:TOKEN@example.com/a; git remote add plain git@example.com:a
	git config branch.main.remote origin; git config http.https://example.com/.extraheader 'Authorization: TOKEN'
	printf '# mine\n[alias]\n  st=status ; short\n' >>.git/config`

func TestWhatPasses(t *testing.T) {
	t.Parallel()
	for command, passes := range map[string]bool{
		"user.name Box": true, "remote.new.url https://example.com/b": true, "branch.x.remote origin": true, "--remove-section branch.main": true,
		"core.fsmonitor evil": false, "core.hooksPath h": false, "remote.origin.mirror true": false, "remote.plain.push +:": false,
		"push.default matching": false, "remote.plain.url https://example.com/b": false, "remote.origin.url https://example.com/b": false,
		"remote.new.url ./planted": false, "remote.new.fetch x": false, "branch.main.remote planted": false, "--remove-section remote.plain": false,
		"--unset alias.st": false, "core.bare true": false, "unknown.key 1": false, "extensions.objectFormat sha256": false,
	} {
		w := newWorld(t, usersConfig)
		before := w.sh("cat .git/config")
		w.inBox(command)
		if after := w.sh("cat .git/config"); (after != before) != passes || !strings.Contains(after, "# mine\n[alias]\n  st=status ; short") {
			t.Errorf("%s: the host has\n%s", command, after)
		}
		check(t, os.WriteFile(w.root+"/again", []byte(w.boxConfig()), 0o600))
		w.sh(`test "$(git config -f $ROOT/box -l | sort)" = "$(git config -f $ROOT/again -l | sort)"`)
		if strings.Contains(w.boxConfig(), "TOKEN") {
			t.Errorf("%s: the box reads\n%s", command, w.boxConfig())
		}
	}
}

func TestBothSidesWrite(t *testing.T) {
	t.Parallel()
	w := newWorld(t, usersConfig)
	w.inBox("core.hooksPath box")
	opened := w.boxConfig()
	w.sh("git config --add remote.plain.fetch user; git config core.editor vi")
	check(t, w.own().Publish([]byte(opened), []byte(opened+"[remote \"plain\"]\nfetch = box\n")))
	if got := w.sh("git config --get-all remote.plain.fetch | tail -2; git config core.editor"); got != "user\nbox\nvi" {
		t.Errorf("the host has %q", got)
	}
	w.sh("git config core.hooksPath user")
	if got := w.boxConfig(); strings.Contains(got, "hookspath = box") || !strings.Contains(got, "hooksPath = user") {
		t.Errorf("the user's later setting does not count in the box:\n%s", got)
	}
	w.sh("touch .git/config.lock")
	if err := w.own().Publish(nil, []byte("[user]\nname = x\n")); !errors.Is(err, unix.EEXIST) {
		t.Errorf("with git's lock held: %v", err)
	}
}

func TestPushAndFetchAreNotSteered(t *testing.T) {
	t.Parallel()
	const (
		setup = `repo .; git remote add mine https://example.com/a; git config branch.main.remote mine; git config branch.main.merge refs/heads/main`
		added = "remote.new.url https://example.com/b"
		keys  = `git config --get-regexp 'branch|fetch|prune|origin|refstorage'`
	)
	for _, commands := range [][]string{
		{added, "branch.main.remote new"},
		{added, "branch.topic.remote new"},
		{"remote.origin.url https://example.com/b"},
		{"branch.main.merge refs/heads/release"},
		{"remote.mine.fetch '+refs/heads/*:refs/heads/*'"},
		{"fetch.pruneTags true"},
		{"extensions.refStorage reftable"},
	} {
		w := newWorld(t, setup)
		before := w.sh(keys + " | grep -v remote.new")
		if w.inBox(commands...); w.sh(keys+" | grep -v remote.new") != before {
			t.Errorf("%q: the host has\n%s", commands, w.sh(keys))
		}
	}
	w := newWorld(t, setup)
	w.inBox(added, "--remove-section branch.main", "branch.main.remote new")
	w.sh("! git config branch.main.remote")
}

// The part of a config that stays must not bring in another setting.
func FuzzHarmlessPart(f *testing.F) {
	f.Add("[branch \"a\\\"b\"]\ndescription = \"x\\n[core]\\nfsmonitor = y\"\n[core]\nbare\npager = z")
	f.Fuzz(func(t *testing.T, config string) {
		part, _ := HarmlessPart("", config)
		if again, whole := HarmlessPart("", part); !whole || again != part {
			t.Fatalf("%q became %q, and that became %q", config, part, again)
		}
	})
}
