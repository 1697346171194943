package held

import (
	"context"
	"maps"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// A Review is what a session has changed. It keeps the project's other sessions waiting until Close.
type Review struct {
	Changes []Change
	Named   []string // the changed paths that are not held

	*opened
	session *Session
	now     entries
	risky   project.Risky
	killed  []string
	onlyGit bool              // it looks at checkouts that the user's git enters already
	unsaved bool              // the record has changed
	rest    map[string]string // by path, the harmless part of a new git config
	wrote   map[string]bool   // the paths that are changes
	byInode map[uint64]entry  // the record's entries, once they are needed
}

// Review compares the project with the record. It changes nothing.
func (s *Session) Review(ctx context.Context) (*Review, error) { return s.ReviewGit(ctx, nil, nil) }

// ReviewGit looks only at what git would obey in some .git files and git directories, wherever they lie.
// It passes over the real paths that can wait.
func (s *Session) ReviewGit(ctx context.Context, gitPaths []string, canWait func(string) bool) (*Review, error) {
	o, err := s.project.open(ctx)
	if err != nil {
		return nil, err
	}
	o.followGit()
	before := o.record.entries
	scanner := o.scanner(o.trustedCache(), before.cover)
	r := &Review{opened: o, session: s, risky: scanner.risky, rest: map[string]string{}, wrote: map[string]bool{}}
	if len(gitPaths) == 0 {
		r.now = scanner.scan(o.root)
	} else {
		r.now, r.onlyGit = scanner.scanGit(o.root, gitPaths), true
	}
	running, killed := o.sessions()
	if r.killed = killed; s.marker == nil && len(killed) == 0 {
		return r, nil // another command was quicker
	}
	var changed []string
	for _, path := range pathsOf(before, r.now) {
		isOld := !before.cover(path) && r.now[path].changed < s.began
		if r.onlyGit && (!r.now[path].exists() || isOld || canWait(filepath.Join(r.Path, path))) || !r.differs(path) {
			continue
		}
		r.wrote[path] = true
		switch now := r.now[path]; {
		case s.atStart != nil && running+len(killed) > 1 && s.atStart[path].same(now): // that is for the other session to hold
		case hostpath.WithinAny(s.options.Guarded, filepath.Join(r.Path, path)):
		case max(before[path].class, now.class) == project.Named || s.diedBy != 0 && r.changedAt(path) > s.diedBy:
			if now.exists() {
				r.Named = append(r.Named, path)
			}
		case now.marks&inGitDir != 0 && r.harmlessToGit(path), !before[path].exists() && r.movedWithItsFolder(path):
			r.adopt(path)
		default:
			changed = append(changed, path)
		}
	}
	if !r.onlyGit {
		changed = r.withoutCheckouts(ctx, changed)
	}
	r.Changes = r.group(changed)
	r.Named = append(r.Named, r.newlyNamedByGit()...)
	if s.options.Only != nil {
		r.Named, r.Changes = nil, slices.DeleteFunc(r.Changes, func(c Change) bool { return !slices.Contains(s.options.Only, c.Request.ID) })
	}
	return r, nil
}

// Close lets the project's other sessions go on.
func (r *Review) Close() { r.close() }

// trustedCache lacks the files' hashes on a tmpfs, where a write through a mapping can leave the ctime as it was.
func (o *opened) trustedCache() entries {
	var fs unix.Statfs_t
	if unix.Fstatfs(o.root, &fs) == nil && fs.Type != unix.TMPFS_MAGIC {
		return o.record.entries
	}
	folders := maps.Clone(o.record.entries)
	maps.DeleteFunc(folders, func(_ string, e entry) bool { return !e.isFolder() })
	return folders
}

// differs reports whether a path is a change of its own. A folder that came or went is none, since its files are.
func (r *Review) differs(path string) bool {
	before, now := r.record.entries[path], r.now[path]
	switch {
	case before.same(now) || max(before.class, now.class) == project.Harmless:
		return false
	case before.isFolder() && now.isFolder():
		return now.class == project.Held && before.class == project.Held
	case before.isFolder() && !now.exists(), now.isFolder() && !before.exists():
		return false
	}
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		if r.wrote[dir] && r.record.entries[dir].isFolder() != r.now[dir].isFolder() {
			return false // it goes with that
		}
	}
	owner := r.ownerOf(path) // a whole part of the project that was deleted does not come back for its settings
	return now.exists() || owner == "." || r.now[owner].isFolder()
}

// ownerOf returns the ordinary folder that a file configures, such as "web" for "web/.vscode/tasks.json".
func (r *Review) ownerOf(path string) string { return filepath.Dir(r.topOf(path)) }

// topOf returns the outermost of the folders around a path that are held, or on the way to what is, or else the path.
func (r *Review) topOf(path string) string {
	for dir := filepath.Dir(path); dir != "."; dir = filepath.Dir(dir) {
		class, beneath := r.risky.Classify(dir)
		if max(class, beneath, r.record.entries[dir].class, r.now[dir].class) == project.Harmless {
			break
		}
		path = dir
	}
	return path
}

// changedAt returns the ctime of a path, or of the folder from which it is gone.
func (r *Review) changedAt(path string) int64 {
	for !r.now[path].exists() && path != "." {
		path = filepath.Dir(path)
	}
	return r.now[path].changed
}

// movedWithItsFolder reports whether a file is new only because a part of the project has a new name.
// Its age does not show that, since an earlier box may have left it in node_modules, or where it ran nothing.
func (r *Review) movedWithItsFolder(path string) bool {
	owner := r.ownerOf(path)
	if e := r.record.entries[owner]; r.session.atStart != nil || e.exists() && e.marks&unlisted == 0 {
		return false
	}
	for at := path; at != owner; at = filepath.Dir(at) {
		if e := r.now[at]; !e.exists() || e.changed >= r.session.began {
			return false
		}
	}
	if r.byInode == nil {
		r.byInode = map[uint64]entry{}
		for _, e := range r.record.entries {
			r.byInode[e.inode] = e
		}
	}
	if class, _ := r.risky.Classify(path); class == project.Held { // it was held under its old name too
		for ; owner != "."; owner = filepath.Dir(owner) {
			if r.byInode[r.now[owner].inode].marks&unlisted != 0 {
				return true
			}
		}
	}
	return r.byInode[r.now[path].inode].class == project.Held
}

func (r *Review) harmlessToGit(path string) bool {
	before, known := r.copyOf(r.record.entries[path])
	after, ok := r.content(path)
	if !ok || !known && r.record.entries[path].exists() {
		return false
	}
	harmless, rest := r.judgeGitFile(path, string(before), string(after))
	if !known && rest != "" {
		r.rest[path] = rest
	}
	return harmless
}

// content returns what a file held when it was scanned.
func (r *Review) content(path string) (data []byte, ok bool) {
	if !r.now[path].isHashed() {
		return nil, false
	}
	data, err := readFile(r.root, path)
	return data, err == nil && hashOf(data) == r.now[path].data
}

// adopt makes a path's present state the user's own, for the sessions that go on.
func (r *Review) adopt(path string) {
	if data, ok := r.content(path); ok {
		(&copies{Project: r.Project}).add(r.now[path].data, data) // a later Hold says that the copy is missing
	}
	r.record.entries.take(r.now, path)
	r.unsaved = true
}

// take sets a path to what it is in another scan, with the folders above it that are new.
func (all entries) take(from entries, path string) {
	delete(all, path)
	for ; from[path].exists() && !all[path].exists(); path = filepath.Dir(path) {
		all[path] = from[path]
	}
}

// Leave lets a change stay in the project, since the user has accepted it.
func (r *Review) Leave(c Change) {
	for _, path := range c.beneath(r.record.entries, r.now) {
		r.adopt(path)
	}
}

// beneath returns the paths in some scans that belong to a change.
func (c Change) beneath(scans ...entries) (paths []string) {
	for _, scan := range scans {
		for path := range scan {
			for at := path; at != "."; at = filepath.Dir(at) {
				if _, ok := slices.BinarySearch(c.paths, at); ok && (at == path || !c.modeOnly[at]) {
					paths = append(paths, path)
					break
				}
			}
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}
