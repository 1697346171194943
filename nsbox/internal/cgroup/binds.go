//go:build linux

package cgroup

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/moby/sys/mountinfo"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
)

// CheckBinds refuses a bind through which a box could raise or leave its limits.
func CheckBinds(list []mounts.Mount) error {
	found, err := mountinfo.GetMounts(mountinfo.FSTypeFilter("cgroup2"))
	if err != nil {
		return fmt.Errorf("cannot find the host's cgroups: %w", err)
	}
	return checkBinds(list, found)
}

func checkBinds(list []mounts.Mount, cgroups []*mountinfo.Info) error {
	within := func(inner, outer string) bool {
		return strings.HasPrefix(inner+"/", strings.TrimSuffix(outer, "/")+"/")
	}
	for _, m := range list {
		if m.Kind != mounts.KindBind {
			continue
		}
		source, err := filepath.Abs(m.Source)
		if err == nil {
			source, err = filepath.EvalSymlinks(source)
		}
		if err != nil {
			continue // the mount fails, or is optional
		}
		for _, c := range cgroups {
			// Without nsdelegate, clone3 starts a child in any cgroup that can be opened.
			harmless := !m.Writable && slices.Contains(strings.Split(c.VFSOptions, ","), "nsdelegate")
			if !harmless && (within(source, c.Mountpoint) || within(c.Mountpoint, source)) {
				return hint.Errorf("the box could lift its limits through %q, which has the host's cgroups", m.Source).
					Hint("leave out that path, or the limits")
			}
		}
	}
	return nil
}
