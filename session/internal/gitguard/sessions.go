package gitguard

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// lockSessions opens the folder of records. While it is locked no other box can
// start, so none can plant something just in time to enter a baseline.
func lockSessions(ctx context.Context, state string) (dir, error) {
	path := filepath.Join(state, "sessions")
	// The state folder is the user's, who may have made a part of it a link.
	fd, err := safefs.OpenTrusted(path, safefs.ForListing)
	if safefs.Missing(err) {
		if err = os.MkdirAll(path, 0o700); err == nil {
			fd, err = safefs.OpenTrusted(path, safefs.ForListing)
		}
	}
	if err != nil {
		return dir{}, pathError("open", path, err)
	}
	ctx, cancel := context.WithTimeoutCause(ctx, 30*time.Second, unix.EWOULDBLOCK)
	defer cancel()
	if err := safefs.Lock(ctx, fd); err != nil {
		unix.Close(fd)
		return dir{}, fmt.Errorf("lock %q, which another start may hold: %w", path, err)
	}
	return dir{fd, path}, nil
}

// peer is another session that shares a project or a repository with this one.
type peer struct {
	*record
	name    string
	alive   bool
	renames map[string]string // from its own paths to those in record
}

// ownPath returns the peer's name for one of our paths.
func (p peer) ownPath(path string) string {
	for own, ours := range p.renames {
		if hostpath.Within(ours, path) {
			return own + path[len(ours):]
		}
	}
	return path
}

// peers reads the records that concern this session. A living session holds a lock on its
// record, and one that finishes removes it, so an unlocked record is a crash.
func (g *Guard) peers(sessions dir) ([]peer, error) {
	s := &g.record.scope
	names, err := sessions.list()
	if err != nil {
		return nil, err
	}
	var found []peer
	for _, name := range names {
		fd, err := safefs.Open(sessions.fd, name, unix.O_RDWR)
		if safefs.Missing(err) {
			continue
		}
		if err != nil {
			return nil, pathError("open", sessions.join(name), err)
		}
		alive := boxes.Held(fd)
		f, err := safefs.Read(fd, 1<<30)
		safefs.Release(fd)
		if err != nil {
			return nil, pathError("read", sessions.join(name), err)
		}
		r, err := decodeRecord(f.Data)
		var renames map[string]string
		if err == nil && alive {
			renames = g.renames(r)
			r.rename(renames)
		}
		switch {
		case !alive && !sessions.has(name): // it has just finished
		case err == nil && r.shares(s):
			r.home = s.home
			found = append(found, peer{r, name, alive, renames})
		case !alive && (err != nil || safefs.Missing(unix.Access(filepath.Dir(r.project), unix.F_OK))):
			_ = unix.Unlinkat(sessions.fd, name, 0) // its box never ran, or there is nothing left to check
		}
	}
	return found, nil
}

func (a *scope) shares(b *scope) bool {
	return hostpath.Overlap(a.project, b.project) || hostpath.Overlap(a.common, b.common) ||
		hostpath.Overlap(a.project, b.common) || hostpath.Overlap(a.common, b.project)
}

// inspect compares the files with a peer's baseline, and changes nothing.
func (p peer) inspect() *sweep {
	s := &sweep{
		record: p.record, purpose: reporting, checked: map[string]bool{},
		report:  &report{findings: p.findings},
		indexes: &indexCache{known: map[string][]string{}},
	}
	if err := s.run(); err != nil {
		s.report.add(Finding{Path: p.project, What: "it could not be checked: " + err.Error()})
	}
	return s
}

// inherit takes a living peer's baseline for all that it guards, since what is
// there now may be its box's work.
func (r *record) inherit(p peer) {
	s := p.inspect()
	roots := append(slices.Collect(maps.Keys(s.gitDirs)), filepath.Join(p.project, ".git"))
	for path, e := range p.baseline {
		if e.kind == folder && p.baseline[filepath.Join(path, "HEAD")].kind != absent {
			roots = append(roots, path)
		}
	}
	maps.DeleteFunc(r.baseline, func(path string, _ entry) bool {
		return p.guards(path) && (s.checked[path] || hostpath.WithinAny(roots, path))
	})
	maps.Copy(r.baseline, p.baseline)
}

func writeWhole(fd int, data []byte) error {
	n, err := unix.Write(fd, data)
	if err == nil && n < len(data) {
		return unix.ENOSPC // only a lack of room cuts a write to a file short
	}
	return err
}

// appendRows adds to a record. A part of a row would garble all later ones.
func appendRows(fd int, rows []byte) error {
	var st unix.Stat_t
	if err := unix.Fstat(fd, &st); err != nil {
		return err
	}
	err := writeWhole(fd, rows)
	if err != nil {
		_ = unix.Ftruncate(fd, st.Size) // the first error is the one to report
	}
	return err
}

var errOutdated = errors.New("the user has accepted a change during the check")

// outdated reports whether [Guard.Accept] or [Guard.AddWritable], in any session, has added to our record.
func (g *Guard) outdated() bool {
	var st unix.Stat_t
	return unix.Fstat(g.fd, &st) == nil && st.Size != g.size
}

func (g *Guard) reload() error {
	f, err := safefs.Read(g.fd, 1<<30)
	if err != nil {
		return pathError("read", g.file, err)
	}
	r, err := decodeRecord(f.Data)
	if err != nil {
		return pathError("read", g.file, err)
	}
	g.record.baseline, g.record.names, g.size = r.baseline, nil, int64(len(f.Data))
	return nil
}
