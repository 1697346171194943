//go:build linux && kernels

// Package kernels runs other packages' tests on older kernels, under qemu.
package kernels

import (
	"fmt"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// suites are the packages that each kernel has to pass.
var suites = []string{"../library", "../containment", "./guest"}

func TestKernels(t *testing.T) {
	rig.Need(t, "qemu-system-x86_64", "busybox", "cpio", "/sbin/modprobe")
	images, err := filepath.Glob(filepath.Join(os.Getenv("NSBOX_TEST_KERNELS"), "*", "boot", "vmlinuz-*"))
	rig.Check(t, err)
	if len(images) == 0 {
		t.Fatal("no unpacked kernel in $NSBOX_TEST_KERNELS; run make test-kernels")
	}

	tests := t.TempDir()
	rig.Check(t, os.Chmod(tests, 0o755))
	t.Setenv("CGO_ENABLED", "0")
	run(t, "go", "build", "-buildvcs=false", "-o", tests, "../../cmd/nsbox")
	for _, suite := range suites {
		run(t, "go", "test", "-c", "-buildvcs=false", "-o", filepath.Join(tests, path.Base(suite)), suite)
	}

	for _, image := range images {
		k := kernel{root: filepath.Dir(filepath.Dir(image)), release: strings.TrimPrefix(filepath.Base(image), "vmlinuz-")}
		for _, suite := range suites {
			t.Run(k.release+"/"+path.Base(suite), func(t *testing.T) {
				t.Parallel()
				console := k.boot(t, tests, path.Base(suite))
				t.Log(console)
				for _, want := range []string{"Linux " + k.release, "--- PASS", "guest status: 0"} {
					if !strings.Contains(console, want) {
						t.Errorf("no %q on the console", want)
					}
				}
			})
		}
	}
}

// A kernel is an unpacked Debian package.
type kernel struct{ root, release string }

// boot runs one test binary of the folder tests in a guest, and returns the console's output.
func (k kernel) boot(t *testing.T, tests, suite string) string {
	t.Helper()
	args := []string{
		"-accel", "tcg", "-cpu", "max", "-smp", "2", "-m", "2G",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", filepath.Join(k.root, "boot", "vmlinuz-"+k.release), "-initrd", k.initramfs(t),
		// Debian builds the x32 ABI in but leaves it off. With it on, the filter has one more way in to guard.
		"-append", fmt.Sprintf("console=ttyS0 quiet panic=-1 mitigations=off syscall.x32=y suite=%s run=%s", suite, os.Getenv("NSBOX_TEST_RUN")),
	}
	for tag, dir := range map[string]string{"usr": "/usr", "etc": "/etc", "kernel": k.root, "tests": tests} {
		args = append(args, "-virtfs", fmt.Sprintf("local,path=%s,mount_tag=%s,security_model=none,readonly=on,multidevs=remap", dir, tag))
	}
	return strings.ReplaceAll(run(t, "qemu-system-x86_64", args...), "\r", "")
}

// initramfs packs testdata/init with a static busybox and the modules that reach the shared folders.
func (k kernel) initramfs(t *testing.T) string {
	t.Helper()
	dir := t.TempDir()
	run(t, "bash", "-ec", `
		set -o pipefail
		mkdir -p "$1/tree/modules"
		cp testdata/init "$(command -v busybox)" "$1/tree"
		cd "$1/tree"
		/sbin/modprobe --dirname "$2" --set-version "$3" --show-depends --all virtio_pci 9pnet_virtio 9p |
			awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
			while read -r order module; do cp "$module" "modules/$order-${module##*/}"; done
		find . | cpio --quiet --create --format newc >../initramfs`,
		"bash", dir, k.root, k.release)
	return filepath.Join(dir, "initramfs")
}

func run(t *testing.T, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}
