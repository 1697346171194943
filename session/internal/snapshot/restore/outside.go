package restore

import (
	"bytes"
	"cmp"
	"context"
	"encoding/binary"
	"fmt"
	"maps"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// maxWatches bounds the time of a start, and leaves most of the user's inotify watches to editors.
const maxWatches = 1000

// Outside protects the files that also have a hard link outside the project, as uv and pnpm install them. No mount can
// keep a write from reaching the other links. Only inotify tells through which link a file was written, and so whether
// the write came from this project.
type Outside struct {
	root, events int // events is -1 if no folder is watched
	watches      map[string]uint32
}

// WatchOutside begins to watch the open project, which is as the tree has it. Close the result.
func WatchOutside(root int, now *tree.Node) *Outside {
	o := &Outside{root, -1, map[string]uint32{}}
	depths := map[string]int{}
	for _, paths := range linkedOutside(now, func(*tree.Node) bool { return true }) {
		for _, path := range paths {
			depths[filepath.Dir(path)] = strings.Count(path, "/")
		}
	}
	if len(depths) > 0 {
		o.events, _ = unix.InotifyInit1(unix.IN_NONBLOCK | unix.IN_CLOEXEC) // without it, each watch fails
	}
	folders := slices.SortedFunc(maps.Keys(depths), func(a, b string) int { return depths[a] - depths[b] })
	for _, dir := range folders[:min(len(folders), maxWatches)] {
		o.watches[dir] = o.watch(dir)
	}
	return o
}

// watch returns the number of a folder's watch, or 0. The kernel gives the same folder the same number again.
func (o *Outside) watch(dir string) uint32 {
	const writes = unix.IN_MODIFY | unix.IN_CLOSE_WRITE | unix.IN_ATTRIB | unix.IN_MOVED_FROM
	watch, _ := unix.InotifyAddWatch(o.events, safefs.ProcPath(o.root)+"/"+dir, writes)
	return uint32(max(watch, 0))
}

// Close ends the watch.
func (o *Outside) Close() { unix.Close(o.events) }

// linkedOutside returns, by inode, the paths of the picked files that have more hard links than the tree holds.
func linkedOutside(root *tree.Node, pick func(*tree.Node) bool) map[uint64][]string {
	names := map[uint64][]string{}
	for path, n := range root.Where(func(n *tree.Node) bool { return n.Links > 1 && n.HasContent() && pick(n) }) {
		if names[n.Inode] = append(names[n.Inode], path); len(names[n.Inode]) == int(n.Links) {
			delete(names, n.Inode)
		}
	}
	return names
}

// written returns a function that reports whether a path was written through this project since the last call. In a
// folder that is not watched, it assumes so for installed packages only, since nobody links those in order to edit them
// elsewhere.
func (o *Outside) written() func(path string) bool {
	type event struct {
		watch uint32
		name  string
	}
	seen := map[event]bool{}
	for buffer := make([]byte, 4096); ; {
		n, _ := unix.Read(o.events, buffer) // it fails once there is nothing left
		if n <= 0 {
			break
		}
		for rest := buffer[:n]; len(rest) > 0; {
			end := unix.SizeofInotifyEvent + binary.NativeEndian.Uint32(rest[12:])
			seen[event{binary.NativeEndian.Uint32(rest), string(bytes.TrimRight(rest[unix.SizeofInotifyEvent:end], "\x00"))}] = true
			rest = rest[end:]
		}
	}
	overflowed := seen[event{watch: math.MaxUint32}]
	return func(path string) bool {
		// A package manager replaces whole folders, and the watch stays with the old one.
		watch := o.watches[filepath.Dir(path)]
		watched := watch != 0 && !overflowed && watch == o.watch(filepath.Dir(path))
		return seen[event{watch, filepath.Base(path)}] || !watched && project.IsInstalled(path)
	}
}

// Separate finds the shared files that were written through this project since a checkpoint. The project keeps the new
// content in a file of its own, and the links outside get the old content back. The tree now must be in the store. It
// returns the paths that it has separated.
func (o *Outside) Separate(ctx context.Context, s *store.Store, r store.Record, since store.Checkpoint, now *tree.Node) (done []string, err error) {
	written := o.written()
	if since.Mark.Rests() && since.Mark != store.Linger { // the agent was not at work, so the user wrote
		return nil, nil
	}
	touched := linkedOutside(now, func(n *tree.Node) bool { return n.Ctime <= 0 || n.Ctime > since.Time.UnixNano()-2e9 })
	if len(touched) == 0 {
		return nil, nil
	}
	before, err := s.ReadCheckpoint(r, since)
	if err != nil {
		return nil, err
	}
	for inode, oldPaths := range linkedOutside(before, func(n *tree.Node) bool { return touched[n.Inode] != nil }) {
		paths := touched[inode]
		old := before.Find(oldPaths[0])
		if tree.Same(old, now.Find(paths[0])) || !slices.ContainsFunc(slices.Concat(oldPaths, paths), written) {
			continue
		}
		if failure := o.separate(ctx, s, paths, old, now); failure != nil {
			err = cmp.Or(err, fmt.Errorf("%q: %w", paths[0], failure))
		} else {
			done = append(done, paths...)
		}
	}
	return done, err
}

// separate gives the project's paths a file of their own, and then gives the shared file its old state.
func (o *Outside) separate(ctx context.Context, s *store.Store, paths []string, old, now *tree.Node) error {
	handle, err := safefs.Open(o.root, paths[0], safefs.AsIs)
	if err != nil {
		return err
	}
	defer unix.Close(handle)
	if st, err := project.StatAs(handle, tree.File); err != nil || st.Ino != old.Inode {
		return cmp.Or(err, project.ErrChanged)
	}
	if err := s.Verify(ctx, old.Sum); err != nil {
		return err
	}
	own := &compare.Result{} // without trees, no path gets linked to the shared file again
	for _, path := range paths {
		own.Changes = append(own.Changes, compare.Change{Path: path, Before: now.Find(path), After: now.Find(path)})
	}
	ctx = context.WithoutCancel(ctx)
	if _, err := Changes(ctx, s, o.root, 0, own); err != nil {
		return err
	}
	if old.Sum != now.Find(paths[0]).Sum {
		if err := overwrite(s, handle, old); err != nil {
			return err
		}
	}
	return setAttributes(handle, old)
}

// overwrite puts stored content into an open file. It is the one place where nsbox writes into a file that exists,
// because the other names of the file are unknown, and so cannot be replaced. It sets the length last: if it began by
// emptying the file, a kill or a full disk would leave other projects with nothing.
func overwrite(s *store.Store, handle int, old *tree.Node) error {
	safefs.Grant(handle, 0o200) // the caller restores the mode
	file, err := os.OpenFile(safefs.ProcPath(handle), os.O_WRONLY, 0)
	if err != nil {
		return err
	}
	if err = s.Stream(file, old.Sum); err == nil {
		err = file.Truncate(old.Size)
	}
	return cmp.Or(err, file.Close(), setTime(handle, old))
}
