package toolchain

import (
	"errors"
	"io/fs"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts/hint"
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

func (e *MissingError) Error() string { return e.message().Error() }

func (e *MissingError) message() hint.Message {
	const install = "install it, or add its folder to PATH"
	switch {
	case e.Refused != "":
		return hint.Errorf("%q is in a folder that a box can write, or that is private", e.Refused).
			Hint("install it outside the project, in a folder on PATH")
	case e.Role == "":
		return hint.Errorf("cannot find %s", e.Name).Hint(install)
	case e.Role == "ELF loader":
		return hint.Errorf("%q needs the ELF loader %q, which is missing", e.Program, e.Name).
			Hint("install the build for this system's C library and processor")
	case strings.HasSuffix(e.Name, "\r"):
		return hint.Errorf("the first line of %q ends in a carriage return", e.Program).Hint("save it with Unix line endings")
	}
	return hint.Errorf("%q needs the interpreter %q, which is missing", e.Program, e.Name).Hint(install)
}

func (e *MissingError) Unwrap() error {
	return hint.Message{Cause: fs.ErrNotExist, Fix: e.message().Fix}
}

// Find shows a program, with its package and its interpreter, and returns the
// path that runs it in the box. The name is an absolute path, a path that starts
// with ~/, or a name on PATH. A file that a box could have written is skipped.
// If the program is not there, or cannot run, the error is a [*MissingError].
func (t *Tools) Find(name string) (string, error) { return t.find(name, nil) }

func (t *Tools) find(name string, passOver func(real string) bool) (string, error) {
	missing := &MissingError{Name: name}
	if rest, ok := strings.CutPrefix(name, "~/"); ok {
		name = filepath.Join(t.host.Home, rest)
	}
	if name == "" || strings.Contains(name, "/") && !filepath.IsAbs(name) {
		return "", hint.Errorf("%q does not name a program", name).Hint("give a name, an absolute path, or a path that starts with ~/")
	}
	path, p := t.locate(name, missing, passOver)
	if path == "" {
		return "", missing
	}
	reason := "needed by " + filepath.Base(path)
	t.showProgram(path, p, reason)
	return t.showRunnable(path, p, reason, 0)
}

// ShowNamed is [Tools.Find] for the absolute path of a script or program that a setting names. The
// file need not be executable. If it lies in another project, nothing of that project comes along.
func (t *Tools) ShowNamed(path string) error {
	p, err := t.host.Resolver.Resolve(path)
	if err != nil || !p.Mode.IsRegular() || t.writable(p.Real) || t.offLimits(p) {
		return nil // package follow has reported it already
	}
	reason, executable := "needed by "+filepath.Base(path), p.Mode&0o111 != 0
	project, inModules, isModule := strings.Cut(p.Real, "/node_modules/")
	sitePackages, _, isPython := strings.Cut(p.Real, "/site-packages/")
	switch {
	case isModule && t.isCheckout(project):
		parts := strings.SplitN(inModules, "/", 3)
		if parts[0][0] == '@' && len(parts) > 1 {
			parts[0] += "/" + parts[1]
		}
		t.showPackage(project+"/node_modules/"+parts[0], reason)
	case isPython:
		t.showPackage(sitePackages+"/site-packages", reason)
	case executable || isModule || t.installOf(p.Real).install != nil:
		t.showProgram(path, p, reason)
	}
	if executable {
		t.bind(p, reason)
		_, err = t.showRunnable(path, p, reason, 0)
	}
	return err
}

// pathInBox returns the path that runs a program which has been shown. If the box has the program's
// folder, the path keeps the program's name, by which a shim or a multi-call binary knows what to
// do. Otherwise it is the real path. Recreating the link would leave it in the box's home, where
// it would be out of date after the program's next update.
func (t *Tools) pathInBox(path string, p hostpath.Path, reason string) string {
	if dir, err := t.host.Resolver.Resolve(filepath.Dir(path)); err == nil && t.hasPrograms(dir.Real) {
		path = filepath.Join(dir.Real, filepath.Base(path))
		if entry, ok := t.program(path); ok {
			t.showLinks(entry, reason)
			return path
		}
	}
	if name := t.systemName(p); name != "" {
		return usrBin + "/" + name
	}
	return p.Real
}

// showRunnable shows what the kernel needs to start a program that has been shown. It
// returns the path that runs it in the box.
func (t *Tools) showRunnable(path string, p hostpath.Path, reason string, depth int) (string, error) {
	if depth > maxInterpreters {
		return "", hint.Errorf("the interpreters of %q run each other in a circle", path).Hint("check its first line")
	}
	inBox := t.pathInBox(path, p, reason)
	t.exec = append(t.exec, inBox)
	in, err := allowlist.ReadInterpreter(p.Real)
	if err != nil && !errors.Is(err, fs.ErrPermission) { // a binary may be executable and not readable
		return "", err
	}
	role := "interpreter"
	if in.Loader {
		role = "ELF loader"
	}
	for _, name := range []string{in.Path, in.Command} {
		if name != "" {
			if err := t.showNeeded(&MissingError{Name: name, Role: role, Program: path}, reason, depth+1); err != nil {
				return "", err
			}
		}
	}
	return inBox, nil
}

// showNeeded shows the program or interpreter that need names. If there is none, need is the error.
func (t *Tools) showNeeded(need *MissingError, reason string, depth int) error {
	path, p := t.locate(need.Name, need, nil)
	if path == "" {
		return need
	}
	t.showProgram(path, p, reason)
	inBox, err := t.showRunnable(path, p, reason, depth)
	switch {
	case err != nil:
		return err
	case filepath.IsAbs(need.Name):
		t.showLinks(p, reason) // the kernel opens exactly this path
	case t.programs != nil:
		// Even if /usr/bin has a node, a script gets the one it has on the host.
		return t.link(need.Name, inBox, p)
	}
	return nil
}
