//go:build linux

package git

import (
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// Each flood prints the error that stops it.
func TestFloodsMeetALimit(t *testing.T) {
	t.Parallel()
	rig.Need(t, "python3")
	for name, c := range map[string]struct{ step, errno, limit string }{
		"open files":    {`kept.append(os.open("HEAD", os.O_RDONLY))`, "EMFILE", "open files"},
		"open folders":  {`kept.append(os.open("refs", os.O_RDONLY))`, "EMFILE", "open files"},
		"deep path":     {`os.mkdir("objects/" + "x/" * (n + 1))`, "ENAMETOOLONG", "32 folders"},
		"long path":     {`os.makedirs("refs/" + "/".join(["x" * 200] * (n + 1)))`, "ENAMETOOLONG", "1024 bytes"},
		"private data":  {`make(f"x{n}", 100 << 20)`, "EDQUOT", "1 GiB"},
		"removed data":  {`kept.append(open("x", "w")); os.remove("x"); kept[-1].truncate(100 << 20)`, "EDQUOT", "1 GiB"},
		"private files": {`make(f"x{n}", 0)`, "EDQUOT", "16384 files"},
		"large config":  {`make("config.lock", 5 << 20)`, "EFBIG", "4 MiB"},
		"drafts":        {`make(f"refs/heads/x{n}.lock", 4 << 20)`, "ENOMEM", "512 MiB"},
	} {
		t.Run(name, func(t *testing.T) {
			w := withView(t, debian, `repo .`)
			w.Write("flood.py", `import errno, itertools, os
def make(name, size):
    with open(name, "w") as f: f.truncate(size)
os.chdir(".git")
kept = []
try:
    for n in itertools.count(): `+c.step+`
except OSError as e:
    print(errno.errorcode[e.errno])`)
			box := w.Background()
			box.Exec(`ulimit -n hard; python3 flood.py; rm -f .git/config.lock .git/refs/heads/*.lock`).Prints(c.errno)
			box.Exec(prelude + `commit inside`).OK()
			box.End().OK().Says(c.limit)
			w.host(`git log -1 --format=%s`).Prints("inside")
		})
	}
}
