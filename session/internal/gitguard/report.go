package gitguard

import (
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
)

// Finding is a change that could have made the host's git run a command. It may
// have been the user's own. Its text comes from the box, and is not escaped.
type Finding struct {
	Path     string // the file, or "" in a last finding that counts those left out
	What     string // what was wrong with it
	Reverted bool   // false if it is still in place
	Kept     string // where the rejected version is, if there was one

	// Change is the whole of what [Guard.Accept] would put back: settings, or
	// the text of a hook. It is empty if the finding cannot be accepted.
	Change string
}

// String gives the finding as one line.
func (f Finding) String() string {
	switch {
	case f.Path == "":
		return f.What
	case !f.Reverted:
		return fmt.Sprintf("check %q before you run git: %s", f.Path, f.What)
	case f.Kept == "":
		return fmt.Sprintf("reverted %q: %s", f.Path, f.What)
	}
	return fmt.Sprintf("reverted %q: %s (kept as %q)", f.Path, f.What, f.Kept)
}

// report collects a session's findings.
type report struct {
	folder   string        // for rejected versions; made when first needed
	log      func(Finding) // lets a finding outlive a crash
	findings []Finding
	offers   map[[2]string]change // by a finding's Path and Change
	current  func(string) string  // where a path of the start is now
	leftOut  int
	kept     map[string]string // content to the file that holds it
}

func (r *report) full() bool { return len(r.findings) >= maxFindings || len(r.kept) >= maxFindings }

func (r *report) add(f Finding) {
	switch {
	case slices.Contains(r.findings, f):
	case len(r.findings) >= maxFindings:
		r.leftOut++
	default:
		r.findings = append(r.findings, f)
		if r.log != nil {
			r.log(f)
		}
	}
}

// keep saves a rejected file or link's content, not executable, and returns its path or "".
func (r *report) keep(name, data string) string {
	key := name + "/" + digest(data)
	if path, ok := r.kept[key]; ok || r.full() {
		return path
	}
	path := filepath.Join(r.folder, strconv.Itoa(len(r.kept)+1)+"-"+name)
	if os.MkdirAll(r.folder, 0o700) != nil || os.WriteFile(path, []byte(data), 0o600) != nil {
		_ = os.Remove(path) // a part of it would pass for the whole
		return ""
	}
	if r.kept == nil {
		r.kept = map[string]string{}
	}
	r.kept[key] = path
	return path
}

func (r *report) all() []Finding {
	if r.leftOut > 0 {
		return append(r.findings, Finding{What: strconv.Itoa(r.leftOut) + " more changes to git's files are not listed"})
	}
	return r.findings
}
