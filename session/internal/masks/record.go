package masks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// The record's file is this line, and then entries "INODE PATH" that each end in a zero byte.
const (
	recordHeader  = "nsbox-masked 1\n"
	maxRecordSize = 64 << 20
)

// Record lists the files that have been masked, in any project. They stay so, whatever
// a box does to git's index or to the folders around them.
type Record struct {
	file string
	// paths has the inode of each file's folder. An editor's save keeps that, and a box
	// that moves the folder away and leaves another .env in its place does not.
	paths   map[string]uint64
	changes map[string]uint64 // since it was loaded; zero for a path that goes
}

func loadRecord(stateDir string) (Record, error) {
	r := Record{file: filepath.Join(stateDir, "masked", "paths"), changes: map[string]uint64{}}
	var err error
	r.paths, err = readRecord(r.file)
	return r, err
}

func readRecord(file string) (map[string]uint64, error) {
	paths := map[string]uint64{}
	data, err := state.ReadFile(file, unix.O_NOFOLLOW, maxRecordSize)
	if safefs.Missing(err) || err == nil && len(data) == 0 { // it can be empty after a power cut
		return paths, nil
	}
	body, ok := strings.CutPrefix(string(data), recordHeader)
	if !ok {
		return nil, hint.Errorf("cannot read the list of masked files in %q: %w", file, cmp.Or(err, errors.New("it has another format"))).
			Hint("upgrade nsbox, or remove that file")
	}
	for entry := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == 0 }) {
		inode, path, _ := strings.Cut(entry, " ")
		paths[path], _ = strconv.ParseUint(inode, 10, 64) // a damaged entry counts as none
	}
	return paths, nil
}

func (r Record) has(path string) bool { return r.paths[path] != 0 }

func (r Record) within(folder string) (paths []string) {
	for path := range r.paths {
		if r.has(path) && path != folder && hostpath.Within(folder, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

// Lifted returns the paths that were masked until this search: they are gone, or have no secret any more.
func (r Record) Lifted() []string {
	return slices.DeleteFunc(slices.Collect(maps.Keys(r.changes)), r.has)
}

func (r Record) set(path string, masked bool) {
	if !masked {
		r.put(path, 0)
	} else if inode := folderOf(path); inode != 0 {
		r.put(path, inode)
	}
}

func (r Record) put(path string, inode uint64) {
	if r.paths[path] != inode {
		r.paths[path], r.changes[path] = inode, inode
	}
}

// folderOf returns the inode of the folder around a path, or zero if that cannot be searched.
func folderOf(path string) uint64 {
	return statWithoutLinks(filepath.Dir(path)+"/.", safefs.AsFolder).Ino
}

// statWithoutLinks returns zeros if a path cannot be opened, or leads through a link.
func statWithoutLinks(path string, flags int) (st unix.Stat_t) {
	if fd, err := safefs.Open(safefs.Cwd, path, flags); err == nil {
		_ = unix.Fstat(fd, &st)
		unix.Close(fd)
	}
	return st
}

// Save stores what the search has changed. Call it before a box gets the masks.
func (r Record) Save(ctx context.Context) error {
	if len(r.changes) == 0 {
		return nil
	}
	unlock, err := state.LockFolder(ctx, filepath.Dir(r.file))
	if err != nil {
		return err
	}
	defer unlock()
	paths, err := readRecord(r.file)
	if err != nil {
		return err
	}
	maps.Copy(paths, r.changes)
	data := []byte(recordHeader)
	for _, path := range slices.Sorted(maps.Keys(paths)) {
		if paths[path] != 0 {
			data = fmt.Appendf(data, "%d %s\x00", paths[path], path)
		}
	}
	return state.WriteFile(r.file, data)
}
