package masks

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// The record's file is this line, and then paths that each end in a zero byte.
const (
	recordHeader  = "nsbox-masked 1\n"
	maxRecordSize = 64 << 20
)

// Record lists the files that have been masked, in any project. They stay so, whatever
// a box does to git's index or to the folders around them.
type Record struct {
	file    string
	paths   map[string]bool
	changes map[string]bool // since it was loaded: true for a path that is added
}

func loadRecord(stateDir string) (Record, error) {
	r := Record{file: filepath.Join(stateDir, "masked", "paths"), changes: map[string]bool{}}
	var err error
	r.paths, err = readRecord(r.file)
	return r, err
}

func readRecord(file string) (map[string]bool, error) {
	paths := map[string]bool{}
	data, err := state.ReadFile(file, unix.O_NOFOLLOW, maxRecordSize)
	if safefs.Missing(err) || err == nil && len(data) == 0 { // it can be empty after a power cut
		return paths, nil
	}
	body, ok := strings.CutPrefix(string(data), recordHeader)
	if !ok {
		return nil, hint.Errorf("cannot read the list of masked files in %q: %w", file, cmp.Or(err, errors.New("it has another format"))).
			Hint("upgrade nsbox, or remove that file")
	}
	for path := range strings.FieldsFuncSeq(body, func(r rune) bool { return r == 0 }) {
		paths[path] = true
	}
	return paths, nil
}

func (r Record) has(path string) bool { return r.paths[path] }

func (r Record) within(folder string) (paths []string) {
	for path, has := range r.paths {
		if has && path != folder && hostpath.Within(folder, path) {
			paths = append(paths, path)
		}
	}
	return paths
}

func (r Record) set(path string, masked bool) {
	if r.paths[path] != masked {
		r.paths[path], r.changes[path] = masked, masked
	}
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
		if paths[path] {
			data = append(append(data, path...), 0)
		}
	}
	return state.WriteFile(r.file, data)
}
