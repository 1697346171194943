package plan

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Project is the folder that the box works on. The zero value is none.
type Project struct {
	Path    string         // real
	spelled string         // as the user named it
	links   []mounts.Mount // these make that name work in the box too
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
	dir, origin := in.NamedProject()
	switch {
	case dir != "":
	case in.Cwd != "":
		dir, origin = cmp.Or(in.Host.ShellDir, in.Cwd), byCwd
	case in.Host.ShellDir != "":
		return hint.Errorf("the folder %q does not exist", in.Host.ShellDir).Hint("start in a folder that exists, or name one with --project DIR")
	default:
		return hint.Errorf("the current folder has been deleted").Hint("cd into a folder that exists, or name one with --project DIR")
	}
	dir, err := in.Absolute(dir, in.Cwd)
	if err != nil {
		return err
	}
	found, err := in.resolver.Resolve(dir)
	if err == nil && !found.Mode.IsDir() {
		err = syscall.ENOTDIR
	}
	if err != nil {
		// The cause is only text, since callers take a missing file for a missing command.
		return hint.Errorf("cannot use %q as the project (%s): %s", dir, origin, cause(err).Error()).Hint("name a folder that exists")
	}
	if why := in.unfit(found.Real); why != "" {
		return hint.Errorf("%q %w: %s", found.Real, errUnfit, why).Hint("cd into a project's folder, or name one with --project DIR")
	}
	in.Project = Project{found.Real, dir, found.Links, origin}
	return in.FollowMoves(found.Real, true)
}

// Spelled returns a real folder as the user named it. Git also tries that name for includeIf "gitdir:".
func (in *Inputs) Spelled(dir string) string {
	if len(in.Project.links) > 0 && in.Real(in.Project.spelled) == dir {
		return in.Project.spelled
	}
	return dir
}

// unfit says why a real path cannot be a project, if it cannot.
func (u *User) unfit(dir string) string {
	if dir == "/" {
		return "it is the root folder"
	}
	for _, home := range []string{u.Home, u.caller.Getenv("HOME"), u.Account.Home} {
		switch home := u.Real(home); {
		case home == dir:
			return "it is your home, with your keys in it"
		case hostpath.Within(dir, home):
			return "it holds your home, with your keys in it"
		}
	}
	switch {
	case slices.Contains([]string{"/tmp", "/run", "/run/user", "/dev", fmt.Sprint("/run/user/", u.Account.UID)}, dir):
		return "it holds other programs' sockets or devices"
	case hostpath.Within("/proc", dir) || hostpath.Within("/sys", dir):
		return "it is the kernel's"
	case hostpath.Within(u.Real(u.State), dir):
		return "it is nsbox's own state"
	}
	return ""
}

// checkProject speaks up where the project may not be the one that the user meant to hand over.
func checkProject(in *Inputs, r *reporter) {
	project := in.Project.Path
	if project == "" {
		return
	}
	if err := in.IgnoredProjectVariable(); err != nil && in.ProjectByVariable() != project {
		r.note(hint.Of(err))
	}
	if len(in.kept) > 0 {
		what := in.kept[0].String()
		if len(in.kept) > 1 {
			what += fmt.Sprintf(" and %d more", len(in.kept)-1)
		}
		r.note(hint.Errorf("%s no longer has %s, but the box stays as narrow", in.kept[0].Path(), what).
			Hint("restore the file, or accept the change with: nsbox trust%s", in.OptionsToFindProject()))
	}
	// Agents' apps make a worktree for each task in their own folder. That is fine if its repository lies elsewhere.
	folder := in.settingsAround(project, in.Config)
	if folder == "" || !hostpath.Within(project, folder) && in.settingsAround(repo.MainWorktree(project), in.Config) == "" {
		return
	}
	risk := fmt.Sprintf("with %q as its project, the box could read and change keys or settings in %q", project, folder)
	request := requests.New(requests.Request{Kind: requests.Project, Subject: project, Text: risk})
	if r.ask(request) != requests.Allowed {
		r.made.Refusal = hint.Errorf("not starting: %s", risk).
			Hint("if you mean it, run: nsbox allow --project %s%s --yes %s", hostpath.Quote(project), in.optionToFindState(), request.ID)
	}
}

// settingsAround returns a folder of keys or settings that is dir, holds it or lies in it.
// No list of them is complete, so every hidden folder of the home counts, wherever it leads.
func (u *User) settingsAround(dir string, own *config.File) string {
	overlaps := func(folder string) bool { return folder != "" && hostpath.Overlap(folder, dir) }
	folders := []string{"/etc"}
	for _, home := range slices.Compact([]string{u.Real(u.Home), u.Real(u.caller.Getenv("HOME"))}) {
		entries, _ := os.ReadDir(home) // what cannot be listed is not known to hold anything
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			folder := filepath.Join(home, entry.Name())
			if entry.Type() == fs.ModeSymlink {
				folder, _ = filepath.EvalSymlinks(folder)
			}
			folders = append(folders, folder)
		}
	}
	// A variable can move such a folder out of the home.
	for _, variable := range u.caller.Env {
		name, value, _ := strings.Cut(variable, "=")
		if !filepath.IsAbs(value) || !strings.HasSuffix(name, "HOME") && !strings.HasSuffix(name, "_DIR") || name == "HOME" || !overlaps(u.Real(value)) {
			continue
		}
		if name == "GNUPGHOME" || name == "XDG_CONFIG_HOME" {
			folders = append(folders, u.Real(value))
		}
		for _, moved := range profile.MovedBy(name, u.caller.Getenv, own.Profiles) {
			folders = append(folders, u.Real(moved))
		}
	}
	if at := slices.IndexFunc(folders, func(folder string) bool { return overlaps(folder) && isDir(folder) }); at >= 0 {
		return folders[at]
	}
	return ""
}

// Projects returns what keeps a project's state with it when it moves.
func (u *User) Projects() state.Projects {
	return state.Projects{StateDir: u.State, Home: u.Real(u.Home), Distrust: u.distrust}
}

// FollowMoves brings the state of a real folder up to date with where it is, and that of the folders above it.
func (u *User) FollowMoves(folder string, isProject bool) error {
	return u.Projects().Follow(context.Background(), folder, isProject)
}

// distrust keeps what the user allowed one folder from passing to another. A config is trusted at its path, since
// that gives its relative paths their meaning, so trust never follows a project.
func (u *User) distrust(path string, inherits bool) error {
	if err := config.Distrust(u.State, path); err != nil || !inherits {
		return err
	}
	store := requests.Store{StateDir: u.State, Project: path}
	all, err := store.All()
	for _, r := range all {
		if r.State == requests.Allowed && !r.Everywhere {
			err = cmp.Or(err, store.Forget(context.Background(), r))
		}
	}
	return err
}
