package toolchain

import (
	"errors"
	"fmt"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// maxInterpreters is how deep the kernel lets scripts run scripts.
const maxInterpreters = 5

// MissingError says that a program cannot run, since it or something that it
// needs is not installed. It matches [fs.ErrNotExist].
type MissingError struct {
	Name    string // what is missing
	Role    string // "interpreter" or "ELF loader", or "" for the program itself
	Program string // what needs it
	Refused string // a copy that was passed over, since a box could write it
}

func (e *MissingError) Error() string {
	switch {
	case e.Refused != "":
		return fmt.Sprintf("%q is in a folder that a box can write, or that is private\n"+
			"hint: install it outside the project, in a folder on PATH", e.Refused)
	case e.Role == "":
		return fmt.Sprintf("cannot find %s\nhint: install it, or add its folder to PATH", e.Name)
	case e.Role == "ELF loader":
		return fmt.Sprintf("%q needs the ELF loader %q, which is missing\n"+
			"hint: install the build for this system's C library and processor", e.Program, e.Name)
	case strings.HasSuffix(e.Name, "\r"):
		return fmt.Sprintf("the first line of %q ends in a carriage return\nhint: save it with Unix line endings", e.Program)
	}
	return fmt.Sprintf("%q needs the interpreter %q, which is missing\nhint: install it, or add its folder to PATH", e.Program, e.Name)
}

func (e *MissingError) Unwrap() error { return fs.ErrNotExist }

// Find shows the first of the candidates that is installed, with its package
// and its interpreter, and returns the path that runs it in the box. A candidate
// is an absolute path, a path that starts with ~/, or a name on PATH. What a box
// could have written never counts. If there is none, or it cannot run, the
// error is a [*MissingError].
func (t *Tools) Find(candidates ...string) (string, error) {
	missing := &MissingError{Name: strings.Join(candidates, " or ")}
	for _, candidate := range candidates {
		if rest, ok := strings.CutPrefix(candidate, "~/"); ok {
			candidate = filepath.Join(t.host.Home, rest)
		}
		if candidate == "" || strings.Contains(candidate, "/") && !filepath.IsAbs(candidate) {
			return "", fmt.Errorf("%q does not name a program\nhint: give a name, an absolute path, or a path that starts with ~/", candidate)
		}
		if path, p := t.locate(candidate, missing); path != "" {
			if err := t.showRunnable(path, p, "needed by "+filepath.Base(path), 0); err != nil {
				return "", err
			}
			return t.pathInBox(path, p), nil
		}
	}
	return "", missing
}

// locate finds a name or an absolute path. It notes in missing what it refuses.
func (t *Tools) locate(name string, missing *MissingError) (string, hostpath.Path) {
	paths := []string{name}
	if !filepath.IsAbs(name) {
		paths = append(t.pathEntries(), usrBin, "/bin")
		for i := range paths {
			paths[i] = filepath.Join(paths[i], name)
		}
	}
	for _, path := range paths {
		p, ok := t.program(path)
		if ok {
			return path, p
		}
		if p.Mode.IsRegular() && p.Mode&0o111 != 0 && missing.Refused == "" {
			missing.Refused = path
		}
	}
	return "", hostpath.Path{}
}

// pathInBox keeps the program's name, by which a shim or a multi-call binary
// knows what to do. showProgram has put each link on the way in the box.
func (t *Tools) pathInBox(path string, p hostpath.Path) string {
	if name := t.systemName(p); name != "" {
		return usrBin + "/" + name
	}
	if len(p.Links) == 0 {
		return p.Real // any link on the way was one that a box could change
	}
	return path
}

// showRunnable shows a program, and what the kernel needs to start it.
func (t *Tools) showRunnable(path string, p hostpath.Path, reason string, depth int) error {
	if depth > maxInterpreters {
		return fmt.Errorf("the interpreters of %q run each other in a circle\nhint: check its first line", path)
	}
	t.showProgram(path, p, reason)
	t.exec = append(t.exec, t.pathInBox(path, p))
	in, err := allowlist.ReadInterpreter(p.Real)
	if errors.Is(err, fs.ErrPermission) {
		return nil // a binary may be executable and not readable
	} else if err != nil {
		return err
	}
	if in.Loader {
		loader, ok := t.program(in.Path)
		if !ok {
			return &MissingError{Name: in.Path, Role: "ELF loader", Program: path}
		}
		t.showProgram(in.Path, loader, reason)
		t.exec = append(t.exec, in.Path)
		return nil
	}
	for _, name := range []string{in.Path, in.Command} {
		if name == "" {
			continue
		}
		missing := &MissingError{Name: name, Role: "interpreter", Program: path}
		next, np := t.locate(name, missing)
		if next == "" {
			return missing
		}
		if err := t.showRunnable(next, np, reason, depth+1); err != nil {
			return err
		}
		// A script gets the same node as on the host, even if /usr/bin has one.
		if t.programs != nil && !strings.Contains(name, "/") {
			if err := t.link(name, next, np); err != nil {
				return err
			}
		}
	}
	return nil
}
