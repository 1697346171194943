package plan

import (
	"cmp"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
)

// lookups is what the first plan learned from the user's programs, editor and pipes. A grant or
// an answer makes the plan again, and must neither wait for those nor get another result.
type lookups struct {
	done     bool // the first plan is made, and nothing here changes any more
	services *Services
	git      *keys.Git
	envFiles map[string][]byte
	obeyed   []string // the programs that may run outside the box, and their settings
}

// readOwnFile reads an env file that no box can write. It may be a pipe, as with --env-file <(pass show keys).
func (l *lookups) readOwnFile(path string) ([]byte, error) {
	if data, ok := l.envFiles[path]; ok {
		return data, nil
	}
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, envfile.MaxSize+1))
	if err == nil && !l.done {
		if l.envFiles == nil {
			l.envFiles = map[string][]byte{}
		}
		l.envFiles[path] = data
	}
	return data, err
}

// boxControls reports whether a box can change what a host path leads to.
func (u *User) boxControls(path string) bool {
	for ; filepath.IsAbs(path) && path != "/"; path = filepath.Dir(path) {
		if place, err := u.resolver.Resolve(path); escapes(err) || place.Real != "" {
			return escapes(err) || u.boxWrites(place.Real)
		}
	}
	return false
}

// Outside returns the means to run the user's programs outside the box. Its Find
// and Check are not for concurrent use.
func (u *User) Outside() keys.Outside {
	// A proxy command or a signer may look for more programs.
	dirs := slices.DeleteFunc(filepath.SplitList(u.caller.Getenv("PATH")), func(dir string) bool { return u.Real(dir) == "" || u.boxControls(dir) })
	host := Host{Env: append(slices.Clip(u.caller.Env), "PATH="+strings.Join(append(dirs, "/usr/bin", "/bin"), ":"))}
	check := func(path string) error {
		if u.boxControls(path) {
			return hint.Errorf("%q is where a box can write, and it would count outside", path).Hint("move it out of the project, and of each --rw")
		}
		if !u.lookups.done {
			u.lookups.obeyed = append(u.lookups.obeyed, path)
		}
		return nil
	}
	find := func(name string) (found string, err error) {
		found = name
		if !strings.Contains(name, "/") {
			found, err = host.LookPath(name)
		}
		if err != nil || !filepath.IsAbs(found) || !exists(found) {
			return "", hint.Errorf("cannot find %q", name).Hint("install it outside the project, in a folder on PATH")
		}
		return found, check(found)
	}
	return keys.Outside{Home: u.Home, Env: host.Env, Find: find, Check: check}
}

// UsersGit returns the config that the user's git has in the project. A fork is to act as its project does.
func (in *Inputs) UsersGit() (git *keys.Git, err error) {
	if in.lookups.git != nil {
		return in.lookups.git, nil
	}
	if err := hostgit.RefuseFIFOs((&project.Project{Path: in.Project.Path}).GitDirs()...); err != nil {
		return nil, err
	}
	git, err = keys.ReadGit(in.Outside(), cmp.Or(in.Spelled(in.Project.Path), "/"), config.Git.Last(in.Layers).Value != repo.ReadWrite.String())
	if !in.lookups.done {
		in.lookups.git = git
	}
	return git, err
}

// planNotify returns the command of --notify. It runs outside the box, so only the user can choose it: a
// project's command could run a script that the box has changed since the user trusted it.
func planNotify(in *Inputs, r *reporter) (command string, err error) {
	for l, text := range each(in.Layers, config.Notify) {
		if l.FromProject() {
			r.note(hint.Errorf("%s: notify counts only in your own config, since it runs outside the box", config.Notify.Origin(l)).Hint("move it to %s", in.ConfigPath))
		} else if !in.Call.NoProject {
			command = text
			r.rule(config.Notify.Name, command, config.Notify.Origin(l))
		}
	}
	if command == "" {
		return "", nil
	}
	// The same goes for a script that the user's command names, and a box could put a link in place of its log.
	expand := strings.NewReplacer("~/", in.Home+"/", "$HOME", in.Home, "${HOME}", in.Home, "$NSBOX_PROJECT/", in.Project.Path+"/")
	for _, named := range hostpath.Named(expand.Replace(command)) {
		if err := in.Outside().Check(named); err != nil {
			return "", fmt.Errorf("notify: %w", err)
		}
	}
	return command, nil
}
