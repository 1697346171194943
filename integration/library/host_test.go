//go:build linux

package library

import (
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func TestCallerIgnoresSIGCHLD(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		defer leavesNothing(t)()
		signal.Ignore(unix.SIGCHLD, unix.SIGPIPE, unix.SIGTERM)
		if exit := exitOf(t, sh(t, spec, "exit 3").Run()); exit.ExitCode() != 3 {
			t.Fatal(exit)
		}
		box := start(t, spec)
		defer box.Close()
		prints(t, box.Command(t.Context(), "grep", "^Sig[IB]", "/proc/self/status"), "SigBlk:\t0000000000000000\nSigIgn:\t0000000000000000")
	})
}

func TestIgnoredHangupIsInherited(t *testing.T) {
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		prints(t, nsbox.Command(t.Context(), spec, "grep", "^SigIgn", "/proc/self/status"), "SigIgn:\t0000000000000003")
	}, "sh", "-c", `trap '' HUP INT; exec "$0" "$@"`)
}

func TestCommandsKeepTheCallersOOMScore(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, os.WriteFile("/proc/self/oom_score_adj", []byte("999"), 0))
		prints(t, sh(t, spec, "cat /proc/self/oom_score_adj"), "999")
		spec.KillFirst = true
		prints(t, sh(t, spec, "cat /proc/self/oom_score_adj"), "1000")
	})
}

func TestCallerClosedStdin(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, os.Stdin.Close())
		prints(t, sh(t, spec, "cat; echo ran"), "ran")
		prints(t, start(t, spec).Command(t.Context(), "bash", "-c", "cat; echo ran"), "ran")
	})
}

func TestCommandsInheritLimitsAndUmask(t *testing.T) {
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		unix.Umask(0o027)
		prints(t, sh(t, spec, "ulimit -Sn; umask; stat -c %a /tmp /etc"), "300\n0027\n1777\n755")
	}, "prlimit", "--nofile=300:")
}

func TestOnlyRequestedDescriptorsEnter(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, unix.Dup3(0, 77, 0)) // not close-on-exec
		prints(t, exec.Command("ls", "/proc/self/fd/77"), "/proc/self/fd/77")
		box := start(t, spec)
		other := box.Command(t.Context(), "sleep", "1000")
		other.ExtraFiles = []*os.File{os.Stdin, os.Stdin}
		rig.Check(t, other.Start())
		prints(t, box.Command(t.Context(), "ls", "/proc/self/fd"), "0\n1\n2\n3") // 3 is the listing
	})
}

func TestExecutableWasRemoved(t *testing.T) {
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, os.Remove("copy"))
		write(t, "copy (deleted)", "#!/bin/sh\ntouch impostor") // what /proc/self/exe reads as now
		prints(t, sh(t, spec, "ls"), "copy (deleted)")
	}, "sh", "-c", `cp "$0" copy && exec ./copy "$@"`)
}

func TestOutOfDescriptors(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		defer leavesNothing(t)()
		var limit unix.Rlimit
		rig.Check(t, unix.Getrlimit(unix.RLIMIT_NOFILE, &limit))
		for room := uint64(3); ; room++ {
			rig.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &unix.Rlimit{Cur: room, Max: limit.Max}))
			out, err := sh(t, spec, "echo ran").Output()
			rig.Check(t, unix.Setrlimit(unix.RLIMIT_NOFILE, &limit))
			if string(out) == "ran\n" {
				break
			}
			if err == nil || room > 100 {
				t.Fatalf("with %d descriptors: got %q, %v", room, out, err)
			}
		}
	})
}

// withSubmounts gives a user ~/data, with a writable mount at each of subs.
func withSubmounts(world func(testing.TB) *rig.World, subs []string) func(testing.TB) *rig.World {
	return func(t testing.TB) *rig.World {
		w := world(t)
		for i, sub := range subs {
			rig.Cover(t, w.Mkdir(fmt.Sprint("~/source", i)), w.Mkdir("~/data/"+sub))
		}
		w.Symlink("data", "~/link")
		return w
	}
}

func TestReadOnlyAtEveryDepth(t *testing.T) {
	subs := []string{"sub", "sub/nested", "with space", "new\nline"}
	test := func(t *testing.T, spec nsbox.Spec) {
		home := os.Getenv("HOME")
		write(t, "secret", "content")
		spec.Hide = []string{"secret"}
		box := start(t, with(spec, mounts.ReadOnly(home+"/link", "/ro"), mounts.Bind(home+"/data", "/rw"), mounts.File("/tmp/note", "text")))
		for _, sub := range append(subs, ".") {
			prints(t, box.Command(t.Context(), "touch", "/rw/"+sub+"/x"), "")
			fails(t, box.Command(t.Context(), "touch", "/ro/"+sub+"/x"), "Read-only")
		}
		for _, path := range []string{"/x", "/etc/x", "/usr/x", "/dev/x", "../x", "/tmp/note"} {
			fails(t, box.Command(t.Context(), "touch", path), "Read-only")
		}
		fails(t, box.Command(t.Context(), "chmod", "644", "secret"), "Read-only")
		prints(t, box.Command(t.Context(), "bash", "-c", `echo >/dev/null && test ! -w /proc/sys/kernel/core_pattern && ! grep ' /r[ow]' /proc/mounts | grep -v nosuid,nodev`), "")
	}
	for name, world := range map[string]func(testing.TB) *rig.World{"user": rig.New, "root": rig.NewRoot} {
		t.Run(name, func(t *testing.T) { as(t, withSubmounts(world, subs), test) })
		t.Run(name+" before Linux 5.12", func(t *testing.T) {
			as(t, withSubmounts(world, subs), func(t *testing.T, spec nsbox.Spec) {
				rig.Check(t, rig.Refuse(unix.ENOSYS, rig.Native(unix.SYS_MOUNT_SETATTR)))
				is(t, unix.MountSetattr(-1, "", 0, &unix.MountAttr{}), unix.ENOSYS)
				test(t, spec)
			})
		})
	}
}

func TestLinksOnTheWayToATarget(t *testing.T) {
	as(t, withSubmounts(rig.New, []string{"sub"}), func(t *testing.T, spec nsbox.Spec) {
		data := os.Getenv("HOME") + "/data"
		rig.Check(t, os.Symlink("/tmp", data+"/sub/link"))
		note := mounts.File("/data/sub/link/note", "text")
		prints(t, sh(t, with(spec, mounts.ReadOnly(data, "/data"), note), "cat /tmp/note"), "text")
		names(t, sh(t, with(spec, mounts.Bind(data, "/data"), note), "true").Run(), "follow a link", "/data/sub/link", unix.ELOOP)

		own := with(spec, mounts.Symlink("../../../made", "/tmp/link"), mounts.File("/tmp/link/note", "text"))
		prints(t, sh(t, own, "cat /made/note"), "text")
	})
}

func TestMountPointsThatExist(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		write(t, "dir/file", "host")
		prints(t, sh(t, with(spec, mounts.File(spec.Dir+"/dir/file", "box")), "cat dir/file"), "box")
		prints(t, sh(t, with(spec, mounts.Tmpfs(spec.Dir+"/dir")), "ls dir"), "")
		prints(t, sh(t, spec, "cat dir/file"), "host")
	})
}

func TestKernelWithoutLandlock(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, rig.Refuse(unix.ENOSYS, rig.Native(unix.SYS_LANDLOCK_CREATE_RULESET)))
		if got := nsbox.Supported(); got.Scopes || got.StrictExec {
			t.Fatalf("got %+v", got)
		}
		prints(t, sh(t, spec, "echo ran"), "ran")
		spec.StrictExec = true
		if err := sh(t, spec, "touch ran").Run(); err == nil || unix.Access("ran", unix.F_OK) == nil {
			t.Fatalf("StrictExec was dropped: %v", err)
		}
	})
}
