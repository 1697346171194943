package session

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// project is the workspace. The zero value is none.
type project struct {
	path   string         // real
	links  []mounts.Mount // they make the user's spelling of it work too
	origin string
}

// unfitError says that a folder is too broad to be a project.
type unfitError struct{ path, why string }

func (e *unfitError) Error() string {
	return fmt.Sprintf("%q cannot be the project: %s\nhint: cd into a project's folder, or name one with --project DIR", e.path, e.why)
}

// workingDir returns the real current folder, or "" if it has been deleted.
func workingDir() string {
	dir, _ := syscall.Getwd()
	return dir
}

func (in *inputs) findProject() (project, error) {
	path, origin := in.Project, "--project"
	if path == "" {
		path, origin = os.Getenv("PROJECT_DIR"), "$PROJECT_DIR"
	}
	if path == "" {
		// This is the shell's spelling, if that leads here.
		path, _ = os.Getwd()
		origin = "the current folder"
		if in.cwd == "" {
			return project{}, hint.Errorf("the current folder has been deleted").Hint("cd into a folder that exists, or name one with --project DIR")
		}
	}
	path, err := in.absolute(cmp.Or(path, in.cwd), in.cwd)
	if err != nil {
		return project{}, err
	}
	found, err := in.resolver.Resolve(path)
	if err == nil && !found.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return project{}, hint.Errorf("cannot use %q as the project (%s): %s", path, origin, cause(err).Error()).Hint("name a folder that exists")
	}
	if why := in.unfit(found.Real); why != "" {
		return project{}, &unfitError{found.Real, why}
	}
	return project{found.Real, found.Links, origin}, nil
}

// unfit says why a real path cannot be a project, if it cannot.
func (in *inputs) unfit(dir string) string {
	if dir == "/" {
		return "it is the root folder"
	}
	for _, home := range []string{in.home, os.Getenv("HOME"), in.account.Home} {
		switch home := in.real(home); {
		case home == dir:
			return "it is your home, with your keys in it"
		case hostpath.Within(dir, home):
			return "it holds your home, with your keys in it"
		}
	}
	switch {
	case slices.Contains([]string{"/tmp", "/run", "/run/user", "/dev", fmt.Sprint("/run/user/", in.account.UID)}, dir):
		return "it holds other programs' sockets or devices"
	case hostpath.Within("/proc", dir) || hostpath.Within("/sys", dir):
		return "it is the kernel's"
	case hostpath.Within(in.real(in.state), dir):
		return "it is nsbox's own state"
	}
	return ""
}

// real returns where a path is, or would be. It is empty for one that cannot be followed.
func (in *inputs) real(path string) string {
	found, _ := in.resolver.Resolve(path)
	return found.Real
}
