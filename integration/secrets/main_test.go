//go:build linux

// Package secrets tests masked .env files.
package secrets

import (
	"encoding/json"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestMain(m *testing.M) { rig.Main(m) }

const (
	secret  = "sk_live_51Hxk29dJq0"
	setting = "STRIPE_SECRET_KEY=" + secret + "\n"
	masked  = "STRIPE_SECRET_KEY=masked-by-nsbox"

	// search prints every file in the current folder that the box can get at.
	search = "chmod -R u+rx . 2>&- || true; grep -rh STRIPE . || true"
)

// newRepository has a first commit, and no .gitignore.
func newRepository(t *testing.T) *rig.World {
	t.Parallel()
	rig.Need(t, "git")
	w := rig.New(t)
	w.Write("~/.gitconfig", "[user]\nname = Me\nemail = me@example.com\n[protocol \"file\"]\nallow = always\n")
	w.Sh("git init -q; echo a >a; git add a; git commit -qm first").OK()
	return w
}

type request struct{ ID, Kind, Subject, State string }

func requests(w *rig.World) (all []request) {
	w.T.Helper()
	rig.Check(w.T, json.Unmarshal([]byte(w.Nsbox("allow", "--list", "--json").OK().Stdout), &all))
	return all
}
