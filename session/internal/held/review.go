package held

import (
	"context"
	"errors"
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
	Named   []string // the changed paths that run commands, but are not held

	comparison
	session *Session
	markers markers
}

// Review compares the project with the record. It changes nothing in the project.
func (s *Session) Review(ctx context.Context) (*Review, error) {
	r, scanner, err := s.newReview(ctx)
	if err != nil {
		return nil, err
	}
	if s.marker == "" && len(r.markers.killed) == 0 {
		return r, nil // another command has dealt with the killed sessions
	}
	r.now = scanner.scan(r.root)
	changed := r.sortOut(pathsOf(r.record.entries, r.now), r.now.hasGitDir)
	r.Changes = group(&r.comparison, r.withoutCheckouts(ctx, changed))
	if s.marker != "" {
		r.Named = append(r.Named, newlyNamedByGit(&r.comparison, s)...)
	}
	if only := s.options.Only; only != nil {
		r.Named, r.Changes = nil, slices.DeleteFunc(r.Changes, func(c Change) bool { return !slices.Contains(only, c.Request.ID) })
	}
	return r, nil
}

// ReviewGit is Review for only some .git files and git directories, wherever they lie. It is for those
// that the user's git enters already, while the box runs. It passes over the real paths that can wait.
func (s *Session) ReviewGit(ctx context.Context, gitPaths []string, canWait func(string) bool) (*Review, error) {
	r, scanner, err := s.newReview(ctx)
	if err != nil {
		return nil, err
	}
	r.now = scanner.scanGit(r.root, gitPaths)
	paths := slices.DeleteFunc(pathsOf(r.now), func(path string) bool {
		predatesSession := !r.record.entries.searched(path) && r.now[path].changed < s.began
		return predatesSession || canWait(filepath.Join(r.Path, path))
	})
	// The box can still write a git directory that it has made, so no .git file may lead to one.
	r.Changes = group(&r.comparison, r.sortOut(paths, func(string) bool { return false }))
	return r, nil
}

func (s *Session) newReview(ctx context.Context) (*Review, *scanner, error) {
	store, err := s.project.lock(ctx)
	if err != nil {
		return nil, nil, err
	}
	store.record.noticeReplacedGit(store.root)
	cache := store.record.entries
	var fs unix.Statfs_t
	if unix.Fstatfs(store.root, &fs) != nil || fs.Type == unix.TMPFS_MAGIC {
		// On a tmpfs a write through a shared mapping can leave the ctime as it was, so each file is read again.
		cache = maps.Clone(cache)
		maps.DeleteFunc(cache, func(_ string, e entry) bool { return !e.isFolder() })
	}
	scanner := newScanner(store, cache, store.record.entries.searched)
	r := &Review{session: s, markers: store.readMarkers()}
	r.comparison = comparison{store: store, risky: scanner.risky, harmlessPart: map[string]string{}, differing: map[string]bool{}}
	return r, scanner, nil
}

// sortOut returns those of the sorted paths that the box may have changed. It names or adopts the other changes.
// MayPointTo reports whether a .git file may lead to a folder of the project.
func (r *Review) sortOut(paths []string, mayPointTo func(gitDir string) bool) (changed []string) {
	s := r.session
	for _, path := range paths {
		if !r.differs(path) {
			continue
		}
		r.differing[path] = true
		switch before, now := r.record.entries[path], r.now[path]; {
		case s.atStart != nil && r.markers.count() > 1 && s.atStart[path].same(now): // the session that made it will hold it
		case hostpath.WithinAny(s.options.Guarded, filepath.Join(r.Path, path)):
		case max(before.class, now.class) == project.Named || r.changedAfterKill(path):
			if now.exists() {
				r.Named = append(r.Named, path)
			}
		case now.marks&inGitDir != 0 && harmlessToGit(&r.comparison, path, mayPointTo),
			s.atStart == nil && r.movedWithItsFolder(path, s.began):
			r.adopt(path)
		default:
			changed = append(changed, path)
		}
	}
	return changed
}

// changedAfterKill reports whether a path changed when all boxes were dead, so that the change is the user's.
func (r *Review) changedAfterKill(path string) bool {
	return r.session.marker == "" && r.markers.running == 0 && r.changedAt(path) > r.markers.lastAlive.Add(maxDelay).UnixNano()
}

// withoutCheckouts adopts the paths that only check out a commit of the user's, and returns the others.
func (r *Review) withoutCheckouts(ctx context.Context, paths []string) []string {
	if len(paths) > maxCheckouts || len(r.record.tips) == 0 {
		return paths
	}
	var remotes remotes
	if len(r.markers.killed) == 0 { // a killed box may have moved a ref without an event
		remotes = readRemotes(r.store, r.session)
	}
	if len(paths)+len(remotes.fetches) == 0 {
		return paths
	}
	history, err := openHistory(ctx, r.store)
	if err != nil {
		return paths // the user is asked about them
	}
	defer history.repository.Box.Close()
	checkouts := newCheckouts(&r.comparison, history, remotes)
	return slices.DeleteFunc(paths, func(path string) bool {
		isUsers := checkouts.explain(path)
		if isUsers {
			r.adopt(path)
		}
		return isUsers
	})
}

// Leave lets a change stay in the project, since the user has accepted it.
func (r *Review) Leave(c Change) {
	for _, path := range c.pathsIn(r.record.entries, r.now) {
		r.adopt(path)
	}
}

// Hold moves a change to the state folder, and puts the earlier version back. It does as much as it can,
// and returns the first problem.
func (r *Review) Hold(c Change) error { return hold(&r.comparison, c) }

// End ends the session that was reviewed. Call it once its changes are held or accepted.
func (r *Review) End() (err error) {
	if r.record.noteForeignCommits(r.gitDirs()) || r.unsaved {
		err = r.save()
	}
	return errors.Join(err, r.session.end(r.markers.killed))
}

// Close lets the project's other sessions go on.
func (r *Review) Close() { r.close() }
