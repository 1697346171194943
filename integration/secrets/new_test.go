//go:build linux

package secrets

import (
	"slices"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// waitForMask runs nothing in the box, so that it stays at rest.
func waitForMask(w *rig.World, name string) {
	w.T.Helper()
	rig.Eventually(w.T, name+" is masked", func() bool {
		return slices.ContainsFunc(requests(w), func(r request) bool { return r.Subject == name })
	})
}

func TestTheUsersNewSecretIsMaskedBesideARestingBox(t *testing.T) {
	w := newRepository(t)
	w.Write(".env.plain", "PORT=1\n")
	// The program that the box starts would keep a file of the box's own unmasked for longer than the test waits.
	box := w.BackgroundOf(rig.Binary, "sleep 600 &")
	w.Sh("sleep 0.7; echo -n '" + setting + "' >.env").OK()
	waitForMask(w, ".env")
	for _, c := range [][2]string{{".env.bak", "cp .env .env.bak"}, {".env.plain", "cat .env >>.env.plain"},
		{"new/.env", "mkdir new; cp .env new"}, {"notes", "ln .env notes"}} {
		w.Sh("sleep 0.3; " + c[1]).OK()
		waitForMask(w, c[0])
	}
	box.Exec(search).OK().Says(masked).Omits(secret)
}

func TestANewSecretIsMaskedBesideABusyBox(t *testing.T) {
	w := newRepository(t)
	box := w.BackgroundOf(rig.Binary, "echo $NSBOX_BOX; while read -t 0.01; (($? > 128)); do :; done; exit")
	w.Write(".env", setting)
	waitForMask(w, ".env")
	box.Exec("cat .env").OK().Says(masked).Omits(secret)
}

func TestAScriptFinishesAndReadsItsOwnFile(t *testing.T) {
	w := newRepository(t)
	w.Box("sleep 0.3; echo A_KEY=a >.env; sleep 1; echo B_KEY=b >>.env; sleep 4; cat .env; rm .env").Prints("A_KEY=a\nB_KEY=b").Quiet()
}

func TestAHardLinkIsMasked(t *testing.T) {
	w := newRepository(t)
	w.Write(".env", setting)
	w.Write(".env.plain", "PORT=1\n")
	w.Sh("mkdir -p x/y/z; ln .env notes; ln .env x/y/z/copy; ln .env.plain plain").OK()
	w.Box(search + "; test -w plain").OK().Says(masked).Omits(secret)
}
