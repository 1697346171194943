package gitguard

import (
	"errors"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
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
			aside = name[:min(len(name), 200)] + rejectedMark + safefs.RandomName()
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
		if err := unix.Renameat(d.fd, name, d.fd, aside); err != nil && !safefs.Missing(err) && unix.Unlinkat(d.fd, name, 0) != nil {
			return err
		}
	}
	if want.kind != absent && d.write(name, want) == nil {
		return nil
	}
	if err := unix.Unlinkat(d.fd, name, 0); err != nil && !safefs.Missing(err) {
		return err
	}
	if want.kind == absent {
		return nil
	}
	return d.write(name, want)
}

// write replaces name in one step, and never writes through what is there.
func (d dir) write(name string, e entry) error {
	if e.kind == link {
		return safefs.ReplaceLink(d.fd, name, e.data)
	}
	// With the file type in it, a mode of 000 is not taken for the default.
	return safefs.Replace(d.fd, name, []byte(e.data), safefs.Attributes{Mode: unix.S_IFREG | e.mode})
}

// grant gives a folder's owner the permissions in bits for good. It follows no link.
func grant(path string, bits uint32) bool {
	fd, err := safefs.Open(safefs.Cwd, path, safefs.AsFolder)
	if err != nil {
		return false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	return unix.Fstat(fd, &st) == nil && safefs.Chmod(fd, st.Mode|bits) == nil
}
