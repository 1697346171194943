//go:build linux

package secrets

import (
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// isMasked runs nothing in the box, so that it stays at rest.
func isMasked(w *rig.World, name string) bool {
	return slices.ContainsFunc(requests(w), func(r request) bool { return r.Subject == name })
}

func TestTheUsersNewSecretIsMaskedBesideARestingBox(t *testing.T) {
	w := newRepository(t)
	w.Write(".env.plain", "PORT=1\n")
	box := w.Background()
	for _, c := range [][2]string{{".env", "echo -n '" + setting + "' >.env"}, {".env.bak", "cp .env .env.bak"},
		{".env.plain", "cat .env >>.env.plain"}, {"new/.env", "mkdir new; cp .env new"}, {"notes", "ln .env notes"}} {
		w.Sh(c[1]).OK()
		// A file that keeps changing would be spared for ever, if it could be the box's.
		rig.Eventually(t, c[0]+" is masked", func() bool { w.Sh("touch " + c[0]).OK(); return isMasked(w, c[0]) })
	}
	box.Exec(search).OK().Says(masked).Omits(secret)
}

func TestANewSecretIsMaskedBesideABusyBox(t *testing.T) {
	w := newRepository(t)
	box := w.BackgroundOf(rig.Binary, "echo $NSBOX_BOX; while read -t 0.01; (($? > 128)); do :; done; exit")
	w.Write(".env", setting)
	rig.Eventually(t, "the file is masked", func() bool { return isMasked(w, ".env") })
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

func TestAFileInAFolderThatWasMadeAnewIsMasked(t *testing.T) {
	w := newRepository(t)
	w.Write("api/.env", setting)
	box := w.Background()
	w.Sh("cp -r api ~/copy; rm -r api; cp -r ~/copy api").OK()
	rig.Eventually(t, "the file is masked", func() bool { return strings.Contains(box.Exec("cat api/.env").OK().Stdout, masked) })
}
