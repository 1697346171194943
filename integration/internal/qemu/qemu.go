//go:build linux

// Package qemu boots Debian's kernels under software emulation, with no network device.
package qemu

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// A Kernel is a Debian package that integration/kernels/fetch.sh has unpacked.
type Kernel struct {
	Root    string // the folder that holds boot and lib/modules
	Release string // what `uname -r` prints
}

// Kernels lists those in the folders of $NSBOX_TEST_KERNELS whose names match the glob.
func Kernels(t testing.TB, glob string) []Kernel {
	t.Helper()
	images, err := filepath.Glob(filepath.Join(os.Getenv("NSBOX_TEST_KERNELS"), glob, "boot", "vmlinuz-*"))
	rig.Check(t, err)
	if len(images) == 0 {
		t.Fatal("no unpacked kernel in $NSBOX_TEST_KERNELS; run this test with make")
	}
	var kernels []Kernel
	for _, image := range images {
		kernels = append(kernels, Kernel{filepath.Dir(filepath.Dir(image)), strings.TrimPrefix(filepath.Base(image), "vmlinuz-")})
	}
	return kernels
}

// Arch is the kernel's architecture, which Debian and Go call by the same name.
func (k Kernel) Arch() string { return k.Release[strings.LastIndex(k.Release, "-")+1:] }

var machines = map[string]struct{ command, console string }{
	"amd64": {"qemu-system-x86_64 -cpu max", "ttyS0"},
	"arm64": {"qemu-system-aarch64 -M virt -cpu cortex-a72", "ttyAMA0"},
}

// A Guest is one boot of a kernel.
type Guest struct {
	Kernel
	Init    string            // the path of PID 1, a script that starts with #!/busybox sh and finds /modules/*
	Modules []string          // what Init has to load, beyond the modules for Shares
	Shares  map[string]string // the host's folders, read-only over 9p, by mount tag
	Cmdline string            // more of the kernel's command line
	Args    []string          // more arguments of qemu
	Echo    io.Writer         // if set, it gets the console's output as that comes
}

// Boot runs the guest until it powers off, and returns the console's output.
func (g Guest) Boot(t testing.TB) string {
	t.Helper()
	machine := machines[g.Arch()]
	args := append(strings.Fields(machine.command),
		// With a thread for each core, qemu can run a stale breakpoint while the kernel patches
		// its own code, as it does for each box's network, and the guest panics.
		"-accel", "tcg,thread=single", "-smp", "2", "-m", "2G",
		"-nodefaults", "-nic", "none", "-display", "none", "-serial", "stdio", "-no-reboot",
		"-kernel", filepath.Join(g.Root, "boot", "vmlinuz-"+g.Release), "-initrd", g.initramfs(t),
		// The last four spare the kernel work that is slow under emulation.
		"-append", fmt.Sprintf("console=%s quiet panic=-1 mitigations=off cryptomgr.notests init_on_alloc=0 no5lvl %s", machine.console, g.Cmdline))
	rig.Need(t, args[0])
	for tag, dir := range g.Shares {
		args = append(args, "-virtfs", fmt.Sprintf("local,path=%s,mount_tag=%s,security_model=none,readonly=on,multidevs=remap", dir, tag))
	}
	var console strings.Builder
	cmd := exec.CommandContext(t.Context(), args[0], append(args[1:], g.Args...)...)
	cmd.Stdout = io.MultiWriter(&console, cmp.Or(g.Echo, io.Discard))
	cmd.Stderr = cmd.Stdout
	if err := cmd.Run(); err != nil {
		t.Fatalf("%s: %v\n%s", args[0], err, &console)
	}
	return strings.ReplaceAll(console.String(), "\r", "")
}

// initramfs packs Init with a static busybox, and the modules numbered in the order in which they load.
func (g Guest) initramfs(t testing.TB) string {
	t.Helper()
	rig.Need(t, "cpio", "/sbin/modprobe")
	dir := t.TempDir()
	Run(t, "bash", "-ec", `
		set -o pipefail
		mkdir -p "$1/tree/modules"
		cp "$4" "$1/tree/init"
		cp "$2/bin/busybox" "$1/tree"
		cd "$1/tree"
		/sbin/modprobe --dirname "$2" --set-version "$3" --show-depends --all virtio_pci 9pnet_virtio 9p $5 |
			awk '$1 == "insmod" && !seen[$2]++ { print 100 + NR, $2 }' |
			while read -r order module; do cp "$module" "modules/$order-${module##*/}"; done
		find . | cpio --quiet --create --format newc >../initramfs`,
		"bash", dir, g.Root, g.Release, g.Init, strings.Join(g.Modules, " "))
	return filepath.Join(dir, "initramfs")
}

// Run runs a program on the host, and returns its output. A failure ends the test.
func Run(t testing.TB, name string, args ...string) string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), name, args...).CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v\n%s", name, err, out)
	}
	return string(out)
}
