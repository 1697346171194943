package held

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/state"
)

const (
	recordHeader  = "nsbox-held 1\x00"
	maxRecordSize = 256 << 20
)

// An entry is a file, a link or a folder as a scan found it.
type entry struct {
	mode    uint32
	size    int64
	changed int64 // its ctime, which no box can set
	inode   uint64
	class   project.Class
	marks   mark

	// data is a file's hash, a link's target, or the names in a folder that can matter, each with a slash after it.
	// It is empty for a file that was not read.
	data string
}

// A mark is a note of the scan's about an entry.
type mark uint8

const (
	racy       mark = 1 << iota // it changed so shortly before the scan that another change could keep its ctime
	notEntered                  // a folder that lies deeper than the scan went
	tooLarge                    // a folder that is past a limit, and so is held or accepted as a whole
	inGitDir                    // a file that git reads as its config, or as the way to one
)

func (e entry) kind() uint32   { return e.mode & unix.S_IFMT }
func (e entry) exists() bool   { return e.mode != 0 }
func (e entry) isFolder() bool { return e.kind() == unix.S_IFDIR && e.marks&tooLarge == 0 }
func (e entry) isHashed() bool { return e.kind() == unix.S_IFREG && e.data != "" }

// untouched reports whether the status of two entries shows them to be one file that has not changed.
func (e entry) untouched(other entry) bool {
	return e.mode == other.mode && e.size == other.size && e.changed == other.changed && e.inode == other.inode
}

// same reports whether a tool would find the same in two entries. The files in a folder have entries of their own.
func (e entry) same(other entry) bool {
	switch {
	case e.mode != other.mode || e.isFolder() != other.isFolder():
		return false
	case e.isFolder():
		return true
	case e.data != "" && other.data != "":
		return e.data == other.data
	}
	return e.untouched(other)
}

// entries has a scan's result by path, relative to the project.
type entries map[string]entry

// searched reports whether the scan would have found a path, had that existed.
func (all entries) searched(path string) bool {
	for ; path != "."; path = filepath.Dir(path) {
		if e, ok := all[path]; ok {
			return e.marks&notEntered == 0
		}
	}
	return true
}

// take sets a path to what it is in another scan, and adds the folders above it that are new.
func (all entries) take(from entries, path string) {
	delete(all, path)
	for ; from[path].exists() && !all[path].exists(); path = filepath.Dir(path) {
		all[path] = from[path]
	}
}

// pathsOf returns the paths in any of the scans, each folder before its files.
func pathsOf(scans ...entries) (paths []string) {
	for _, scan := range scans {
		paths = slices.AppendSeq(paths, maps.Keys(scan))
	}
	return sortedSet(paths)
}

func sortedSet(list []string) []string {
	slices.Sort(list)
	return slices.Compact(list)
}

// A record has the files as the user had them, and all that is needed to compare the project with that.
// The other fields are all lists, so that one loop stores them.
type record struct {
	entries entries
	rules   []string // one item: the hash of the globs that chose the names in the entries of folders
	salt    []string // one random item, which keeps a box from searching for two changes with one ID
	globs   []string // see [Options.Globs]
	paths   []string // these are held whatever their names: what git's configs name, and the targets of held links
	skipped []string // the git directories that a scan does not enter, or anyGitDir
	inodes  []string // of .git and of the project's top, if .git was a folder
	tips    []string // the commits that the user's refs named, sorted
	foreign []string // the commits that refs came to name while a box ran, sorted
	head    []string // the commit that was checked out at the start, if any
}

// lists returns the record's lists by their tags in the file.
func (r *record) lists() map[string]*[]string {
	return map[string]*[]string{"list": &r.rules, "salt": &r.salt, "glob": &r.globs, "path": &r.paths, "skip": &r.skipped,
		"git": &r.inodes, "tip": &r.tips, "foreign": &r.foreign, "head": &r.head}
}

func (r *record) equal(other *record) bool {
	return maps.Equal(r.entries, other.entries) && maps.EqualFunc(r.lists(), other.lists(), func(a, b *[]string) bool { return slices.Equal(*a, *b) })
}

// encode writes rows of three fields, which each end in a NUL: a tag or an entry's numbers, a name, and data.
func (r *record) encode() []byte {
	out := []byte(recordHeader)
	row := func(name, data string) {
		out = append(append(out, 0), name...)
		out = append(append(append(out, 0), data...), 0)
	}
	for tag, list := range r.lists() {
		for _, item := range *list {
			out = append(out, tag...)
			row(item, "")
		}
	}
	for path, e := range r.entries {
		for _, n := range [...]uint64{uint64(e.mode), uint64(e.size), uint64(e.changed), e.inode, uint64(e.class), uint64(e.marks)} {
			out = append(strconv.AppendUint(out, n, 10), ' ')
		}
		row(path, e.data)
	}
	return out
}

var errDamaged = errors.New("it is damaged, or has another format")

func decode(text string) (*record, error) {
	body, ok := strings.CutPrefix(text, recordHeader)
	fields := strings.Split(body, "\x00")
	r := &record{entries: make(entries, len(fields)/3)}
	if text != "" && (!ok || len(fields)%3 != 1) { // it can be empty after a power cut
		return nil, errDamaged
	}
	for lists := r.lists(); len(fields) > 3; fields = fields[3:] {
		if list, ok := lists[fields[0]]; ok {
			*list = append(*list, fields[1])
			continue
		}
		var n [6]uint64
		var err error
		for i, rest := 0, fields[0]; i < len(n) && err == nil; i++ {
			var number string
			number, rest, _ = strings.Cut(rest, " ")
			n[i], err = strconv.ParseUint(number, 10, 64)
		}
		if err != nil || !filepath.IsLocal(fields[1]) {
			return nil, errDamaged
		}
		r.entries[fields[1]] = entry{uint32(n[0]), int64(n[1]), int64(n[2]), n[3], project.Class(n[4]), mark(n[5]), fields[2]}
	}
	return r, nil
}

// readRecord returns an empty record if there is no file.
func readRecord(path string) (r *record, err error) {
	data, err := state.ReadFile(path, unix.O_NOFOLLOW, maxRecordSize)
	if err == nil || safefs.Missing(err) {
		r, err = decode(string(data))
	}
	if err != nil {
		return nil, hint.Errorf("cannot read %q: %w", path, err).Hint("upgrade nsbox, or remove that file")
	}
	return r, nil
}
