package state

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"
)

// identify returns a name that a folder keeps when it is renamed, and its device. The time of birth is part of the name,
// since a new folder can get the inode of a deleted one. The device is not, since its number can change at a boot.
// The name is empty if there is no folder, or its file system does not keep that time.
func identify(path string) (id string, device uint64) {
	var st unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW|unix.AT_NO_AUTOMOUNT, unix.STATX_TYPE|unix.STATX_INO|unix.STATX_BTIME, &st)
	if err == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && st.Mask&unix.STATX_BTIME != 0 && st.Btime.Sec != 0 {
		id = fmt.Sprintf("%d.%d.%d", st.Ino, st.Btime.Sec, st.Btime.Nsec)
	}
	return id, unix.Mkdev(st.Dev_major, st.Dev_minor)
}

// Projects keeps track of where the projects are. It knows each by two symbolic links in the state folder:
// one from the folder's identity to its key, and one back.
type Projects struct {
	StateDir string
	Home     string // a search for a project that has moved also starts here

	// Searched, if set, remembers the folders that a failed search saw, by device and identity.
	// The next search on that device only looks there.
	Searched map[uint64]map[string]string

	// Distrust is called before a path comes to stand for another folder. If inherits is set, the new folder
	// takes over the state of the earlier one, so Distrust must withdraw all that the user had allowed there.
	Distrust func(path string, inherits bool) error
}

func (p Projects) link(name string) string { return filepath.Join(p.StateDir, projectsFolder, name) }

func (p Projects) readLink(name string) string {
	target, _ := os.Readlink(p.link(name)) // an unknown project has none
	return target
}

// idAt returns the identity of the folder that was last seen at a path.
func (p Projects) idAt(path string) string { return p.readLink(ProjectName(Key(p.StateDir, path))) }

// lock keeps other processes from changing the keys and the links.
func (p Projects) lock(ctx context.Context) (unlock func(), err error) {
	defer loadKeys(p.StateDir) // the last holder may have changed them
	return LockFolder(ctx, p.link(""))
}

// These are the numbers of folders that a search for a moved project may visit: before a command, and before a deletion.
const (
	QuickSearch    = 2000
	ThoroughSearch = 1_000_000
)

// Follow brings the state up to date with where a folder, and each folder above it, is now. The path is a real one.
// If remember is set, nsbox knows the folder as a project from now on.
func (p Projects) Follow(ctx context.Context, path string, remember bool) error {
	loadKeys(p.StateDir)
	for ; filepath.IsAbs(path) && path != "/"; path, remember = filepath.Dir(path), false {
		if err := p.followOne(ctx, path, remember); err != nil {
			return err
		}
	}
	return nil
}

// followOne gives a folder the state that it had at another path. If the folder has taken the place of one that
// moved, the state at its path goes with the one that moved. If the earlier folder is nowhere to be found, the new
// one inherits its state, so that a deleted project can be restored.
func (p Projects) followOne(ctx context.Context, path string, remember bool) error {
	id, _ := identify(path)
	if had := p.idAt(path); id == "" || id == had || had == "" && !remember && p.readLink(id) == "" {
		return nil
	}
	if made, _ := exists(p.StateDir); !made {
		return nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return nil //nolint:nilerr // the folder cannot be made, so no project is known
	}
	defer unlock()
	if found := p.search(p.idAt(path), path, QuickSearch); found != "" {
		if err := p.exchange(path, found); err != nil {
			return err
		}
	}
	if key := p.readLink(id); key != "" {
		from := PathOf(p.StateDir, key)
		if there, _ := identify(from); there == id { // it has not moved, though a bind mount may show it here too
			return nil
		}
		return p.exchange(from, path)
	}
	if had := p.idAt(path); had != "" {
		if err := p.Distrust(path, true); err != nil {
			return err
		}
		if err := p.forget(path); err != nil {
			return err
		}
	}
	// If these fail, as on a full disk, the only harm is that the state stays behind when the project moves.
	if key := Key(p.StateDir, path); os.Symlink(id, p.link(ProjectName(key))) == nil {
		_ = os.Symlink(key, p.link(id))
	}
	return nil
}

// Find looks for the project that has left a path. It returns where the project and its state are now, or "".
func (p Projects) Find(ctx context.Context, left string, budget int) (string, error) {
	id := p.idAt(left)
	found := p.search(id, left, budget) // it can take long, and a start must not wait for that
	if found == "" {
		return "", nil
	}
	unlock, err := p.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	if p.idAt(left) != id { // another nsbox has noted the move
		return found, nil
	}
	return found, p.exchange(left, found)
}

func (p Projects) exchange(a, b string) error {
	if err := errors.Join(p.Distrust(a, false), p.Distrust(b, false)); err != nil {
		return err
	}
	if err := exchangeKeys(p.StateDir, a, b); err != nil {
		return fmt.Errorf("cannot note that %q has moved to %q: %w", a, b, err)
	}
	return nil
}

// forget drops the links of the folder that was last seen at a path.
func (p Projects) forget(path string) error {
	id := p.idAt(path)
	if id == "" {
		return nil
	}
	if err := os.Remove(p.link(id)); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return os.Remove(p.link(ProjectName(Key(p.StateDir, path))))
}

// search looks for the folder with an identity, breadth first, from the path that it has left and from the home.
// It stays on one file system, as a rename does. The result is "" for an unknown folder, and for one that has not left.
func (p Projects) search(id, left string, budget int) string {
	if there, _ := identify(left); id == "" || id == there {
		return ""
	}
	start := filepath.Dir(left)
	_, device := identify(start)
	for ; device == 0 && start != "/"; _, device = identify(start) {
		start = filepath.Dir(start)
	}
	if all, done := p.Searched[device]; done {
		return all[id]
	}
	seen, paths := map[string]bool{}, map[string]string{}
	for queue := []string{start, p.Home}; len(queue) > 0 && len(seen) < budget; queue = queue[1:] {
		folder := queue[0]
		if seen[folder] {
			continue
		}
		seen[folder] = true
		its, on := identify(folder)
		if on != device {
			continue
		} else if paths[its] = folder; its == id {
			return folder
		}
		if name := filepath.Base(folder); name != ".git" && name != "node_modules" {
			entries, _ := os.ReadDir(folder) // what cannot be listed is not searched
			for _, entry := range entries {
				if entry.IsDir() {
					queue = append(queue, filepath.Join(folder, entry.Name()))
				}
			}
		}
		queue = append(queue, filepath.Dir(folder))
	}
	if p.Searched != nil {
		p.Searched[device] = paths
	}
	return ""
}
