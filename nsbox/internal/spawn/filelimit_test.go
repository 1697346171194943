//go:build linux

package spawn

import (
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
)

const module = "github.com/nsbox/nsbox"

// limitProgram prints the soft limit of a script's child, and then of os/exec's.
const limitProgram = `package main

import (
	"os"
	"os/exec"

	"` + module + `/nsbox/internal/spawn"
)

func main() {
	var s spawn.Script
	s.ResetRuntimeState()
	s.Exec("/bin/sh", []string{"sh", "-c", "ulimit -Sn"}, nil)
	pid, _, err := s.Start(0)
	if err != nil {
		panic(err)
	}
	spawn.Reap(pid)
	out, _ := exec.Command("/bin/sh", "-c", "ulimit -Sn").Output()
	os.Stdout.Write(out)
}
`

// Go initialises independent packages in the order of their paths, so the
// module's name decides whether package syscall raises the limit first.
func TestFileLimitUnderAnyModulePath(t *testing.T) {
	for _, name := range []string{"a.example/early", "z.example/late"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			check := func(err error) {
				t.Helper()
				if err != nil {
					t.Fatal(err)
				}
			}
			write := func(path, text string) {
				path = filepath.Join(dir, path)
				check(os.MkdirAll(filepath.Dir(path), 0o755))
				check(os.WriteFile(path, []byte(strings.ReplaceAll(text, module, name)), 0o644))
			}
			write("nsbox/main.go", limitProgram)
			for _, pattern := range []string{"go.*", "nsbox/internal/spawn/*", "nsbox/internal/vfork/*"} {
				files, err := filepath.Glob("../../../" + pattern)
				check(err)
				for _, file := range files {
					text, err := os.ReadFile(file)
					check(err)
					write(strings.TrimPrefix(file, "../../../"), string(text))
				}
			}
			run := exec.Command("sh", "-c", "go build -buildvcs=false -o program ./nsbox && ulimit -Sn 300 && exec ./program")
			run.Dir = dir
			if out, err := run.CombinedOutput(); err != nil || string(out) != "300\n300\n" {
				t.Errorf("got %q, %v; want 300 for both children", out, err)
			}
		})
	}
}
