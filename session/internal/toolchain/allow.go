package toolchain

import (
	"errors"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Allow starts allowlist mode, and puts programs in the box's /usr/bin. It takes the system's
// program of each name, or else the first on the caller's PATH. The map says, by name, why
// some of them will not run. The error is for an argument that is not a program's name.
func (t *Tools) Allow(names ...string) (map[string]*MissingError, error) {
	if t.programs == nil {
		t.programs = new(allowlist.Programs)
	}
	absent, err := t.programs.Add(names...)
	if err != nil {
		return nil, err
	}
	failed := map[string]*MissingError{}
	for _, m := range absent {
		need := &MissingError{Name: m.Name}
		if m.Name != m.For {
			need.Role, need.Program = "interpreter", m.For
		}
		t.first("allow", m.Name)
		err := t.showNeeded(need, "needed by "+m.For, 0)
		if missing, ok := errors.AsType[*MissingError](err); ok {
			failed[m.For] = missing
		} else if err != nil {
			return nil, err
		}
	}
	return failed, nil
}

// link gives a program that has been shown a name in the box's /usr/bin.
func (t *Tools) link(name, inBox string, p hostpath.Path) error {
	if inBox != usrBin+"/"+name && inBox != "/bin/"+name {
		return t.programs.Link(name, inBox)
	}
	if !hostpath.WithinAny([]string{usrBin, "/usr/sbin", "/bin", "/sbin"}, p.Real) {
		return t.programs.Link(name, p.Real) // a link in /usr/bin that leads to /opt
	}
	return nil
}

// allowHelper allows a program that another one runs, if it is installed.
func (t *Tools) allowHelper(name string) {
	if t.programs != nil && t.first("allow", name) {
		_, _ = t.Allow(name) // the program that needs it says so when it fails
	}
}

// systemName returns the name in /usr/bin that a path is or leads through. In allowlist mode the
// box lacks that name until it is allowed. Outside that mode, or without such a name, it returns "".
func (t *Tools) systemName(p hostpath.Path) string {
	if t.programs == nil {
		return ""
	}
	passed := make([]string, 0, 8)
	for _, link := range p.Links {
		passed = append(passed, link.Target)
	}
	for _, path := range append(passed, p.Real) {
		if dir := filepath.Dir(path); dir == usrBin || dir == "/bin" || dir == "/sbin" {
			return filepath.Base(path)
		}
	}
	return ""
}

// Executables returns what --strict-exec has to let the kernel execute, as
// paths in the box. Outside allowlist mode there is nothing to enforce.
func (t *Tools) Executables() []string {
	if t.programs == nil {
		return nil
	}
	list := append(t.programs.Executables(), t.exec...)
	slices.Sort(list)
	return slices.Compact(list)
}
