package whole

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A use says that a process has a file or folder open, mapped or locked, or as its current folder.
type use struct {
	pid    string
	writes bool // it has the file open or mapped for writing, or has locked it
}

// unseen stands for a process that /proc does not show.
const unseen = "?"

func (u use) program() string {
	if u.pid == unseen {
		return "a program in a container, or of another user"
	}
	name, _ := os.ReadFile("/proc/" + u.pid + "/comm") // one that has just ended has no name
	return fmt.Sprintf("%q, process %s", strings.TrimSpace(string(name)), u.pid)
}

// useOf returns how a process uses what is at a path now, if one does.
func (g *Groups) useOf(path string, now *tree.Node) (use, bool) {
	if now == nil {
		return use{}, false
	}
	u, used := g.uses()[now.Inode]
	if !u.writes && now.Is(tree.File) && hasWriter(g.root, path) {
		return use{unseen, true}, true
	}
	return u, used
}

// hasWriter asks the kernel whether a file is open for writing, which also finds a server in a container. It trusts the
// answer only on a local file system, since one on the network refuses a lease for other reasons too.
func hasWriter(root int, path string) bool {
	const zfs = 0x2fc12fc1
	local := []uint32{unix.EXT4_SUPER_MAGIC, unix.XFS_SUPER_MAGIC, unix.BTRFS_SUPER_MAGIC, unix.F2FS_SUPER_MAGIC, unix.TMPFS_MAGIC, unix.OVERLAYFS_SUPER_MAGIC, zfs}
	fd, err := safefs.Open(root, path, safefs.ForReading)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var fs unix.Statfs_t
	isOpen, _ := safefs.HasWriter(fd) // then the kernel cannot tell
	return isOpen && unix.Fstatfs(fd, &fs) == nil && slices.Contains(local, uint32(fs.Type))
}

// findUses returns, by inode, what other processes use in a project or on its file system. It cannot go by paths alone,
// since a container sees the files at other paths. Of another user's processes, the kernel shows only the locks.
func findUses(root int, project string) map[uint64]use {
	var top unix.Stat_t
	_ = unix.Fstat(root, &top) // it is open
	device := fmt.Sprintf("%02x:%02x", unix.Major(top.Dev), unix.Minor(top.Dev))
	uses := map[uint64]use{}
	note := func(inode uint64, pid string, writes bool) {
		if !uses[inode].writes && pid != strconv.Itoa(os.Getpid()) {
			uses[inode] = use{pid, writes}
		}
	}
	processes, _ := os.ReadDir("/proc") // each error below means that a process has ended, or is another user's
	for _, process := range processes {
		pid, dir := process.Name(), "/proc/"+process.Name()
		if pid[0] > '9' {
			continue
		}
		links := []string{dir + "/cwd"}
		descriptors, _ := os.ReadDir(dir + "/fd")
		for _, fd := range descriptors {
			links = append(links, dir+"/fd/"+fd.Name())
		}
		for _, link := range links {
			var st unix.Statx_t // without a sync, a dead network mount does not hold this up
			if unix.Statx(unix.AT_FDCWD, link, unix.AT_STATX_DONT_SYNC, unix.STATX_INO, &st) != nil {
				continue
			}
			if path, _ := os.Readlink(link); unix.Mkdev(st.Dev_major, st.Dev_minor) == top.Dev || hostpath.Within(project, path) {
				info, err := os.Lstat(link) // a descriptor's link has the permissions that it was opened with
				note(st.Ino, pid, link != links[0] && err == nil && info.Mode()&0o200 != 0)
			}
		}
		maps, _ := os.ReadFile(dir + "/maps")
		for line := range strings.Lines(string(maps)) { // address, permissions, offset, device, inode, path
			if f := strings.Fields(line); len(f) > 5 && f[1][3] == 's' && (f[3] == device || strings.Contains(line, " "+project+"/")) {
				inode, _ := strconv.ParseUint(f[4], 10, 64)
				note(inode, pid, f[1][1] == 'w')
			}
		}
	}
	locks, _ := os.ReadFile("/proc/locks")
	for line := range strings.Lines(string(locks)) { // number, class, kind, access, process, device:inode, range
		if f := strings.Fields(line); len(f) > 5 && (f[1] == "POSIX" || f[1] == "FLOCK" || f[1] == "OFDLCK") {
			if inode, err := strconv.ParseUint(strings.TrimPrefix(f[5], device+":"), 10, 64); err == nil {
				note(inode, cmp.Or(uses[inode].pid, f[4]), true) // a lock on a descriptor names no process
			}
		}
	}
	return uses
}
