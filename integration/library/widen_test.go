//go:build linux

package library

import (
	"os"
	"path/filepath"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

// outside returns a folder that the box does not have, and a way to run scripts in the box.
func outside(t *testing.T, box *nsbox.Box) (dir string, script func(string) *nsbox.Cmd) {
	dir, err := os.MkdirTemp("..", "granted")
	rig.Check(t, err)
	dir, err = filepath.Abs(dir)
	rig.Check(t, err)
	for _, name := range []string{"file", "secret", "kept/file", "closed/file"} {
		write(t, dir+"/"+name, name)
	}
	write(t, dir+"/program", "#!/bin/sh\necho ran")
	return dir, func(text string) *nsbox.Cmd { return box.Command(t.Context(), "bash", "-ec", text) }
}

func hide(target string) mounts.Mount { return mounts.Mount{Kind: mounts.KindHidden, Target: target} }

func needLiveMounts(t *testing.T) {
	if !rig.KernelAtLeast(5, 12) {
		t.Skip("this kernel has no mount_setattr")
	}
}

func TestAddMounts(t *testing.T) {
	needLiveMounts(t)
	rig.Need(t, "unshare", "mount")
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		dir, script := outside(t, box)
		fails(t, script("ls /a/rw"), "No such file")
		rig.Check(t, box.AddMounts(mounts.Bind(dir, "/a/rw"), hide("/a/rw/secret"), hide("/a/rw/closed"),
			mounts.Mount{Kind: mounts.KindPinned, Target: "/a/rw/kept"}, mounts.ReadOnly(dir+"/kept/file", "/a/rw/kept/file"),
			mounts.Mount{Source: dir + "/absent", Target: "/absent", Optional: true}))
		rig.Check(t, box.AddMounts(mounts.ReadOnly(dir, "/a/ro"), mounts.ReadOnly(dir+"/file", "/one"),
			mounts.Symlink("/one", "/link"), mounts.File("/note", "note"), mounts.Tmpfs("/scratch")))
		prints(t, script("cat /link /note; echo new >/a/rw/new; cat /a/ro/new; touch /scratch/x; /a/rw/program"), "filenotenew\nran")
		for text, words := range map[string]string{
			"cat /a/rw/secret": "denied", "ls /a/rw/closed": "denied", "mv /a/rw/kept /a/rw/moved": "busy", "ls /absent": "No such file",
			"echo >/a/rw/kept/file": "Read-only", "touch /a/ro/x": "Read-only", "echo >/one": "Read-only", "mkdir /a/x": "Read-only",
		} {
			fails(t, script(text), words)
		}
		if os.Geteuid() != 0 { // root cannot map itself in a box
			prints(t, script("unshare -Urm mount -o remount,bind,rw /a/rw"), "")
			fails(t, script("unshare -Urm mount -o remount,bind,rw /a/ro"), "denied")
			fails(t, script("unshare -Urm umount /a/rw/secret"), "not mounted")
		}
		box.Close()
		is(t, box.AddMounts(mounts.Tmpfs("/late")), nsbox.ErrClosed)
	})
}

func TestAddedMountsComeTogetherOrNotAtAll(t *testing.T) {
	needLiveMounts(t)
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		box := start(t, spec)
		dir, script := outside(t, box)
		table, err := script("cat /proc/self/mountinfo; ln -s /etc /tmp/planted").Output()
		rig.Check(t, err)
		rig.Check(t, os.Symlink(dir, "link"))
		for want, bad := range map[error]mounts.Mount{
			unix.ENOENT: mounts.Bind(dir+"/absent", "/b"),
			unix.EISDIR: mounts.Bind(dir+"/file", "/a/kept"),
			unix.EINVAL: mounts.Tmpfs("/"),
			unix.ELOOP:  {Source: spec.Dir + "/link", Target: "/b", NoFollow: true},
		} {
			is(t, box.AddMounts(mounts.Bind(dir, "/a"), hide("/a/secret"), bad), want)
		}
		is(t, box.AddMounts(mounts.Bind(dir, "/tmp/planted/x")), unix.ELOOP)
		prints(t, script("cat /proc/self/mountinfo; echo end"), string(table)+"end")

		reader := script(`touch begun; until [ -e /a/file ]; do :; done; read -r x </a/secret`)
		result := make(chan []byte)
		go func() {
			out, _ := reader.CombinedOutput()
			result <- out
		}()
		await(t, "begun")
		list := []mounts.Mount{mounts.Bind(dir, "/a")}
		for range 200 { // time enough for a box that ran meanwhile
			list = append(list, hide("/a/closed"))
		}
		rig.Check(t, box.AddMounts(append(list, hide("/a/secret"))...))
		if out := string(<-result); out != "bash: line 1: /a/secret: Permission denied\n" {
			t.Fatalf("the reader got %q", out)
		}
	})
}

func TestAddMountsKeepsStrictExec(t *testing.T) {
	if !nsbox.Supported().StrictExec {
		t.Skip("this kernel has no Landlock")
	}
	asUserAndRoot(t, func(t *testing.T, spec nsbox.Spec) {
		spec.StrictExec = true
		box := start(t, spec)
		dir, script := outside(t, box)
		rig.Check(t, box.AddMounts(mounts.Bind(dir, "/a"), hide("/a/secret")))
		prints(t, script("cat /a/file; grep ' /a ' /proc/mounts | grep -o noexec"), "filenoexec")
		fails(t, script("/a/program"), "denied")
		fails(t, script("unshare -Um true"), "No space")
	})
}

func TestAddMountsFailsOnAnOldKernel(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, rig.Refuse(unix.ENOSYS, rig.Native(unix.SYS_MOUNT_SETATTR)))
		box := start(t, spec)
		dir, script := outside(t, box)
		is(t, box.AddMounts(mounts.ReadOnly(dir, "/a")), unix.ENOSYS)
		fails(t, script("ls /a"), "No such file")
	})
}
