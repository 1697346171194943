//go:build linux

package running

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestReplacedFilesAreCoveredAgain(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"with the guard": nil, "without the guard": {"--git", "rw"}} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			for _, path := range []string{".env", "conf/key", "frozen", "plain"} {
				w.Write(path, "old")
			}
			box := w.Background(append(options, "--hide", ".env", "--ro", "frozen", "--ro", "conf", "--hide", "conf/key")...)
			// Some editors rename the new file, and some the old one.
			for _, save := range []string{"echo new >$f.tmp; mv $f.tmp $f", "mv $f $f.bak; echo new >$f; rm $f.bak", "sed -i s/x/y/ $f"} {
				w.Sh("for f in .env conf/key frozen plain; do " + save + "; done").OK()
				rig.Eventually(t, "the mounts to be back", func() bool {
					return box.Exec("cat .env || cat conf/key || : >>frozen").Status != 0
				})
				box.Exec("cat frozen; : >>plain").Prints("new")
			}
			box.End().OK().Says(`.env" was replaced during the run, so for a moment the box could read it`,
				`frozen" was replaced during the run, so for a moment the box could write it`).Omits("plain", "could not")
			w.Sh("cat .env").Prints("new")
		})
	}
}

func TestReplacedFileThatIsNotCoveredAgain(t *testing.T) {
	t.Parallel()
	w := rig.New(t)
	for _, path := range []string{".env", "frozen", "linked", "granted", "last"} {
		w.Write(path, "content of "+path)
	}
	w.Write("~/private", "content of private")
	box := w.Background("--hide", ".env", "--ro", "frozen", "--ro", "linked", "--ro", "granted", "--hide", "last")
	w.Nsbox("allow", "--rw", "granted").OK()
	w.Sh("mv .env frozen; ln -sf ~/private linked; sed -i s/x/y/ granted last").OK()
	rig.Eventually(t, "the next look", func() bool { return box.Exec("cat last").Status != 0 })
	box.Exec("cat frozen || cat linked").Fails("Permission denied", "No such file").Omits("content")
	box.Exec(": >>granted").OK()
	box.End().OK().Says("could not be covered again", "a hidden file has taken its place", "no longer a plain file")
}
