//go:build linux

package containment

import (
	"fmt"
	"io"
	"os"
	"strings"
	"testing"

	"github.com/creack/pty"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
)

// passed is the errno of a filter that the test loads before nsbox's. It shows
// that a call got through, and keeps it from the kernel.
const passed = unix.EDOM

// A filtered call does nothing whether or not it is refused.
type filtered struct {
	name            string
	call            rig.Call
	a, b            uint64
	outside, inside unix.Errno
}

const badFD = 1<<32 - 1

var filteredCalls = []filtered{
	{"TIOCSTI", rig.Native(unix.SYS_IOCTL), badFD, unix.TIOCSTI, unix.EBADF, unix.EPERM},
	{"TIOCSTI with high bits", rig.Native(unix.SYS_IOCTL), badFD, 1<<32 | unix.TIOCSTI, unix.EBADF, unix.EPERM},
	{"TIOCLINUX", rig.Native(unix.SYS_IOCTL), badFD, unix.TIOCLINUX, unix.EBADF, unix.EPERM},
	{"another ioctl", rig.Native(unix.SYS_IOCTL), badFD, unix.TCGETS, unix.EBADF, unix.EBADF},
	{"AF_VSOCK", rig.Native(unix.SYS_SOCKET), unix.AF_VSOCK, 0xff, unix.EINVAL, unix.EPERM}, // with no such type
	{"another socket", rig.Native(unix.SYS_SOCKET), unix.AF_UNIX, 0xff, unix.EINVAL, unix.EINVAL},
	{"add_key", rig.Native(unix.SYS_ADD_KEY), 0, 0, passed, unix.EPERM},
	{"request_key", rig.Native(unix.SYS_REQUEST_KEY), 0, 0, passed, unix.EPERM},
	{"keyctl", rig.Native(unix.SYS_KEYCTL), 0, 0, passed, unix.EPERM},
	{"bpf", rig.Native(unix.SYS_BPF), 0, 0, passed, unix.EPERM},
	{"userfaultfd", rig.Native(unix.SYS_USERFAULTFD), 0, 0, passed, unix.EPERM},
	{"io_uring_setup", rig.Native(unix.SYS_IO_URING_SETUP), 0, 0, passed, unix.ENOSYS},
	{"io_uring_enter", rig.Native(unix.SYS_IO_URING_ENTER), 0, 0, passed, unix.ENOSYS},
	{"io_uring_register", rig.Native(unix.SYS_IO_URING_REGISTER), 0, 0, passed, unix.ENOSYS},
	{"open_by_handle_at", rig.Native(unix.SYS_OPEN_BY_HANDLE_AT), 0, 0, passed, unix.EPERM},
	{"init_module", rig.Native(unix.SYS_INIT_MODULE), 0, 0, passed, unix.EPERM},
	{"finit_module", rig.Native(unix.SYS_FINIT_MODULE), 0, 0, passed, unix.EPERM},
	{"delete_module", rig.Native(unix.SYS_DELETE_MODULE), 0, 0, passed, unix.EPERM},
	{"kexec_load", rig.Native(unix.SYS_KEXEC_LOAD), 0, 0, passed, unix.EPERM},
}

// enter makes a call on each ABI.
var enter = map[uint32]func(c filtered) unix.Errno{
	rig.Native(0).Arch: func(c filtered) unix.Errno {
		_, _, errno := unix.Syscall(uintptr(c.call.Number), uintptr(c.a), uintptr(c.b), 0)
		return errno
	},
}

func init() {
	probes["shielded"] = func(args []string) error {
		var calls []rig.Call
		for _, c := range filteredCalls {
			if c.outside == passed {
				calls = append(calls, c.call)
			}
		}
		if err := rig.Refuse(passed, calls...); err != nil {
			return err
		}
		return become(args)
	}
	probes["calls"] = func([]string) error {
		for _, c := range filteredCalls {
			fmt.Println(c.name, unix.ErrnoName(enter[c.call.Arch](c)))
		}
		return nil
	}
}

func TestFilterInTheKernel(t *testing.T) {
	w := newUser(t)
	var outside, inside []string
	for _, c := range filteredCalls {
		outside = append(outside, c.name+" "+unix.ErrnoName(c.outside))
		inside = append(inside, c.name+" "+unix.ErrnoName(c.inside))
	}
	w.run(w.probing("shielded", w.bash("probe calls"))).Prints(strings.Join(outside, "\n"))
	for _, script := range []string{"probe calls", "unshare -Ur bash -c 'probe calls'"} {
		w.run(w.probing("shielded", w.boxed(script))).Prints(strings.Join(inside, "\n"))
	}
}

func TestKeyringIsOutOfReach(t *testing.T) {
	w := newUser(t)
	w.run(w.probing("with-key", w.bash("probe read-key"))).Prints(secret)
	w.run(w.probing("with-key", w.boxed("probe read-key"))).Fails("not permitted").Omits(secret)
}

// onTerminal runs a command on a new terminal, and returns what that shows.
func (w world) onTerminal(words []string) string {
	cmd := w.command(words)
	cmd.SysProcAttr.Setctty = true
	master, err := pty.StartWithAttrs(cmd, nil, cmd.SysProcAttr)
	rig.Check(w.T, err)
	defer master.Close()
	shown, _ := io.ReadAll(master) // it ends with EIO
	_ = cmd.Wait()                 // the output tells
	return string(shown)
}

func TestCannotTypeIntoTheTerminal(t *testing.T) {
	w := newUser(t)
	thenRead := []string{"bash", "-c", `"$@"; read -t 0 && read line; echo "the shell read [$line]"`, "-"}
	if shown := w.onTerminal(append(thenRead, w.boxed("probe type hello")...)); !strings.Contains(shown, "not permitted") || !strings.Contains(shown, "read []") {
		t.Fatalf("in a box: %s", shown)
	}
	if legacy, _ := os.ReadFile("/proc/sys/dev/tty/legacy_tiocsti"); string(legacy) == "0\n" {
		t.Skip("this kernel refuses it outside a box too")
	}
	if shown := w.onTerminal(append(thenRead, w.bash("probe type hello")...)); !strings.Contains(shown, "read [hello]") {
		t.Fatalf("outside: %s", shown)
	}
}
