//go:build linux

package containment

import (
	"fmt"
	"os"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestHideOption(t *testing.T) {
	asUserAndRoot(t, func(t *testing.T, w world) {
		for _, path := range []string{".env", "conf/prod/key", "closed/.env"} {
			w.Write(path, secret)
		}
		hide := []string{"--hide", ".env", "--hide", "conf/*/key", "--hide", "absent", "--hide", "/no/where"}
		w.refuses("cat .env", "Permission denied", hide...)
		w.refuses("cat conf/prod/key", "Permission denied", hide...)
		w.refuses("mv conf x; mv x conf", "busy", hide...)
		w.refuses("mv conf/prod conf/x; mv conf/x conf/prod", "busy", hide...)

		// A folder that one box closes gets nothing past the next start's walk.
		w.inside("chmod 0 closed", hide...).OK()
		w.inside("chmod 755 closed || true; cat closed/.env", hide...).Fails("closed/.env: Permission denied").Omits(secret)
		w.outside("chmod 755 closed; cat closed/.env").Prints(secret)

		w.inside("ls -A", hide...).Prints(".env\nclosed\nconf")
		w.outside("ls -A").Prints(".env\nclosed\nconf")
	})
}

// fill makes folders of files, one of which is a key.
func (w world) fill(folders, files int) {
	for folder := range folders {
		dir := fmt.Sprint(folder/50, "/", folder)
		key := w.Write(dir+"/a.key", secret)
		for file := range files - 1 {
			rig.Check(w.T, os.Link(key, w.Path(fmt.Sprint(dir, "/", file))))
		}
	}
}

func TestHideThousands(t *testing.T) {
	w := newUser(t)
	w.fill(scaled(3000), 1)
	const readable = "find . -type f -readable | wc -l"
	w.inside(readable).Prints(fmt.Sprint(scaled(3000)))
	w.inside(readable, "--hide", "*.key").Prints("0")
}

func BenchmarkHide(b *testing.B) {
	w := newUser(b)
	w.fill(3000, 100)
	ms := rig.Medians(11,
		w.Timed("find", "-name", "*.key"),
		w.Timed(rig.Binary, "run", "--hide", "*.key", "true"),
		w.Timed(rig.Binary, "run", "--hide", "*.absent", "true"))
	b.ReportMetric(ms[1]/ms[0], "x-find")
	b.ReportMetric(ms[2]/ms[0], "x-find-no-match")
	b.ReportMetric(ms[0], "ms-find")
	b.ReportMetric(0, "ns/op")
}
