package snapshot

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/scope"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/words"
)

// ErrConflict means that a merge changes nothing, because some paths changed on both sides.
var ErrConflict = errors.New("nothing was changed, because of a conflict")

// maxConflicts bounds the paths that the error names.
const maxConflicts = 100

// Conflicts is an [ErrConflict] with its paths.
type Conflicts []merge.Conflict

func (all Conflicts) Error() string {
	var names []string
	for _, c := range all {
		names = append(names, fmt.Sprintf("%q (%s)", c.Path, c.Reason))
	}
	return fmt.Sprint(ErrConflict, " in ", words.First(maxConflicts, names))
}

func (Conflicts) Unwrap() error { return ErrConflict }

// A Merge makes in the project the changes that lead from Base to Theirs. Those can be in any store or folder.
type Merge struct {
	Base, Theirs refs.View
	Fork         string                              // the one that Theirs comes from; a repeat for it finishes a merge that was cut short
	Settled      time.Time                           // every merge that began before this has been finished
	Paths        []string                            // as in a [Query]
	Skip         func(path string, folder bool) bool // picks more paths to leave, besides every .git; may be nil
	Markers      bool                                // as in [merge.Input]; [Plan.Marked] lists the paths
	Touches      func(folder string) bool            // if set, it is false only where nothing in a folder is merged
}

// A merging is the merge of an apply or a revert. It runs twice: for the plan, and again while the boxes are paused.
type merging struct {
	Merge
	store    *Store
	isRevert bool
	before   *tree.Node // the project before an earlier attempt that was cut short, or nil

	entangled []merge.Conflict       // for a revert, as in [attribution]
	made      map[tree.Digest][]byte // the same
	marked    []merge.Conflict       // the conflicts that the last run settled with markers
}

// newRevert returns the merge that leads from the end of a period back to its start, as far as that is the agent's work.
func newRevert(s *Store, p period, a *attribution, hasPaths bool) *merging {
	m := &merging{Merge: Merge{Base: a.end, Theirs: a.start}, store: s, isRevert: true, entangled: a.entangled, made: a.made}
	m.findAttempt(p.all, p.undoSession(store.Revert))
	switch {
	case hasPaths:
	case s.opts.Chats:
		m.Skip = func(path string, folder bool) bool { return !folder && !s.isLost(path, m.Theirs.Root, m.Base.Root) }
	case s.opts.Litter != nil: // the agent's litter changes in every turn, and would always be a conflict
		globs := s.opts.Litter(p.record.Profile)
		m.Skip = func(path string, folder bool) bool {
			isLitter := slices.ContainsFunc(globs, func(glob string) bool { return project.Under(glob, path) })
			return isLitter && !folder && m.Base.Root.Find(path) != nil && !s.walk.Risky().Matches(path)
		}
	}
	return m
}

// findAttempt looks for earlier attempts at the same merge that were cut short, and reads the start of the first.
func (m *merging) findAttempt(all []store.Record, same store.Session) {
	for _, r := range slices.Backward(all) {
		if r.Kind != same.Kind || r.Fork != same.Fork || r.Undoes != same.Undoes || r.UndoesTurn != same.UndoesTurn {
			continue
		}
		// The session of an apply ends before its files are on disk, so only Settled shows that it was finished.
		if !r.Ended.IsZero() && m.isRevert || r.Running || r.Started.Before(m.Settled) {
			break
		}
		if root, err := m.store.ReadTree(r); err == nil {
			m.before = root
		}
	}
}

// run merges the selected paths into the project as it is now.
func (m *merging) run(ctx context.Context, now refs.View, only compare.Selection) (*merge.Result, error) {
	ours := now
	if m.before != nil {
		ours = m.store.Stored(m.before)
	}
	// A file is a conflict if the agent's work in it cannot be taken back without the user's.
	var conflicts []merge.Conflict
	stays := map[string]bool{}
	for _, c := range m.entangled {
		if only.Covers(c.Path) && !m.skips(c.Path, false) && !tree.Equal(ours.Root.Find(c.Path), m.Theirs.Root.Find(c.Path)) {
			conflicts, stays[c.Path] = append(conflicts, c), true
		}
	}
	in := merge.Input{Base: m.Base, Ours: ours, Theirs: m.Theirs, Only: only, Git: m.store.git, Markers: m.Markers}
	in.Decide = func(path string, base, ours, theirs *tree.Node) (*tree.Node, bool) {
		if stays[path] || m.skips(path, base.IsDir() || theirs.IsDir()) {
			return ours, true
		}
		return revertGitDir(m.store.project, path, base, ours, theirs)
	}
	result, err := merge.Trees(ctx, in)
	result.Conflicts = append(result.Conflicts, conflicts...)
	if first := result; err == nil && m.before != nil {
		// The earlier attempt left the project somewhere between what it was before, and that result.
		in.Base, in.Ours, in.Theirs, in.Torn = ours, now, first.View, true
		result, err = merge.Trees(ctx, in)
		maps.Copy(result.Made, first.Made)
		result.Conflicts, result.Marked = append(first.Conflicts, result.Conflicts...), append(first.Marked, result.Marked...)
	}
	maps.Copy(result.Made, m.made)
	m.marked = result.Marked
	return result, err
}

// skips reports whether the merge leaves a path and all beneath it. An apply never touches a git directory.
func (m *merging) skips(path string, folder bool) bool {
	return !m.isRevert && isDotGit(m.store.project, path) || m.Skip != nil && m.Skip(path, folder)
}

func isDotGit(p *project.Project, path string) bool { return filepath.Base(p.GitPath(path)) == ".git" }

// revertGitDir settles a git directory as a whole, since git's files cannot be merged. If the agent changed it, the
// result has the old one, and package scope then decides how much of that goes back.
func revertGitDir(p *project.Project, path string, base, ours, theirs *tree.Node) (_ *tree.Node, settled bool) {
	switch {
	case !isDotGit(p, path) || !base.IsDir() || ours != nil && !ours.IsDir() || theirs != nil && !theirs.IsDir():
		return nil, false
	case tree.Equal(base, theirs):
		return ours, true
	}
	return theirs, true
}

// kept lists for the user what a revert leaves: the changes that may have been the agent's, and the conflicts.
func (m *merging) kept(authors scope.Authorship, conflicts []merge.Conflict, only compare.Selection) []compare.Kept {
	var doubtful, inConflict []compare.Kept
	listed := map[string]bool{}
	for _, c := range conflicts {
		inConflict, listed[c.Path] = append(inConflict, compare.Kept{Path: c.Path, Reason: compare.ChangedLater}), true
	}
	for _, path := range slices.Sorted(maps.Keys(authors)) {
		why := authors[path].Other
		if why == "" || why == compare.ByUser || listed[path] || !only.Covers(path) || m.skips(path, false) || project.InGit(m.store.project.GitPath(path)) {
			continue
		}
		if authors[path].Agent {
			why = "the part that " + why
		}
		doubtful = append(doubtful, compare.Kept{Path: path, Reason: why})
	}
	return append(doubtful, inConflict...)
}

// addContent stores the content that a merge will write, so that it can be restored like any other. A revert needs
// that only for the files whose lines were merged.
func (m *merging) addContent(ctx context.Context, w *store.Writer, result *merge.Result, changes []compare.Change) error {
	for _, ch := range changes {
		if !ch.Before.HasContent() {
			continue
		}
		if _, isMerged := result.Made[ch.Before.Sum]; m.isRevert && !isMerged {
			continue
		}
		if err := m.addFile(ctx, w, result.View, ch.Path, ch.Before); err != nil {
			return fmt.Errorf("%q: %w", ch.Path, err)
		}
	}
	return nil
}

// addFile stores a file of a view. A large one goes through an unlinked temporary file, and not through memory.
func (m *merging) addFile(ctx context.Context, w *store.Writer, from refs.View, path string, n *tree.Node) (err error) {
	var content io.ReaderAt
	if n.Size <= compare.MaxTextSize {
		var data []byte
		data, err = from.Read(path, n)
		content = bytes.NewReader(data)
	} else {
		var file *os.File
		if file, err = os.CreateTemp(m.store.state, safefs.TempPrefix); err != nil {
			return err
		}
		defer file.Close()
		content, err = file, cmp.Or(os.Remove(file.Name()), from.Copy(file, path, n))
	}
	if err == nil {
		_, _, err = w.Add(ctx, io.NewSectionReader(content, 0, n.Size), -1)
	}
	return err
}
