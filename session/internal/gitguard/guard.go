package gitguard

import (
	"context"
	"errors"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/internal/poll"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Guard watches a repository while a box runs.
type Guard struct {
	// Earlier holds what a session that crashed left in this repository. It
	// is not reverted, since the user may have worked there since, and from
	// now on it counts as the user's. Show it before the box starts.
	Earlier []Finding

	record       *record
	file         string // the record on disk
	fd           int    // that file, locked
	size         int64  // how much of that file the baseline reflects
	state        string
	anchors      anchors
	readOnlyDirs anchors     // the folders that the box has read-only
	indexes      *indexCache // as of the start
	stop         atomic.Bool

	lateWorktrees anchors // the records that [Events.Unseen] has heard of

	mu       sync.Mutex // held during a sweep
	timer    *poll.Poller
	recent   *indexCache // while the box lives
	report   report
	events   Events
	seen     *seen     // by the last sweep, if it succeeded
	swept    time.Time // when that began
	failures int       // sweeps in a row
	told     int       // how many findings Check has returned

	passed map[string]bool // the files that Finish looked at, if the guard found nothing
}

// Start records the repository and begins to watch it. Call it before the box
// runs. State is one folder for all of the user's projects, which no box can
// see; it is made if missing. The wait for another start ends when ctx is done.
func (p *Plan) Start(ctx context.Context, state string) (*Guard, error) {
	g := &Guard{state: state}
	if p.mode == ReadWrite {
		return g, nil
	}
	g.record = &record{scope: p.scope, started: fileClock(), baseline: map[string]entry{}, held: map[string]string{}}
	g.record.readOnly = slices.Clone(p.scope.readOnly)
	if err := g.begin(ctx, state); err != nil {
		g.release()
		return nil, hint.Errorf("cannot guard the git repository: %w", err).Hint("fix that, or run without the guard: --git rw")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = poll.Start(poll.Job{First: poll.Often, Look: g.watch, Paths: g.watched})
	return g, nil
}

func (g *Guard) begin(ctx context.Context, state string) error {
	sessions, err := lockSessions(ctx, state)
	if err != nil {
		return err
	}
	defer safefs.Release(sessions.fd)
	if err := g.anchor(g.record.writable...); err != nil {
		return err
	}
	others, err := g.peers(sessions)
	if err != nil {
		return err
	}
	for _, path := range g.record.readOnly {
		a, err := g.anchors.hold(path)
		if safefs.Missing(err) {
			continue // a worktree that the user has just removed
		}
		if err != nil {
			return err
		}
		g.readOnlyDirs = append(g.readOnlyDirs, a)
	}

	g.indexes = &indexCache{known: map[string][]string{}}
	if !slices.ContainsFunc(others, func(p peer) bool { return p.alive }) {
		g.indexes.folder = filepath.Join(state, "indexes")
	}
	if err := (&sweep{record: g.record, purpose: recording, anchors: g.anchors, indexes: g.indexes}).run(); err != nil {
		return err
	}
	g.indexes.folder = ""
	// The oldest baseline is the last to be applied.
	slices.SortFunc(others, func(a, b peer) int { return int(b.started - a.started) })
	for _, p := range others {
		if p.alive {
			g.record.inherit(p)
		} else {
			g.Earlier = append(g.Earlier, p.inspect().report.all()...)
		}
	}

	name := time.Now().UTC().Format("20060102-150405-") + safefs.RandomName()
	fd, err := safefs.Open(sessions.fd, name, unix.O_RDWR|unix.O_APPEND|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return pathError("create", sessions.join(name), err)
	}
	g.file, g.fd = sessions.join(name), fd
	if err = boxes.Hold(fd); err == nil {
		err = g.appendToFile(g.record.encode())
	}
	if err != nil {
		_ = unix.Unlink(g.file)
		return pathError("write", g.file, err)
	}
	for _, p := range others {
		// A session in a part of the crashed project leaves the record, so
		// that the next one in the project itself is warned too.
		if !p.alive && (p.project == g.record.project || len(g.Earlier) == 0) {
			_ = unix.Unlinkat(sessions.fd, p.name, 0)
		}
	}
	g.report.folder = filepath.Join(state, "kept", name)
	g.report.current = func(path string) string { return g.anchors.current(path) }
	g.report.log = func(f Finding) {
		_ = g.appendToFile(encodeFinding(f)) // it is still reported, unless nsbox is killed
		if g.events.Found != nil {
			g.events.Found(f)
		}
	}
	return nil
}

func (g *Guard) appendToFile(rows []byte) error {
	err := appendRows(g.fd, rows)
	if err == nil {
		g.size += int64(len(rows))
	}
	return err
}

// sweep checks the repository. The box's mount goes where a read-only folder
// goes, so the path of one that has moved is guarded until it is back.
func (g *Guard) sweep(s sweep) error {
	if g.outdated() {
		if err := g.reload(); err != nil {
			return err
		}
	}
	again := s
	s.record, s.report, s.anchors, s.outdated = g.record, &g.report, g.anchors, g.outdated
	s.readOnly = s.readOnly[:0]
	for _, d := range g.readOnlyDirs {
		var now unix.Stat_t
		if s.lstat(d.path, &now) == nil && d.is(&now) {
			s.readOnly = append(s.readOnly, d.path)
		} else {
			s.moved = append(s.moved, d)
		}
	}
	err := s.run()
	if errors.Is(err, errOutdated) {
		return g.sweep(again)
	}
	return err
}

// checkOldPath tells of a folder that took the project's place where the box could have put it.
func (g *Guard) checkOldPath() {
	var st unix.Stat_t
	project := g.record.project
	if hostpath.WithinAny(g.record.writable[1:], project) && unix.Lstat(project, &st) == nil && !g.anchors[0].is(&st) {
		g.report.add(Finding{Path: project, What: "the project has moved, and the box could have written what is in its place"})
	}
}

// Finish checks the repository a last time and returns all that the guard found.
// Call it once every process of the box is dead, or if the box failed to start.
// With an error the findings still hold, but something could not be checked or
// repaired, and the next start in the project looks at it again.
func (g *Guard) Finish() ([]Finding, error) {
	if g.record == nil || g.stop.Swap(true) {
		return nil, nil
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer.Stop()
	defer g.release()
	g.checkOldPath()
	checked := map[string]bool{}
	if err := g.sweep(sweep{purpose: finishing, indexes: g.indexes, checked: checked}); err != nil {
		return g.report.all(), notChecked(err)
	}
	if len(g.report.all()) == 0 {
		g.passed = checked
	}
	_ = unix.Unlink(g.file) // a leftover only makes the next start check again
	return g.report.all(), nil
}

// Passed reports whether Finish read a file as a git config or as a pointer to a git directory, and found all in order.
func (g *Guard) Passed(path string) bool {
	// A box could make a git directory of a folder whose config another tool reads, such as .cargo.
	inGit := strings.Contains(path+"/", "/.git/")
	return g.passed[path] && inGit && slices.Contains([]string{".git", "commondir", "config", "config.worktree"}, filepath.Base(path))
}

func (g *Guard) release() {
	g.readOnlyDirs.close()
	g.lateWorktrees.close()
	g.anchors.close()
	if g.file != "" {
		safefs.Release(g.fd)
	}
}
