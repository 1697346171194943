//go:build linux

package running

import (
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// saves are the ways of editors. Some rename the new file, and some the old one.
var saves = []string{"echo $new >$f.tmp; mv $f.tmp $f", "mv $f $f.bak; echo $new >$f; rm $f.bak", `sed -i "s/.*/$new/" $f`, "echo $new >$f"}

func TestReplacedFilesAreCoveredAgain(t *testing.T) {
	t.Parallel()
	for name, options := range map[string][]string{"with the guard": nil, "without the guard": {"--git", "rw"}} {
		t.Run(name, func(t *testing.T) {
			w := rig.New(t)
			for _, path := range []string{".env", "api/.env", "conf/key", "frozen", "plain"} {
				w.Write(path, "KEY=old")
			}
			box := w.Background(append(options, "--hide", "/.env", "--ro", "frozen", "--ro", "conf", "--hide", "conf/key")...)
			box.Exec("mv api moved").OK()
			for i, save := range saves {
				name := "KEY_" + strconv.Itoa(i)
				w.Sh("new=" + name + "=new; for f in .env moved/.env conf/key frozen plain; do " + save + "; done").OK()
				rig.Eventually(t, "the mounts to be back", func() bool {
					return box.Exec("cat .env || cat conf/key || : >>frozen || ! grep "+name+"=masked moved/.env").Status != 0
				})
				box.Exec("cat frozen; : >>plain").Prints(name + "=new")
			}
			box.End().OK().Omits("replaced", "protected")
			w.Sh("cat .env moved/.env").Prints("KEY_3=new\nKEY_3=new")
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

// racingReader notes, in microseconds, each stretch of time in which it could read the key.
const racingReader = `while :; do
	if { read -r line <.env; } 2>/dev/null && [[ $line = KEY=real ]]; then last=${EPOCHREALTIME/./} first=${first:-$last}
	elif [[ $first ]]; then echo $((last - first)) >>windows; first=; fi
done &`

// BenchmarkWindow measures for how long a box that waits for it can read a replaced file.
func BenchmarkWindow(b *testing.B) {
	const rounds = 40
	w := rig.New(b)
	w.Write(".env", "KEY=real\n")
	w.Write("windows", "")
	w.BackgroundOf(rig.Binary, racingReader, "--hide", ".env")
	for range rounds {
		w.Sh("sed -i s/x/y/ .env").OK()
		time.Sleep(110 * time.Millisecond)
	}
	windows := make([]float64, rounds) // zero for a save that the reader missed
	for i, field := range strings.Fields(w.Read("windows")) {
		windows[i], _ = strconv.ParseFloat(field, 64)
	}
	slices.Sort(windows)
	b.ReportMetric(windows[rounds/2]/1000, "ms-median")
	b.ReportMetric(windows[rounds-1]/1000, "ms-longest")
	b.ReportMetric(0, "ns/op")
}
