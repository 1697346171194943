//go:build linux

package cli

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestAnOperandThatNeedsAnOption(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Mkdir("~/data")
	box := w.Background("--net", "allow")
	for _, c := range []struct{ command, option, operands string }{
		{"allow", "--ro", "~/data"},
		{"allow", "--host-port", "5432"},
		{"allow", "--box", box.ID + " example.test"},
		{"exec", "--box", box.ID + " true"},
		{"stop", "--box", box.ID},
	} {
		refused(t, w.Sh("nsbox "+c.command+" "+c.operands), 125, "put "+c.option)
		w.Sh("nsbox " + c.command + " " + c.option + " " + c.operands).OK()
	}
}

func TestWhyBesideARunningBox(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Nsbox("why", "example.test").OK().Quiet()
	box := w.Background("--net", "allow")
	outside := w.Nsbox("why", "example.test", "./a b").OK().Says("example.test: reachable", box.ID)
	w.Sh(after(t, outside.Stderr, "ask that one: ")).OK().Says("example.test: not reachable", "/a b: ")
}

func TestABoxDoesNotDenyWhatItCannotSee(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	w.Background("--snapshot")
	for _, command := range []string{"ps", "sessions", "diff", "undo"} {
		refused(t, w.Box("nsbox "+command), 125, "this is box", "another terminal")
	}
}
