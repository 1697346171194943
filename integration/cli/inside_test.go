//go:build linux

package cli

import (
	"path"
	"strconv"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestTheBoxDescribesItself(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	result := w.Box(`echo "$NSBOX_BOX"; cat /.nsbox/README.md`, "--allow-host", "example.com").OK()
	id, readme, _ := strings.Cut(result.Stdout, "\n")
	result.Says(strconv.Quote(w.Project), "only example.com", "nsbox allow --box "+id+" HOST")
	if words := len(strings.Fields(readme)); words > 250 {
		t.Errorf("the README has %d words", words)
	}
	for _, path := range []string{"/.nsbox/README.md", "/.nsbox/new"} {
		w.Box("echo >>" + path).Fails("Read-only file system")
	}
	w.Box("chmod u+w /.nsbox/bin/nsbox").Fails("Read-only file system")
	w.Box("/.nsbox/bin/nsbox allow example.com").Exits(125).Says("only the user")
}

func TestWhyInside(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	other := w.Mkdir("../other")
	w.Write("secret", "")
	w.Symlink("../other/file", "link")
	w.Setenv("ON_THE_HOST", "1")
	why := func(subject string, options ...string) rig.Result {
		return w.Box(`nsbox why `+subject+` | sed "s/$NSBOX_BOX/ID/"`, options...).OK()
	}
	why("../other").Says("not shown to the box", "nsbox allow --box ID --ro "+other).Omits("nothing is there")
	why("link").Says("--ro " + other + "/file")
	why("../other", "--ro", other).Says("read-only", "--rw "+other)
	why(".").Says("writable")
	why("secret", "--hide", "secret").Says("hidden").Omits("nsbox allow")
	why("https://example.com:8443/x", "--net", "allow").Says("not reachable", "nsbox allow --box ID example.com:8443")
	why("localhost:5432", "--net", "allow").Says("--host-port 5432")
	why("example.com", "--allow-host", "example.com").Says("reachable on port")
	why("sed HOME").Says("runnable as", "variable HOME: set")
	// In allowlist mode the box has only its own nsbox, and the kernel lets that run.
	why("make", "--bin", "sed", "--strict-exec").Says("--bin make")

	// Outside, why tells what the host has. Inside, both get the same answer.
	for _, pair := range [][2]string{{"../other", "../absent"}, {"ON_THE_HOST", "NOT_THERE"}} {
		same := func(a, b rig.Result) bool {
			return strings.ReplaceAll(a.Stdout, path.Base(pair[0]), path.Base(pair[1])) == b.Stdout
		}
		if !same(why(pair[0]), why(pair[1])) || same(w.Nsbox("why", pair[0]).OK(), w.Nsbox("why", pair[1]).OK()) {
			t.Errorf("only outside should why tell %s from %s", pair[0], pair[1])
		}
	}
}

func TestBriefOfAProfile(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Write("~/bin/helper", "#!/bin/sh\necho \"args: $*\"; echo \"dirs: $DIRS\"; echo \"file: $FILE\"; grep -r . ~/.helper\n")
	w.AddPath("~/bin")
	w.Write("~/.helper/rules/mine.md", "my own rule")
	w.Write("~/.config/nsbox/config.toml", `[profiles.helper]
env = ["DIRS", "FILE"]
subcommands = ["login"]
home.read = [".helper"]
brief.args = ["-c", "ours"]
brief.beside = ["-c"]
brief.env = ["DIRS=:/.nsbox/helper", "FILE=/.nsbox/README.md"]
brief.files."~/.helper/rules/nsbox/box.md" = "{text}"
`)
	w.Nsbox("helper", "hi").OK().Says("args: -c ours hi", "dirs: /.nsbox/helper\n", "file: /.nsbox/README.md", "my own rule", "in an nsbox sandbox").Quiet()
	w.Nsbox("helper", "exec", "-c", "theirs").OK().Says("args: exec -c ours -c theirs")
	w.Nsbox("helper", "login").OK().Says("args: login\n")
	w.Nsbox("--no-brief", "helper", "hi").OK().Says("args: hi\n", "my own rule").Omits("nsbox")
	w.Setenv("DIRS", "/mine")
	w.Setenv("FILE", "/mine.md")
	w.Nsbox("helper").OK().Says("dirs: /mine:/.nsbox/helper", "file: /mine.md", "helper is not told about its box")
	if w.Exists("~/.helper/rules/nsbox") {
		t.Error("the brief landed in the real home")
	}
}

func TestHookHearsOfARefusalOnce(t *testing.T) {
	t.Parallel()
	rig.Need(t, "curl")
	w := rig.New(t)
	result := w.Box(`hook() { echo '{"hook_event_name": "After"}' | /.nsbox/bin/nsbox hook tool | sed "s/$NSBOX_BOX/ID/"; }
		test -z "$(hook)"
		curl -s http://refused.test/ >/dev/null || true
		hook
		test -z "$(hook)"`, "--net", "allow").OK()
	result.Says(`"hookEventName": "After"`, "nsbox allow --box ID refused.test")
}
