//go:build linux && compat

package compat

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A use is a user's script that relies on one feature. It prints only what such a
// script would look at, so that a later nsbox is free to say and show more.
type use struct {
	with   string // turns the feature on; each test says what it is
	script string
	want   string // on stdout
}

// prelude has what the scripts share. Up starts a box that lasts as long as the script,
// and sets $id. Screen runs a command on a terminal, and presses Enter.
const prelude = `
box() { nsbox run $flag "${@:2}" -- bash -c "$1"; }
bot() { nsbox $flag bot "$@"; }
up() {
	read id < <(exec nsbox run "$@" -- sh -c 'echo $NSBOX_BOX; exec sleep 300')
	boxes+=" $!"; trap 'kill $boxes' EXIT
}
screen() { echo | script -qec "$1" /dev/null | tr -d '\r'; }
setting() { nsbox run $flag --json "${@:2}" | tr -d ' \n' | grep -oP "\"name\":\"$1\",\"value\":\"\K[^\"]*"; }
`

// printed runs the script for a new user, whom prepare may change.
func (u use) printed(t *testing.T, prepare ...func(*rig.World)) (string, rig.Result) {
	w := newUser(t)
	w.Write(userConfig, botProfile)
	for _, step := range prepare {
		step(w)
	}
	result := w.Run(w.Command("bash", "-c", prelude+u.script))
	return strings.TrimSpace(strings.ReplaceAll(result.Stdout, w.Home, "~")), result
}

// holds checks that the script prints the same under the release and under this
// tree. If there is a way to turn the feature on, it must make the difference.
func (u use) holds(t *testing.T, r release, turnOn func(*rig.World)) {
	released := func(w *rig.World) { r.install(w) }
	if turnOn == nil {
		turnOn = func(*rig.World) {}
	} else if got, result := u.printed(t, released); got == u.want {
		t.Fatalf("the script does not depend on the feature: %v", result)
	}
	if got, result := u.printed(t, released, turnOn); got != u.want {
		t.Fatalf("the release does not print %q: %v", u.want, result)
	}
	if got, result := u.printed(t, turnOn); got != u.want {
		t.Fatalf("the release prints %q, and this tree does not: %v", u.want, result)
	}
}

// each tests the use of every name that a release has, against the first release that
// has it. None may be left out.
func each(t *testing.T, names func(release) []string, uses map[string]use, test func(t *testing.T, r release, name string, u use)) {
	t.Parallel()
	seen := map[string]bool{}
	for _, r := range releases(t) {
		for _, name := range names(r) {
			if seen[name] {
				continue
			}
			seen[name] = true
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				u, ok := uses[name]
				if !ok {
					t.Fatalf("release %s has this, and no script here uses it", r.name())
				}
				test(t, r, name, u)
			})
		}
	}
}

func (r release) help(t *testing.T) string {
	w := rig.New(t)
	r.install(w)
	return w.Sh("nsbox --help").OK().Stdout
}

func (r release) agents(t *testing.T) []string {
	return strings.Split(captures(t, `(?m)^Agents: (.*)`, r.help(t))[0], ", ")
}

// keys returns the names in the first column of a page's table of keys. In a cell
// such as `home.share`, `.read` the second name is short for home.read.
func (r release) keys(t *testing.T, page string) []string {
	table := captures(t, `(?s)\n\| Key \|(.*?\n)\n`, r.read(t, page))[0]
	return keysIn(t, captures(t, "(?m)^\\| (`[^|]*)", table), "`([^`]+)`")
}

// profileKeys returns the keys of a profile. Each release lists them in another place.
func (r release) profileKeys(t *testing.T) []string {
	const page, comment = "docs/profiles.md", "session/internal/profile/doc.go"
	if _, err := os.Stat(filepath.Join(r.source(), page)); err == nil {
		return keysIn(t, captures(t, "(?m)^\\| (`[^|]*)", r.read(t, page)), "`([^`]+)`")
	}
	if _, err := os.Stat(filepath.Join(r.source(), comment)); err != nil {
		return r.keys(t, "docs/agents.md")
	}
	const inProse = "follow.NAME.data, .variables, .sets"
	return keysIn(t, append(captures(t, `(?m)^//\t(\S.*)`, r.read(t, comment)), inProse), `([^\s,†]+)`)
}

// keysIn returns what pattern captures in each cell. A name that starts with a dot is in the table of the cell's first.
func keysIn(t *testing.T, cells []string, pattern string) (keys []string) {
	for _, cell := range cells {
		names := captures(t, pattern, cell)
		group := strings.TrimSuffix(names[0], filepath.Ext(names[0]))
		for _, name := range names {
			if strings.HasPrefix(name, ".") {
				name = group + name
			}
			keys = append(keys, name)
		}
	}
	return keys
}
