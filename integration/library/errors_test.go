//go:build linux

package library

import (
	"errors"
	"os"
	"slices"
	"strings"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
)

func names(t *testing.T, err error, step, path string, errno unix.Errno) {
	t.Helper()
	got, ok := errors.AsType[*nsbox.Error](err)
	if !ok || !strings.Contains(got.Step, step) || got.Path != path || !errors.Is(err, errno) {
		t.Errorf("got %v; want step %q, path %q and %q", err, step, path, errno)
	}
}

func with(spec nsbox.Spec, more ...mounts.Mount) nsbox.Spec {
	spec.Mounts = slices.Concat(spec.Mounts, more)
	return spec
}

func TestBuildErrors(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		write(t, "file", "")
		rig.Check(t, os.Symlink("/tmp", "link"))
		file, link := spec.Dir+"/file", spec.Dir+"/link"
		for _, c := range []struct {
			mount      mounts.Mount
			step, path string
			errno      unix.Errno
		}{
			{mounts.Bind("/missing", "/x"), "open source", "/missing", unix.ENOENT},
			{mounts.Mount{Source: link, Target: "/x", NoFollow: true}, "open source", link, unix.ELOOP},
			{mounts.Tmpfs("x"), "relative", "x", unix.EINVAL},
			{mounts.Tmpfs("/usr/absent"), "mount point", "/usr/absent", unix.EROFS},
			{mounts.Tmpfs(file), "tmpfs", file, unix.ENOTDIR},
			{mounts.Bind(file, "/tmp"), "bind", "/tmp", unix.EISDIR},
			{mounts.Tmpfs(link), "tmpfs", link, unix.ELOOP},
			{mounts.Tmpfs(link + "/x"), "follow a link", link, unix.ELOOP},
		} {
			err := nsbox.Command(t.Context(), with(spec, c.mount), "true").Run()
			names(t, err, c.step, c.path, c.errno)
			if errors.Is(err, nsbox.ErrExec) || errors.Is(err, nsbox.ErrNamespaces) {
				t.Errorf("%v matches the wrong condition", err)
			}
		}
		prints(t, sh(t, with(spec, mounts.Mount{Source: "/missing", Target: "/x", Optional: true}), "test ! -e /x"), "")
	})
}

func TestExecErrors(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		write(t, "orphan", "#!/missing\n")
		write(t, "text", "no program")
		box := start(t, spec)
		for name, errno := range map[string]unix.Errno{
			"missing": unix.ENOENT, "": unix.ENOENT, "./missing": unix.ENOENT,
			"/etc/passwd": unix.EACCES, "/usr": unix.EACCES, "./text": unix.ENOEXEC,
		} {
			err := box.Command(t.Context(), name).Run()
			names(t, err, "execute", name, errno)
			is(t, err, nsbox.ErrExec)
		}
		names(t, box.Command(t.Context(), "./orphan").Run(), "interpreter", spec.Dir+"/orphan", unix.ENOENT)
		cmd := box.Command(t.Context(), "true")
		cmd.Dir = "/missing"
		names(t, cmd.Run(), "change to folder", "/missing", unix.ENOENT)
		names(t, nsbox.Command(t.Context(), nsbox.Spec{}, "/usr/bin/true").Run(), "execute", "/usr/bin/true", unix.ENOENT)
	})
}

func TestBadSpecs(t *testing.T) {
	asUser(t, func(t *testing.T, spec nsbox.Spec) {
		rig.Check(t, unix.Mkfifo("fifo", 0o644))
		for want, bad := range map[string]nsbox.Spec{
			"not an absolute path": {Dir: "here"},
			"cannot be negative":   {Timeout: -1},
			"without StrictExec":   {Executable: []string{"/usr"}},
			"negative size":        {Mounts: []mounts.Mount{{Kind: mounts.KindTmpfs, Target: "/x", Size: -1}}},
			"needs ServeFuse":      {Mounts: []mounts.Mount{{Kind: mounts.KindFuse, Target: "/x"}}},
			"of a kind":            {Mounts: []mounts.Mount{{Kind: 200, Target: "/x"}}},
			"the limit is":         {Mounts: make([]mounts.Mount, 100_000)},
			"in no bind":           {Hide: []string{"x"}},
			"leaves the folder":    {Mounts: spec.Mounts, Dir: spec.Dir, Hide: []string{"../x"}},
			"host name":            {Hostname: strings.Repeat("x", 100)},
		} {
			if _, err := nsbox.Start(t.Context(), bad); err == nil || !strings.Contains(err.Error(), want) {
				t.Errorf("got %v; want %q", err, want)
			}
		}
	})
}

// The limit is that of a user namespace of the test's own.
func TestRefusedNamespaces(t *testing.T) {
	as(t, rig.New, func(t *testing.T, spec nsbox.Spec) {
		prints(t, sh(t, spec, "true"), "")
		rig.Check(t, os.WriteFile("/proc/sys/user/max_user_namespaces", []byte("0"), 0))
		is(t, sh(t, spec, "true").Run(), nsbox.ErrNamespaces, unix.ENOSPC)
	}, "unshare", "--map-root-user")
}
