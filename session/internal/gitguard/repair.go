package gitguard

import (
	"errors"
	"math/rand/v2"
	"strconv"

	"golang.org/x/sys/unix"
)

// rejectedMark is part of the new name of what is set aside where it lies.
const rejectedMark = ".nsbox-rejected-"

// revert puts back what the baseline has for a name, and returns that.
func (s *sweep) revert(d dir, name string, now entry, what string) entry {
	before := s.baseline[d.join(name)]
	if before.kind != file && before.kind != link {
		before = entry{}
	}
	return s.replace(d, name, now, before, what)
}

// reject sets a name aside without reading it.
func (s *sweep) reject(d dir, name, what string) {
	s.replace(d, name, entry{kind: opaque}, entry{}, what)
}

// replace keeps now aside, puts want in its place and tells the user. It
// returns want even if it changed nothing, so that a sweep follows no pointer
// that it has refused.
func (s *sweep) replace(d dir, name string, now, want entry, what string) entry {
	if s.purpose == recording {
		return want
	}
	finding := Finding{Path: d.join(name), What: what}
	if s.repairs() {
		copied := now.kind == file || now.kind == link
		if copied {
			finding.Kept = s.report.keep(name, now.data)
		}
		// What has no copy is renamed instead, so nothing is lost. Past the
		// limit of findings, a box that keeps planting would fill the disk.
		aside := ""
		if now.kind != absent && finding.Kept == "" && (!copied || !s.report.full()) {
			aside = name[:min(len(name), 200)] + rejectedMark + randomName()
			finding.Kept = d.join(aside)
		}
		err := d.put(name, want, aside)
		if errors.Is(err, unix.EACCES) && grant(d.path, 0o700) {
			err = d.put(name, want, aside)
		}
		if err != nil {
			s.fail(pathError("repair", finding.Path, err))
			if s.purpose == watching {
				return want // the next sweep tries again
			}
		}
		finding.Reverted = err == nil
	}
	s.report.add(finding)
	return want
}

// put makes name hold want. What was there is renamed to aside, if that is set.
// It is gone even if want cannot be written, as on a disk that the box filled.
func (d dir) put(name string, want entry, aside string) error {
	if aside != "" {
		if err := unix.Renameat(d.fd, name, d.fd, aside); err != nil && !missing(err) && unix.Unlinkat(d.fd, name, 0) != nil {
			return err
		}
	}
	if want.kind != absent && d.write(name, want) == nil {
		return nil
	}
	if err := unix.Unlinkat(d.fd, name, 0); err != nil && !missing(err) {
		return err
	}
	if want.kind == absent {
		return nil
	}
	return d.write(name, want)
}

// write replaces name in one step, and never writes through what is there.
func (d dir) write(name string, e entry) (err error) {
	temp := rejectedMark + randomName()
	if e.kind == link {
		err = unix.Symlinkat(e.data, d.fd, temp)
	} else {
		var fd int
		if fd, err = unix.Openat(d.fd, temp, unix.O_WRONLY|unix.O_CREAT|unix.O_EXCL|unix.O_CLOEXEC, 0o600); err != nil {
			return err
		}
		err = errors.Join(writeAll(fd, []byte(e.data)), unix.Fchmod(fd, e.mode), unix.Close(fd))
	}
	if err == nil {
		err = unix.Renameat(d.fd, temp, d.fd, name)
	}
	if err != nil {
		_ = unix.Unlinkat(d.fd, temp, 0)
	}
	return err
}

// grant gives a folder's owner the permissions in bits, following no link.
func grant(path string, bits uint32) bool {
	fd, err := openNoLinks(path, unix.O_PATH|unix.O_DIRECTORY)
	if err != nil {
		return false
	}
	defer dir{fd: fd}.close()
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && unix.Chmod("/proc/self/fd/"+strconv.Itoa(fd), st.Mode&0o7777|bits) == nil
}

func randomName() string { return strconv.FormatUint(rand.Uint64(), 36) }
