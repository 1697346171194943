//go:build linux

package boxinit

import (
	"fmt"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
)

// socketFolder takes the sockets that are added to a running box. Landlock's rules cannot
// grow, so such a socket is mounted in a folder that has been open from the start, and
// a link to it is mounted at its target.
type socketFolder struct {
	path  string // empty if Landlock does not close sockets
	count int
}

// reroute rewrites a list of mounts and the trees of its binds and FUSE devices. The caller closes links.
func (f *socketFolder) reroute(list []mounts.Mount, trees []int) (newList []mounts.Mount, newTrees, links []int, err error) {
	for _, m := range list {
		if m.Kind != mounts.KindBind && m.Kind != mounts.KindFuse || len(trees) == 0 {
			newList = append(newList, m)
			continue
		}
		tree := trees[0]
		trees = trees[1:]
		var st unix.Stat_t
		if f.path != "" && unix.Fstat(tree, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFSOCK {
			f.count++
			moved := m
			moved.Target = fmt.Sprintf("%s/socket-%d", f.path, f.count)
			newList, newTrees = append(newList, moved), append(newTrees, tree)
			if tree, err = detachedLink(moved.Target); err != nil {
				return nil, nil, links, failed("make a link to the socket", m.Target, err)
			}
			links = append(links, tree)
		}
		newList, newTrees = append(newList, m), append(newTrees, tree)
	}
	return newList, newTrees, links, nil
}

// detachedLink returns a mount that is just a link to target.
func detachedLink(target string) (int, error) {
	config, err := unix.Fsopen("tmpfs", unix.FSOPEN_CLOEXEC)
	if err != nil {
		return -1, err
	}
	defer unix.Close(config)
	if err := unix.FsconfigCreate(config); err != nil {
		return -1, err
	}
	dir, err := unix.Fsmount(config, unix.FSMOUNT_CLOEXEC, 0)
	if err != nil {
		return -1, err
	}
	defer unix.Close(dir)
	if err := unix.Symlinkat(target, dir, "link"); err != nil {
		return -1, err
	}
	return unix.OpenTree(dir, "link", unix.OPEN_TREE_CLONE|unix.OPEN_TREE_CLOEXEC|unix.AT_SYMLINK_NOFOLLOW)
}
