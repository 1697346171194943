//go:build linux

package rig

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"golang.org/x/sys/unix"
)

// ownEtc holds the copies of passwd and group that new users go into. Never write
// them through /etc: a useradd on the host replaces the files, which detaches the copies.
var ownEtc = Base

// furnish turns the new namespaces into the throwaway host.
func furnish(scratch string) error {
	if err := unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, ""); err != nil {
		return err
	}
	unix.Umask(0o022)
	if os.Getenv(inMemoryVar) != "" {
		if err := moveToMemory(scratch); err != nil {
			return err
		}
	}
	if err := os.Chmod(scratch, 0o755); err != nil {
		return err
	}
	if err := addBase(scratch); err != nil {
		return err
	}
	// The caller's temporary folder may lie in one that a test replaces.
	const temp = Base + "/tmp"
	if err := errors.Join(os.Mkdir(temp, 0o755), os.Setenv("TMPDIR", temp), os.Unsetenv("GOTMPDIR")); err != nil {
		return err
	}
	// Each World adds its user to these copies.
	for _, database := range []string{"/etc/passwd", "/etc/group"} {
		content, err := os.ReadFile(database)
		if err != nil {
			return err
		}
		private := filepath.Join(Base, filepath.Base(database))
		if err := errors.Join(os.WriteFile(private, content, 0o644), unix.Mount(private, database, "", unix.MS_BIND, "")); err != nil {
			return err
		}
	}
	return errors.Join(showNewestGit(), furnishFuse(), loopbackUp(), coverCgroups())
}

// moveToMemory covers the scratch folder with a tmpfs that has the same binary. On a disk,
// the tests spend a quarter of their time on making, flushing and deleting files.
func moveToMemory(scratch string) error {
	bin, err := os.OpenRoot(filepath.Join(scratch, "bin"))
	if err != nil {
		return err
	}
	defer bin.Close()
	if err := unix.Mount("tmpfs", scratch, "tmpfs", 0, ""); err != nil {
		return err
	}
	// Before Linux 5.18 a tmpfs has no times of birth, without which nsbox cannot follow a project that has moved.
	var st unix.Statx_t
	if unix.Statx(unix.AT_FDCWD, scratch, 0, unix.STATX_BTIME, &st) != nil || st.Mask&unix.STATX_BTIME == 0 {
		return unix.Unmount(scratch, 0)
	}
	return os.CopyFS(filepath.Join(scratch, "bin"), bin.FS())
}

// coverCgroups keeps limits, which nsbox doctor tries too, from changing the real
// host's cgroups or calling its systemd.
func coverCgroups() error {
	err := unix.Mount("none", "/sys/fs/cgroup", "tmpfs", unix.MS_RDONLY, "mode=755")
	if errors.Is(err, unix.ENOENT) {
		return nil
	}
	return err
}

func loopbackUp() error {
	sock, err := unix.Socket(unix.AF_INET, unix.SOCK_DGRAM|unix.SOCK_CLOEXEC, 0)
	if err != nil {
		return err
	}
	defer unix.Close(sock)
	lo, err := unix.NewIfreq("lo")
	if err != nil {
		return err
	}
	lo.SetUint16(unix.IFF_UP | unix.IFF_LOOPBACK | unix.IFF_RUNNING)
	return unix.IoctlIfreq(sock, unix.SIOCSIFFLAGS, lo)
}

// RealRoot reports whether the tests were started by root. If not, they hold
// a single uid, which a user namespace shows as root or as a World's user.
func RealRoot() bool {
	ids, err := os.ReadFile("/proc/self/uid_map")
	return err == nil && strings.Fields(string(ids))[2] != "1"
}

// Cover shows source at target on the throwaway host until the test ends.
// Tests that change the host cannot run in parallel.
func Cover(t testing.TB, source, target string) {
	t.Helper()
	Check(t, unix.Mount(source, target, "", unix.MS_BIND|unix.MS_REC, ""))
	t.Cleanup(func() { Check(t, unix.Unmount(target, unix.MNT_DETACH)) })
}

// Replace puts an empty folder in the place of a system folder, such as /opt,
// until the test ends. The checkout or Go may lie there, so build programs first,
// and name the checkout's files by relative paths, which keep working.
func Replace(t testing.TB, dir string) {
	t.Helper()
	Cover(t, tempDir(t), dir)
}

// CopyEtc lets the test edit /etc. Users that are added later go into the copy.
func CopyEtc(t testing.TB) {
	t.Helper()
	private := tempDir(t)
	// On a disk, making and deleting some thousand files would cost more than most tests do.
	Check(t, unix.Mount("tmpfs", private, "tmpfs", 0, "mode=755"))
	t.Cleanup(func() { Check(t, unix.Unmount(private, unix.MNT_DETACH)) })
	// Only root can copy every file, or keep its owner.
	if out, err := exec.Command("cp", "-a", "/etc/.", private).CombinedOutput(); err != nil && RealRoot() {
		t.Fatalf("copying /etc: %v\n%s", err, out)
	}
	Cover(t, private, "/etc")
	outer := ownEtc
	ownEtc = private
	t.Cleanup(func() { ownEtc = outer })
}

func tempDir(t testing.TB) string {
	t.Helper()
	dir, err := os.MkdirTemp(Base, "t")
	Check(t, err)
	Check(t, os.Chmod(dir, 0o755))
	t.Cleanup(func() { removeAll(dir) })
	return dir
}

func appendLine(t testing.TB, path, format string, args ...any) {
	t.Helper()
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND, 0)
	Check(t, err)
	_, err = fmt.Fprintf(file, format+"\n", args...)
	Check(t, errors.Join(err, file.Close()))
}
