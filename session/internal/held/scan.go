package held

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A box decides what a scan meets, so a scan has limits.
const (
	maxFile       = 8 << 20   // a larger file is known by its status alone, and has no copy
	maxBytes      = 256 << 20 // so is each file after this much was read
	maxEntries    = 150_000   // a held folder in which a scan gets past this many is marked tooLarge
	maxPathLength = 2048      // so is one that lies deeper
	maxTargets    = 1000      // of held links
)

// The kernel stamps a change with the time of its last tick, or on some file systems with that of the last second.
const fineTick, coarseTick = 20 * time.Millisecond, 2 * time.Second

// installed are the folders of other people's packages. Nobody opens an editor or an agent in one.
var installed = []string{"node_modules", ".venv", "venv", "site-packages", "__pycache__", ".tox"}

// A scanner finds the files that run commands. It follows no link.
type scanner struct {
	project *project.Project
	record  *record // says what to find and what to skip
	risky   project.Risky

	// cache is an earlier scan. A file or a folder whose status is the same there is not read again,
	// so a scan of an unchanged project costs about one stat for each folder.
	cache entries

	enter       func(folder string) bool       // reports whether to search an ordinary folder
	keep        func(hash string, data []byte) // if set, it gets each held file that was read
	holdTargets bool                           // add the targets of held links to the record's paths

	found     entries
	counted   []string // the paths in found that count towards maxEntries
	links     []string // the links that have ordinary names
	bytesRead int64
	began     time.Time
}

func newScanner(s *store, cache entries, enter func(string) bool) *scanner {
	return &scanner{project: s.files, record: s.record, risky: project.NewRisky(s.record.globs, nil), cache: cache, enter: enter}
}

// scan searches the project from its top, and then each of the record's paths. Both lists can grow meanwhile.
func (s *scanner) scan(root int) entries {
	s.found, s.began = make(entries, len(s.cache)), time.Now()
	s.visit(root, ".", ".", project.Harmless, 0)
	for i := 0; i < len(s.links); i++ {
		s.visitLinked(root, s.links[i])
	}
	for i := 0; i < len(s.record.paths); i++ {
		s.visitPath(root, s.record.paths[i])
	}
	return s.found
}

// visitLinked searches the folder of the project that an ordinary link leads to. The user can open an editor
// or an agent there, though it lies where a scan does not go, such as in node_modules.
func (s *scanner) visitLinked(root int, link string) {
	real, _ := filepath.EvalSymlinks(filepath.Join(s.project.Path, link)) // a link to nothing is outside the project
	target, inside := strings.CutPrefix(real, s.project.Path+"/")
	if e, seen := s.found[target]; !inside || seen && e.marks&notEntered == 0 {
		return
	}
	dir, err := openPath(root, target, safefs.AsFolder)
	if err != nil {
		return
	}
	defer unix.Close(dir)
	if s.skips(target) { // nothing in a git directory is moved, so the link is held in its place
		s.visitPath(root, link)
		return
	}
	enter := s.enter
	defer func() { s.enter = enter }()
	s.enter = func(folder string) bool { return folder == target || enter(folder) }
	s.visit(dir, ".", target, project.Harmless, 0)
}

// scanGit searches only some .git files and git directories.
func (s *scanner) scanGit(root int, paths []string) entries {
	s.found, s.began = entries{}, time.Now()
	for _, path := range paths {
		if dir, err := openPath(root, filepath.Dir(path), safefs.AsFolder); err == nil {
			s.enter = func(folder string) bool { return tree.Within(path, folder) }
			s.visit(dir, filepath.Base(path), path, project.Harmless, 0)
			unix.Close(dir)
		}
	}
	return s.found
}

// scanPaths returns all that is at or beneath some paths.
func scanPaths(root int, paths []string, keep func(string, []byte)) entries {
	s := &scanner{record: &record{}, keep: keep, found: entries{}, began: time.Now()}
	for _, path := range paths {
		s.visitPath(root, path)
	}
	return s.found
}

// visitPath records a path as held. If a link or a file stands where one of its folders should, that is held instead.
func (s *scanner) visitPath(root int, path string) {
	for at := path; at != "."; at = filepath.Dir(at) {
		dir, err := openPath(root, filepath.Dir(at), safefs.AsFolder)
		if err == nil {
			s.visit(dir, filepath.Base(at), at, project.Held, 0)
			unix.Close(dir)
		}
		if !errors.Is(err, unix.ELOOP) && !errors.Is(err, unix.ENOTDIR) {
			return
		}
	}
}

// visit records one name in a folder. Its class is at least the one given.
func (s *scanner) visit(dir int, name, path string, class project.Class, marks mark) {
	var st unix.Statx_t
	const flags = unix.AT_SYMLINK_NOFOLLOW | unix.AT_NO_AUTOMOUNT | unix.AT_STATX_DONT_SYNC // a dead mount would never answer
	if s.skips(path) || unix.Statx(dir, name, flags, unix.STATX_BASIC_STATS, &st) != nil {
		return
	}
	e := entry{mode: uint32(st.Mode), size: int64(st.Size), changed: st.Ctime.Sec*1e9 + int64(st.Ctime.Nsec), inode: st.Ino, class: class, marks: marks}
	if age := s.began.Sub(time.Unix(0, e.changed)); age < fineTick || st.Ctime.Nsec == 0 && age < coarseTick {
		e.marks |= racy
	}
	var beneath project.Class
	if class != project.Held && path != "." {
		e.class, beneath = s.risky.Classify(path)
	}
	old := s.cache[path]
	cached := old.untouched(e) && old.marks&(racy|notEntered|tooLarge) == 0 && old.class == e.class
	switch {
	case e.isFolder() && s.record.isRenamedGit(path, e):
		return
	case e.isFolder():
		mounted := st.Attributes&unix.STATX_ATTR_MOUNT_ROOT != 0 && path != "."
		if max(e.class, beneath) == project.Harmless && !project.InGit(path) && (mounted || !s.enter(path)) {
			s.found[path] = entry{mode: unix.S_IFDIR, inode: e.inode, marks: notEntered}
			return
		}
		if cached {
			e.data = old.data
		}
		s.visitFolder(dir, name, path, e, cached, class)
		return
	case name == ".git" && class != project.Held:
		e.class, e.marks = project.Held, e.marks|inGitDir
	case e.kind() == unix.S_IFLNK || s.cache[path].isFolder(): // it may stand in for a folder of settings, such as .vscode
		e.class = max(e.class, beneath)
	}
	switch {
	case e.class == project.Harmless:
		if e.kind() == unix.S_IFLNK {
			s.links = append(s.links, path)
		}
		return
	case e.kind() == unix.S_IFLNK:
		e.data, _ = safefs.Readlink(dir, name) // without it, the status decides
		s.addTarget(path, e)
	case e.kind() == unix.S_IFREG && cached:
		e.data = old.data
	case e.kind() == unix.S_IFREG && s.bytesRead < maxBytes:
		if data, err := readFile(dir, name); err == nil {
			s.bytesRead += int64(len(data))
			if e.data = hashOf(data); s.keep != nil && e.class == project.Held {
				s.keep(e.data, data)
			}
		}
	}
	s.add(path, e)
}

func (s *scanner) add(path string, e entry) {
	if _, known := s.found[path]; !known && e.class != project.Harmless {
		s.counted = append(s.counted, path)
	}
	s.found[path] = e
}

func (s *scanner) skips(path string) bool {
	return isAside(path) || slices.ContainsFunc(s.record.skipped, func(dir string) bool {
		return tree.Within(dir, path) || dir == anyGitDir && project.InGit(path)
	})
}

// addTarget holds what a held link leads to, since a tool that opens the link runs what the target says.
func (s *scanner) addTarget(link string, e entry) {
	if !s.holdTargets || e.class != project.Held || e.marks&inGitDir != 0 {
		return
	}
	target, inside := s.project.Relative(project.From(filepath.Join(s.project.Path, filepath.Dir(link)), e.data))
	if inside && target != "." && len(s.record.paths) < maxTargets && !slices.Contains(s.record.paths, target) {
		s.record.paths = append(s.record.paths, target)
	}
}

// visitFolder records a folder and all that matters in it. Each of those has at least the inherited class.
func (s *scanner) visitFolder(parent int, name, path string, e entry, cached bool, inherited project.Class) {
	if cached && e.data == "" {
		s.add(path, e)
		return
	}
	handle, err := safefs.Open(parent, name, safefs.AsFolder)
	if err != nil {
		return
	}
	defer unix.Close(handle)
	if e.mode&0o500 != 0o500 { // a box may have taken the permissions away to hide what it wrote
		defer safefs.Grant(handle, 0o500)()
	}
	complete := len(path) < maxPathLength
	if !cached && complete {
		e.data, complete = s.list(handle, path, e.class != project.Harmless)
	}
	s.add(path, e)
	before := len(s.counted)
	isGitDir := inherited != project.Held && !slices.Contains(s.record.skipped, anyGitDir) && (name == ".git" || looksLikeGitDir(e.data))
	for child := range strings.SplitSeq(e.data, "/") {
		if complete = complete && (e.class == project.Harmless || len(s.counted) < maxEntries); !complete {
			break
		}
		class, marks, matters := inherited, mark(0), child != ""
		if isGitDir && matters {
			class, marks, matters = classInGitDir(path, child)
		} else if name == "hooks" && inherited == project.Held && strings.HasSuffix(child, ".sample") {
			matters = false
		}
		inside := tree.Join(path, child)
		if old := s.cache[inside]; cached && old.marks&notEntered != 0 && class != project.Held && !s.enter(inside) {
			s.found[inside] = old // it is a folder still, since its parent is untouched
		} else if matters {
			s.visit(handle, child, inside, class, marks)
		}
	}
	if !complete && e.class != project.Harmless {
		for _, inside := range s.counted[before:] {
			delete(s.found, inside)
		}
		s.counted = s.counted[:before]
		e.marks, e.data = e.marks|tooLarge, ""
		s.found[path] = e
	}
}

// list returns the [entry.data] of a folder: all its names, or else those that can matter. It returns false if there are too many.
func (s *scanner) list(handle int, path string, all bool) (joined string, complete bool) {
	fd, err := safefs.Open(handle, ".", safefs.ForListing)
	if err != nil {
		return "", true // it is someone else's, so the box could not write it either
	}
	folder := os.NewFile(uintptr(fd), safefs.ProcPath(fd))
	defer folder.Close()
	var names []string
	const batchSize = 1024
	for more := true; more; {
		batch, _ := folder.ReadDir(batchSize) // a short one is the last
		more = len(batch) == batchSize
		for _, item := range batch {
			if all || s.canMatter(path, item) {
				names = append(names, item.Name()+"/")
			}
		}
		if all && len(names) > maxEntries {
			return "", false
		}
	}
	slices.Sort(names)
	return strings.Join(names, ""), true
}

// canMatter reports whether a name in an ordinary folder may run commands, or lead to something that does.
func (s *scanner) canMatter(folder string, item fs.DirEntry) bool {
	if item.IsDir() || item.Type() == fs.ModeSymlink && slices.Contains(installed, item.Name()) {
		return !slices.Contains(installed, item.Name())
	}
	if item.Type() == fs.ModeSymlink || slices.Contains(gitNames, item.Name()) {
		return true
	}
	class, beneath := s.risky.Classify(tree.Join(folder, item.Name()))
	return max(class, beneath) != project.Harmless
}

func hashOf(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
