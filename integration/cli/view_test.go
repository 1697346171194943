//go:build linux

package cli

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/moby/sys/mountinfo"

	"github.com/nsbox/nsbox/integration/internal/rig"
	"github.com/nsbox/nsbox/session"
)

// A view is what a running box has.
type view struct {
	mounts map[string]*mountinfo.Info // by path, without those that are covered
	files  map[string]file            // at the plan's paths
}

type file struct{ identity, kind string }

func observe(w *rig.World, plan []session.PathRule, options []string) view {
	var paths strings.Builder
	for _, rule := range plan {
		fmt.Fprintln(&paths, rule.Target)
	}
	const script = `cat /proc/self/mountinfo; echo; xargs -d '\n' stat -c '%d:%i|%F|%n' || true`
	cmd := w.Command(rig.Binary, slices.Concat([]string{"run"}, options, []string{"bash", "-ec", script})...)
	cmd.Stdin = strings.NewReader(paths.String())
	table, files, _ := strings.Cut(w.Run(cmd).OK().Stdout, "\n\n")

	box := view{map[string]*mountinfo.Info{}, map[string]file{}}
	all, err := mountinfo.GetMountsFromReader(strings.NewReader(table), nil)
	rig.Check(w.T, err)
	var show func(*mountinfo.Info)
	show = func(parent *mountinfo.Info) {
		box.mounts[parent.Mountpoint] = parent
		children := slices.DeleteFunc(slices.Clone(all), func(m *mountinfo.Info) bool { return m.Parent != parent.ID || m == parent })
		for _, child := range children {
			// Of two mounts on the same parent, the one nearer to the root covers the other.
			covered := slices.ContainsFunc(children, func(m *mountinfo.Info) bool { return m != child && within(m.Mountpoint, child.Mountpoint) })
			if !covered {
				show(child)
			}
		}
	}
	show(all[slices.IndexFunc(all, func(m *mountinfo.Info) bool { return m.Mountpoint == "/" })])
	for line := range strings.Lines(files) {
		fields := strings.SplitN(strings.TrimSuffix(line, "\n"), "|", 3)
		box.files[fields[2]] = file{fields[0], fields[1]}
	}
	return box
}

// around returns the mount that holds path.
func (v view) around(path string) *mountinfo.Info {
	for v.mounts[path] == nil {
		path = filepath.Dir(path)
	}
	return v.mounts[path]
}

func writable(m *mountinfo.Info) bool { return strings.HasPrefix(m.Options, "rw") }

// identity is the device and the inode of a file of the host, or empty if there is none.
func identity(path string) string {
	info, err := os.Stat(path)
	if err != nil {
		return ""
	}
	stat := info.Sys().(*syscall.Stat_t)
	return fmt.Sprint(stat.Dev, ":", stat.Ino)
}
