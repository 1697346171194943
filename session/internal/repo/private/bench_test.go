package private

import (
	"os"
	"os/exec"
	"path/filepath"
	"testing"
	"time"
)

// BenchmarkOpen times what a private repository adds to a start and an exit, in a small repository.
func BenchmarkOpen(b *testing.B) {
	root, err := filepath.EvalSymlinks(b.TempDir())
	if err != nil {
		b.Fatal(err)
	}
	project, gitDir := root+"/app", root+"/app/.git"
	setup := exec.Command("sh", "-ec", `git init -q app; cd app; echo 1 >file; git add file; git -c user.name=T -c user.email=t@example.com commit -qm first`)
	setup.Dir, setup.Env = root, []string{"PATH=" + os.Getenv("PATH"), "GIT_CONFIG_NOSYSTEM=1"}
	if out, err := setup.CombinedOutput(); err != nil {
		b.Fatalf("%v: %s", err, out)
	}
	session := Session{Project: project, Files: project, GitDir: gitDir, Target: gitDir, Writable: []string{project}, Trees: map[string]string{gitDir: project}}
	for name, change := range map[string]func() error{
		"unchanged": func() error { return nil },
		"changed":   func() error { return os.Chtimes(gitDir+"/index", time.Time{}, time.Now().Add(-time.Hour)) },
	} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				if err := change(); err != nil {
					b.Fatal(err)
				}
				r, err := Host{State: root + "/state"}.Open(b.Context(), session)
				if err != nil {
					b.Fatal(err)
				}
				if notes := r.Close(b.Context()).Notes; len(notes) > 0 {
					b.Fatal(notes)
				}
			}
		})
	}
}
