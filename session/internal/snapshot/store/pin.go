package store

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// A Pin keeps retention from dropping a session until Release, and appends to its record. It is a shared lock on
// the record's file.
type Pin struct {
	Record
	fd int

	added    int64     // bytes that its turns have stored
	refilled time.Time // when the token bucket of its turns will be full again
}

// Pin marks a session as in use.
func (s *Store) Pin(r Record) (*Pin, error) { return pin(r, s.recordPath(r), 0) }

func pin(r Record, path string, flags int) (*Pin, error) {
	fd, err := open(path, unix.O_RDWR|unix.O_APPEND|flags)
	if err != nil {
		return nil, err
	}
	if err := unix.Flock(fd, unix.LOCK_SH); err != nil {
		unix.Close(fd)
		return nil, err
	}
	return &Pin{Record: r, fd: fd}, nil
}

// Release lets retention have the session again. It can be called more than once.
func (p *Pin) Release() {
	safefs.Release(p.fd)
	p.fd = -1
}

// SetBox notes the ID of the session's box.
func (p *Pin) SetBox(id string) error { return p.write(fmt.Appendf(nil, boxLine, id)) }

// AddPart notes that a session covers another folder.
func (s *Store) AddPart(p *Pin, part Part) error {
	p.Parts = append(p.Parts, part)
	return p.write(fmt.Appendf(nil, partLine, part.ID, state.Key(s.state, part.Path), part.Kind))
}

// End notes that the session is over, and what it changed.
func (p *Pin) End(c Counts) error {
	return p.write(fmt.Appendf(nil, endLine+userLine, time.Now().UnixNano(), c.Changed, c.Added, c.Deleted, c.Git, c.User))
}

// write appends whole lines or nothing, since a torn one would spoil the next.
func (p *Pin) write(lines []byte) error {
	for done := 0; done < len(lines); {
		n, err := unix.Write(p.fd, lines[done:])
		if err != nil {
			if size, err := unix.Seek(p.fd, 0, unix.SEEK_END); err == nil {
				_ = unix.Ftruncate(p.fd, size-int64(done)) // the first error is the one to report
			}
			return err
		}
		done += n
	}
	return nil
}

// inUse reports whether some process has pinned a session.
func (s *Store) inUse(r Record) bool {
	return errors.Is(s.unlessPinned(r, func(*Pin) error { return nil }), unix.EWOULDBLOCK)
}

// unlessPinned calls change while no process can pin the session. If one has pinned it, the result is EWOULDBLOCK.
func (s *Store) unlessPinned(r Record, change func(*Pin) error) error {
	fd, err := open(s.recordPath(r), unix.O_RDWR|unix.O_APPEND)
	if err != nil {
		return err
	}
	defer safefs.Release(fd)
	if unix.Flock(fd, unix.LOCK_EX|unix.LOCK_NB) != nil {
		return unix.EWOULDBLOCK
	}
	return change(&Pin{fd: fd})
}

// publish adds a record. The caller holds the store's lock.
func (s *Store) publish(r Record, durable bool) (*Pin, error) {
	r.Kind = cmp.Or(r.Kind, Box)
	temp := s.path("sessions/new")
	_ = unix.Unlink(temp) // a crash may have left one
	p, err := pin(r, temp, unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return nil, err
	}
	err = p.write(fmt.Appendf(nil, startLine+kindLine+likeLine, r.Started.UnixNano(), r.Undoes, r.Label,
		r.Kind, r.UndoesTurn, r.Profile, r.Worktree, r.Fork, r.like))
	if err == nil && (r.Undoes != 0 || r.Kind == Apply) {
		err = syncPaths(temp) // after a power cut, a repeat has to find what this undo or apply was about
	}
	if err == nil {
		err = unix.Rename(temp, s.recordPath(r))
	}
	if err == nil && durable {
		err = syncPaths(s.path("sessions"))
	}
	if err != nil {
		p.Release()
		return nil, err
	}
	return p, nil
}
