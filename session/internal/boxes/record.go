package boxes

import "golang.org/x/sys/unix"

// Hold marks an open record, such as a snapshot's, as one
// that a living process needs. Let go with safefs.Release.
func Hold(record int) error { return unix.Flock(record, unix.LOCK_SH) }

// Held reports whether a living process holds the record. If none does, none
// can begin to until the caller releases it, so it is safe to remove.
func Held(record int) bool { return unix.Flock(record, unix.LOCK_EX|unix.LOCK_NB) != nil }
