package nsbox

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox/internal/confine"
)

// landlockClosesSockets reports whether the kernel keeps the box from the host's sockets.
// A process under Landlock's rules on files cannot mount, so this rules out nesting.
func (s *Spec) landlockClosesSockets() bool {
	return s.NoHostSockets && s.NoNesting && confine.CanCloseSockets()
}

// socketCovers returns mounts that hide each socket which a program of the host has
// bound now, which list would show, and which is not at or beneath a path in open.
// There are none if Landlock does the job.
func (s *Spec) socketCovers(list []mounts.Mount, open []string) ([]mounts.Mount, error) {
	if !s.NoHostSockets || s.landlockClosesSockets() {
		return nil, nil
	}
	table, err := os.ReadFile("/proc/net/unix")
	if err != nil {
		return nil, &Error{Step: "list the host's sockets in", Path: "/proc/net/unix", Err: err}
	}
	sockets := findSockets(boundNames(string(table)))
	if len(sockets) == 0 {
		return nil, nil
	}
	var covers []mounts.Mount
	for i, bind := range list {
		if bind.Kind != mounts.KindBind {
			continue
		}
		if !bind.NoFollow {
			// Most binds are of single programs, and this spares them the walk.
			if info, err := os.Stat(bind.Source); err != nil || info.Mode().IsRegular() {
				continue
			}
			bind.Source, _ = filepath.EvalSymlinks(bind.Source)
		}
		for _, socket := range sockets {
			rest, err := filepath.Rel(bind.Source, socket)
			if err != nil || !filepath.IsLocal(rest) {
				continue
			}
			target := filepath.Join(bind.Target, rest)
			isOpen := slices.ContainsFunc(open, func(path string) bool { return strings.HasPrefix(target+"/", filepath.Clean(path)+"/") })
			if shownBy, _ := mounts.Locate(list, target); shownBy == i && !isOpen {
				covers = append(covers, mounts.Mount{Kind: mounts.KindHidden, Target: target})
			}
		}
	}
	return covers, nil
}

// boundNames returns the names in /proc/net/unix, but for the abstract ones, once each.
func boundNames(table string) (names []string) {
	for line := range strings.Lines(table) {
		// Seven padded columns come first. The name follows one space, and may have others.
		rest, found := strings.TrimSuffix(line, "\n"), false
		for range 7 {
			_, rest, found = strings.Cut(strings.TrimLeft(rest, " "), " ")
		}
		if found && rest != "" && rest[0] != '@' && !strings.HasPrefix(line, "Num") {
			names = append(names, rest)
		}
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// findSockets returns the real paths of the sockets that were bound under these names.
func findSockets(names []string) (sockets []string) {
	// What the caller cannot reach, its box cannot.
	add := func(path string) bool {
		if info, err := os.Lstat(path); err != nil || info.Mode().Type() != fs.ModeSocket {
			return false
		}
		real, err := filepath.EvalSymlinks(path)
		if err == nil {
			sockets = append(sockets, real)
		}
		return true
	}
	workingFolders, listed := sync.OnceValue(allWorkingFolders), map[string]bool{}
	for _, name := range names {
		switch dir, _ := filepath.Split(name); {
		case !filepath.IsAbs(name): // the kernel keeps a name as it was given
			for _, folder := range workingFolders() {
				add(folder + "/" + name)
			}
		case !add(name) && !listed[dir]: // a server such as ssh binds first, and then renames
			listed[dir] = true
			entries, _ := os.ReadDir(dir)
			for _, entry := range entries {
				if entry.Type() == fs.ModeSocket {
					add(dir + entry.Name())
				}
			}
		}
	}
	slices.Sort(sockets)
	return slices.Compact(sockets)
}

// allWorkingFolders returns the current folders of the processes that the caller may look at.
func allWorkingFolders() (folders []string) {
	processes, _ := os.ReadDir("/proc")
	for _, process := range processes {
		if dir, err := os.Readlink("/proc/" + process.Name() + "/cwd"); err == nil {
			folders = append(folders, dir)
		}
	}
	slices.Sort(folders)
	return slices.Compact(folders)
}
