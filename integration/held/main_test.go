//go:build linux

// Package held tests that a box's changes to files that start by themselves wait for the user.
package held

import (
	"encoding/json"
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const repository = `git init -q; echo a >a; git add -A; git commit -qm first`

type world struct{ *rig.World }

func newWorld(t testing.TB, setup string) world {
	t.Helper()
	return furnish(rig.New(t), setup)
}

// furnish is newWorld for a user who exists.
func furnish(user *rig.World, setup string) world {
	user.T.Helper()
	rig.Need(user.T, "git")
	w := world{user}
	w.Sh(`git config --global user.name T; git config --global user.email t@example.com; git config --global init.defaultBranch main
		put() { mkdir -p "$(dirname "$1")"; echo "$2" >"$1"; }; ` + setup).OK()
	return w
}

type request struct{ ID, Kind, Subject, State, Detail string }

// requests returns the held changes that have a state.
func (w world) requests(state string) (list []request) {
	w.T.Helper()
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &list))
	return slices.DeleteFunc(list, func(r request) bool { return r.Kind != "held" || r.State != state })
}

// holds checks that exactly these wait.
func (w world) holds(subjects ...string) []request {
	w.T.Helper()
	list := w.requests("waiting")
	var got []string
	for _, r := range list {
		got = append(got, r.Subject)
	}
	slices.Sort(got)
	if want := slices.Sorted(slices.Values(subjects)); !slices.Equal(got, want) {
		w.T.Fatalf("%q wait, want %q", got, want)
	}
	return list
}

func (w world) acceptAll() {
	w.T.Helper()
	args := []string{"allow", "--yes"}
	for _, r := range w.requests("waiting") {
		args = append(args, r.ID)
	}
	w.Nsbox(args...).OK()
}

// describe is a script that gives the type, mode, target and content of all but the project's git directory.
const describe = `find . -path ./.git -prune -o ! -type d -printf '%p %y %m %l\n' | sort
	find . -path ./.git -prune -o -type f -exec cksum {} + | sort`

func (w world) picture() string {
	w.T.Helper()
	return w.Sh(describe).OK().Stdout
}

func (w world) looksLike(want string) {
	w.T.Helper()
	if got := w.picture(); got != want {
		w.T.Fatalf("the project is\n%s\nwant\n%s", got, want)
	}
}
