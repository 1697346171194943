package private

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"golang.org/x/sys/unix"
)

// lockLife is longer than a git of nsbox's takes to get its locks, and than any git holds that of a ref.
const lockLife = 2 * time.Second

// noting runs a git that takes the host's locks on files of one class, in one git directory. That git
// dies with this process, so the note lets the next one clear up.
func (r *Repository) noting(dir string, c class, git func() error) error {
	if err := r.save(writingName, dir, string(rune(c))); err != nil {
		return err
	}
	defer unix.Unlinkat(r.fd, writingName, 0) //nolint:errcheck // one that stays matches no later lock
	return git()
}

// clearLocks removes the locks that such a git left when it was killed.
func (r *Repository) clearLocks() {
	rows, _ := r.restore(writingName, 2) // there seldom is a note
	note, err := os.Lstat(r.path(writingName))
	if err != nil || len(rows) != 1 {
		return
	}
	began := note.ModTime()
	time.Sleep(min(time.Until(began.Add(2*lockLife)), 2*lockLife)) // a lock of the user's from that time is gone by then
	real, _ := list(r.GitDir, func(dir, top string) bool { return dir == rows[0][0] && classOf(top) != object })
	for name, f := range real[rows[0][0]] {
		locked, isLock := strings.CutSuffix(name, ".lock")
		age := time.Unix(f.modified.Unix()).Sub(began)
		if isLock && string(rune(classOf(locked))) == rows[0][1] && age >= 0 && age < lockLife {
			_ = os.Remove(filepath.Join(r.GitDir, rows[0][0], name)) // git names a lock that stays
		}
	}
	_ = unix.Unlinkat(r.fd, writingName, 0) // the next note replaces it
}
