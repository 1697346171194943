//go:build linux

package daily

import (
	"fmt"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

func TestSysHasOnlyProcessorsAndMemory(t *testing.T) {
	t.Parallel()
	rig.Need(t, "lscpu")
	w := rig.New(t)
	w.Box("lscpu -p=cpu,core,node").Prints(strings.TrimSpace(w.Sh("lscpu -p=cpu,core,node").OK().Stdout))
	w.Box("ls /sys /sys/devices").Prints("/sys:\ndevices\n\n/sys/devices:\nsystem")
	w.Box("test ! -e /etc/machine-id").OK()
}

func TestVarTmpAndVarRun(t *testing.T) {
	rig.Replace(t, "/run")
	rig.Replace(t, "/var/tmp")
	w := rig.New(t)
	w.Write("/run/db/socket", "db\n")
	w.Write("/var/tmp/work/file", "host\n")
	w.Box("echo made >$(mktemp -p /var/tmp); cat /var/tmp/*").Prints("made")
	w.Box("head -c 2M /dev/zero >/var/tmp/big", "--tmp-size", "1M").Fails("No space left")
	w.Box("cat /var/run/db/socket", "--ro", "/run/db").Prints("db")
	w.Dir = "/var/tmp/work"
	w.Box("pwd -P; cat file; test -w $(mktemp -p /var/tmp)").Prints("/var/tmp/work\nhost")
}

func TestProcWithOtherAccessTimes(t *testing.T) {
	if !rig.RealRoot() {
		rig.Missing(t, "root") // to remount /proc
	}
	w := rig.New(t)
	remount := func(flags uintptr) {
		rig.Check(t, syscall.Mount("", "/proc", "", syscall.MS_REMOUNT|syscall.MS_BIND|syscall.MS_NOSUID|syscall.MS_NODEV|syscall.MS_NOEXEC|flags, ""))
	}
	t.Cleanup(func() { remount(syscall.MS_RELATIME) })
	for _, flags := range []uintptr{syscall.MS_NOATIME, syscall.MS_STRICTATIME, syscall.MS_RELATIME | syscall.MS_NODIRATIME} {
		remount(flags)
		w.Box("test -d /proc/$$").OK().Quiet()

		// A grant pauses the box, for which init needs a /proc too.
		box := w.Background()
		w.Nsbox("allow", "--ro", w.Mkdir(fmt.Sprint("~/granted-", flags))).OK()
		box.End().OK()
	}
}

func TestEtcHasProgramsFilesAndNoPasswords(t *testing.T) {
	rig.CopyEtc(t)
	w := rig.New(t)
	private := []string{"/etc/mysql/debian.cnf", "/etc/chromium/policies/enrollment/CloudManagementEnrollmentToken", "/etc/unknown/db.conf"}
	for _, file := range append(private, "/etc/chromium.d/flags") {
		_ = os.Remove(file) // the host may have one
		w.Write(file, "text\n")
	}
	w.Box("cat /etc/chromium.d/flags").Prints("text")
	box{World: w}.unreadable(private...)
}
