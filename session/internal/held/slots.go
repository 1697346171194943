package held

import (
	"encoding/binary"
	"errors"
	"os"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// The file "sessions" has a slot for each session that runs in the project, so that a start creates no file.
// A free slot is zero. Any other holds a time until which its session expects to live, and that session
// locks it. The kernel drops the lock when nsbox is killed, and the time stays.
const (
	slotsName    = "sessions"
	slotSize     = 8
	maxSlotsSize = 1 << 20
)

// slots is what that file says.
type slots struct {
	running   int
	killed    []int64   // the offsets of their slots
	lastAlive time.Time // of the killed sessions
	free      int64     // the offset of the first free slot
}

// count returns the number of sessions whose changes have not been reviewed yet.
func (s slots) count() int { return s.running + len(s.killed) }

func (p *Project) readSlots() (all slots) {
	fd, err := safefs.OpenTrusted(p.file(slotsName), safefs.ForReading)
	if err != nil {
		return all // most folders have never had a box
	}
	defer unix.Close(fd)
	file, _ := safefs.Read(fd, maxSlotsSize)
	all.free = int64(len(file.Data) / slotSize * slotSize)
	for offset := all.free - slotSize; offset >= 0; offset -= slotSize {
		alive := time.Unix(0, int64(binary.LittleEndian.Uint64(file.Data[offset:])))
		switch lock := slotLock(unix.F_WRLCK, offset); {
		case unix.FcntlFlock(uintptr(fd), unix.F_OFD_GETLK, lock) != nil || lock.Type != unix.F_UNLCK:
			all.running++
		case alive.UnixNano() == 0:
			all.free = offset
		default:
			if all.killed = append(all.killed, offset); alive.After(all.lastAlive) {
				all.lastAlive = alive
			}
		}
	}
	return all
}

func slotLock(kind int16, offset int64) *unix.Flock_t {
	return &unix.Flock_t{Type: kind, Start: offset, Len: slotSize}
}

// A slot is the one that a session has taken.
type slot struct {
	file   *os.File
	offset int64
}

// takeSlot locks a slot that is free, or that belonged to a killed session. The caller has locked the store.
func (p *Project) takeSlot(offset int64) (*slot, error) {
	fd, err := safefs.OpenTrusted(p.file(slotsName), unix.O_RDWR|unix.O_CREAT)
	if err != nil {
		return nil, safefs.PathError("open", p.file(slotsName), err)
	}
	s := &slot{os.NewFile(uintptr(fd), p.file(slotsName)), offset}
	if err = unix.FcntlFlock(uintptr(fd), unix.F_OFD_SETLK, slotLock(unix.F_WRLCK, offset)); err == nil {
		err = s.setAlive(time.Now())
	}
	if err != nil {
		_ = s.unlock() // the first error is the one to report
		return nil, err
	}
	return s, nil
}

func (s *slot) setAlive(until time.Time) error {
	_, err := s.file.WriteAt(binary.LittleEndian.AppendUint64(nil, uint64(until.UnixNano())), s.offset)
	return err
}

func (s *slot) free() error { return errors.Join(s.setAlive(time.Unix(0, 0)), s.unlock()) }

// unlock does not rely on the close, because a child between fork and exec shares the lock.
func (s *slot) unlock() error {
	return errors.Join(unix.FcntlFlock(s.file.Fd(), unix.F_OFD_SETLK, slotLock(unix.F_UNLCK, s.offset)), s.file.Close())
}
