//go:build linux

package library

import (
	"debug/elf"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// anotherModule makes dir a module that uses this checkout, and returns a function that runs the go command there.
func anotherModule(t *testing.T, dir string) (goTool func(t *testing.T, cgo string, args ...string)) {
	const module = "github.com/nsbox/nsbox"
	source, err := filepath.Abs("../..")
	rig.Check(t, err)
	goTool = func(t *testing.T, cgo string, args ...string) {
		cmd := exec.Command("go", args...)
		cmd.Dir, cmd.Env = dir, append(os.Environ(), "CGO_ENABLED="+cgo, "GOPROXY=off", "GOFLAGS=-buildvcs=false")
		prints(t, cmd, "")
	}
	// With the same requirements, the build needs no network.
	prints(t, exec.Command("cp", source+"/go.mod", source+"/go.sum", dir), "")
	goTool(t, "0", "mod", "edit", "-module=example.com/embedder", "-require="+module+"@v0.0.0", "-replace="+module+"="+source)
	return goTool
}

// needSource skips a test on an emulated kernel, which has neither Go nor the source tree.
func needSource(t *testing.T) {
	if testing.Short() {
		t.Skip("this test needs Go and the source tree")
	}
	rig.Need(t, "go")
}

func TestAnotherModule(t *testing.T) {
	needSource(t)
	rig.Need(t, "gcc", "make")
	dir := t.TempDir()
	rig.Check(t, os.CopyFS(dir, os.DirFS("testdata/embedder")))
	goTool := anotherModule(t, dir)

	for _, cgo := range []string{"0", "1"} {
		t.Run("CGO_ENABLED="+cgo, func(t *testing.T) {
			if cgo == "1" {
				rig.OnlyFull(t) // it compiles most packages again
				rig.Need(t, "gcc")
			}
			w := rig.New(t)
			binary := w.Path("~/embedder")
			goTool(t, cgo, "build", "-buildvcs=false", "-ldflags=-w", "-o", binary)
			file, err := elf.Open(binary)
			rig.Check(t, err)
			defer file.Close()
			if dynamic := file.Section(".interp") != nil; dynamic != (cgo == "1") {
				t.Fatalf("dynamic is %v", dynamic)
			}
			w.Write("Makefile", "test:\n\t(ls -A "+w.Home+"; grep -E '^(CapPrm|Seccomp):' /proc/self/status) >seen\n")
			w.Run(w.Command(binary, w.Project)).Prints("Makefile")
			w.Sh("cat seen").Prints("work\nCapPrm:\t0000000000000000\nSeccomp:\t2")
		})
	}
}
