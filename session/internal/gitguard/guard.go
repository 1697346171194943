package gitguard

import (
	"context"
	"maps"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The guard polls. Closing an inotify descriptor waits for the kernel for
// longer than a whole run takes, and a box could overflow its queue.
const (
	minInterval = 50 * time.Millisecond
	maxInterval = 2 * time.Second
	idleFactor  = 50 // the pause after a sweep, as a multiple of its duration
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
	readOnlyDirs []readOnlyDir
	indexes      *indexCache // as of the start
	stop         atomic.Bool

	mu     sync.Mutex // held during a sweep
	timer  *time.Timer
	recent *indexCache // while the box lives
	report report
}

// Start records the repository and begins to watch it. Call it before the box
// runs. State is one folder for all of the user's projects, which no box can
// see; it is made if missing. The wait for another start ends when ctx is done.
func (p *Plan) Start(ctx context.Context, state string) (*Guard, error) {
	g := &Guard{}
	if p.mode == ReadWrite {
		return g, nil
	}
	g.record = &record{scope: p.scope, started: fileClock(), baseline: map[string]entry{}}
	g.record.readOnly = slices.Clone(p.scope.readOnly)
	if err := g.begin(ctx, state); err != nil {
		g.release()
		return nil, hint.Errorf("cannot guard the git repository: %w", err).Hint("fix that, or run without the guard: --git rw")
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.timer = time.AfterFunc(minInterval, g.watch)
	return g, nil
}

func (g *Guard) begin(ctx context.Context, state string) error {
	sessions, err := lockSessions(ctx, state)
	if err != nil {
		return err
	}
	defer safefs.Release(sessions.fd)
	others, err := peers(sessions, &g.record.scope)
	if err != nil {
		return err
	}
	for _, path := range g.record.readOnly {
		fd, err := safefs.Open(safefs.Cwd, path, unix.O_PATH)
		if err != nil {
			return pathError("open", path, err)
		}
		var st unix.Stat_t
		_ = unix.Fstat(fd, &st) // zeros make it count as moved, and so be checked
		g.readOnlyDirs = append(g.readOnlyDirs, readOnlyDir{dir{fd, path}, st.Dev, st.Ino})
	}

	g.indexes = &indexCache{known: map[string][]string{}}
	if !slices.ContainsFunc(others, func(p peer) bool { return p.alive }) {
		g.indexes.folder = filepath.Join(state, "indexes")
	}
	if err := (&sweep{record: g.record, purpose: recording, indexes: g.indexes}).run(); err != nil {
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
	fd, err := safefs.Open(sessions.fd, name, unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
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
	g.report.log = func(f Finding) { _ = g.appendToFile(encodeFinding(f)) }
	return nil
}

func (g *Guard) appendToFile(data []byte) error {
	n, err := unix.Write(g.fd, data)
	if err == nil && n < len(data) {
		return unix.ENOSPC // only a lack of room cuts a write to a file short
	}
	return err
}

func (g *Guard) watch() {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.stop.Load() {
		return
	}
	if g.recent == nil {
		g.recent = &indexCache{known: maps.Clone(g.indexes.known)}
	}
	began := time.Now()
	// Errors here come from racing with the box. Finish reports those that last.
	_ = g.sweep(sweep{purpose: watching, indexes: g.recent, stop: &g.stop})
	g.timer.Reset(min(max(idleFactor*time.Since(began), minInterval), maxInterval))
}

// sweep checks the repository. The box's mount goes where a read-only folder
// goes, so the path of one that has moved is guarded until it is back.
func (g *Guard) sweep(s sweep) error {
	s.record, s.report = g.record, &g.report
	s.readOnly = s.readOnly[:0]
	for _, d := range g.readOnlyDirs {
		var now unix.Stat_t
		if unix.Lstat(d.path, &now) == nil && d.is(&now) {
			s.readOnly = append(s.readOnly, d.path)
		} else {
			s.moved = append(s.moved, d)
		}
	}
	return s.run()
}

// readOnlyDir is a folder that the box has read-only. It is held open, so that no other
// folder gets its inode number.
type readOnlyDir struct {
	dir
	dev, ino uint64
}

func (d readOnlyDir) is(st *unix.Stat_t) bool { return d.dev == st.Dev && d.ino == st.Ino }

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
	if err := g.sweep(sweep{purpose: finishing, indexes: g.indexes}); err != nil {
		return g.report.all(), hint.Errorf("the git repository is not fully checked: %w", err).Hint("look at that path before you run git in the project")
	}
	_ = unix.Unlink(g.file) // a leftover only makes the next start check again
	return g.report.all(), nil
}

func (g *Guard) release() {
	for _, d := range g.readOnlyDirs {
		d.close()
	}
	if g.file != "" {
		safefs.Release(g.fd)
	}
}
