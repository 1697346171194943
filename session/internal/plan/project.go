package plan

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Project is the workspace. The zero value is none.
type Project struct {
	Path    string         // real
	links   []mounts.Mount // they make the user's spelling of it work too
	spelled string         // that spelling
	origin  string
}

const byCwd = "the current folder"

// errUnfit says that a folder is too broad to be a project.
var errUnfit = errors.New("cannot be the project")

// ProjectVariable names the project for the profiles that say so. A value that is left
// from other work must not choose what another agent gets.
const ProjectVariable = "PROJECT_DIR"

// NamedProject returns the project as --project or the profile's variable names it, if either does.
func (in *Inputs) NamedProject() (path, origin string) {
	if in.Request.Project != "" || in.Profile == nil {
		return in.Request.Project, "--project"
	}
	return in.Host.Getenv(in.Profile.Vars.Project), "$" + in.Profile.Vars.Project
}

// ProjectByVariable returns the real path that [ProjectVariable] names, or "".
func (in *Inputs) ProjectByVariable() string {
	value := in.Host.Getenv(ProjectVariable)
	if value == "" {
		return ""
	}
	path, _ := in.Absolute(value, in.Cwd)
	return cmp.Or(in.Real(path), value)
}

// IgnoredProjectVariable returns a notice if [ProjectVariable] names another folder in vain.
func (in *Inputs) IgnoredProjectVariable() error {
	named, _ := in.NamedProject()
	if dir := in.ProjectByVariable(); named == "" && dir != "" && dir != in.Cwd {
		return hint.Errorf("$%s is ignored, so the project is not %q", ProjectVariable, dir).Hint("to work there, add --project %s", hostpath.Quote(dir))
	}
	return nil
}

// FindProject sets the project: the one that was named, or else the working folder.
func (in *Inputs) FindProject() error {
	path, origin := in.NamedProject()
	if path == "" && in.Cwd == "" && in.Host.ShellDir != "" {
		return hint.Errorf("the folder %q does not exist", in.Host.ShellDir).Hint("start in a folder that exists, or name one with --project DIR")
	}
	if path == "" && in.Cwd == "" {
		return hint.Errorf("the current folder has been deleted").Hint("cd into a folder that exists, or name one with --project DIR")
	}
	if path == "" {
		path, origin = cmp.Or(in.Host.ShellDir, in.Cwd), byCwd
	}
	path, err := in.Absolute(path, in.Cwd)
	if err != nil {
		return err
	}
	found, err := in.resolver.Resolve(path)
	if err == nil && !found.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		return hint.Errorf("cannot use %q as the project (%s): %s", path, origin, cause(err).Error()).Hint("name a folder that exists")
	}
	if why := in.unfit(found.Real); why != "" {
		return hint.Errorf("%q %w: %s", found.Real, errUnfit, why).Hint("cd into a project's folder, or name one with --project DIR")
	}
	in.Project = Project{found.Real, found.Links, path, origin}
	return in.FollowMoves(found.Real, true)
}

// unfit says why a real path cannot be a project, if it cannot.
func (in *Inputs) unfit(dir string) string {
	if dir == "/" {
		return "it is the root folder"
	}
	for _, home := range []string{in.Home, in.Host.Getenv("HOME"), in.Account.Home} {
		switch home := in.Real(home); {
		case home == dir:
			return "it is your home, with your keys in it"
		case hostpath.Within(dir, home):
			return "it holds your home, with your keys in it"
		}
	}
	switch {
	case slices.Contains([]string{"/tmp", "/run", "/run/user", "/dev", fmt.Sprint("/run/user/", in.Account.UID)}, dir):
		return "it holds other programs' sockets or devices"
	case hostpath.Within("/proc", dir) || hostpath.Within("/sys", dir):
		return "it is the kernel's"
	case hostpath.Within(in.Real(in.State), dir):
		return "it is nsbox's own state"
	}
	return ""
}

// Real returns where a path is, or would be. It is empty for one that cannot be followed.
func (in *Inputs) Real(path string) string {
	found, _ := in.resolver.Resolve(path)
	return found.Real
}

// cause strips the operation and path from an error of package os.
func cause(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}
