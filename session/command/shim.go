package command

import (
	"cmp"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/internal/caller"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// shimScript is formatted with a command's name, nsbox's path and the agent's name. A shim is a script and not a link:
// if nsbox were moved, the shell would pass over a dead link, and start the real agent with no box.
const shimScript = `#!/bin/sh
# Starts %[1]s in a box. To stop that, run: nsbox shim --remove
if [ -d /.nsbox ]; then # this is a box already
	IFS=:
	for dir in /.nsbox/agent $PATH; do
		[ -x "$dir"/%[1]s ] && ! [ "$dir"/%[1]s -ef "$0" ] && exec "$dir"/%[1]s "$@"
	done
	echo nsbox: this box has no %[1]s >&2
	exit 127
fi
for nsbox in %[2]s "$(command -v nsbox)"; do
	case $nsbox in /*) [ -x "$nsbox" ] && exec "$nsbox" --shim %[3]s "$@" ;; esac
done
echo "nsbox: nsbox is gone, so this starts nothing; install it again, or delete $0" >&2
exit 127
`

// Shims are the user's scripts that make an agent's plain command start a box.
type Shims struct {
	Dir string // the folder that has to be first on PATH

	in *plan.Inputs
}

// OpenShims finds the folder of the shims, which need not exist.
func OpenShims() (*Shims, error) {
	in, err := plan.ReadUser(caller.Host("", nil), plan.Request{})
	if err != nil {
		return nil, err
	}
	return &Shims{filepath.Join(in.Home, ".local/share", toolchain.ShimFolder), in}, nil
}

// Add writes a shim for each agent, or for none if one is unknown.
func (s *Shims) Add(agents []string) error {
	profiles, err := s.load(agents)
	if err != nil {
		return err
	}
	// Package managers keep the name on PATH, while the file behind it changes with each version.
	program := s.in.Host.Program
	if named, err := s.in.Host.LookPath("nsbox"); err == nil && s.in.Real(named) == program {
		program = named
	}
	if err := os.MkdirAll(s.Dir, 0o755); err != nil {
		return err
	}
	dir, err := os.Open(s.Dir)
	if err != nil {
		return err
	}
	defer dir.Close()
	for _, p := range profiles {
		script := fmt.Sprintf(shimScript, hostpath.Quote(p.Command()), hostpath.Quote(program), hostpath.Quote(p.Name))
		if err := safefs.Replace(int(dir.Fd()), p.Command(), []byte(script), safefs.Attributes{Mode: 0o755}); err != nil {
			return err
		}
	}
	return nil
}

// Remove deletes the shims of the agents. With none, it deletes them all.
func (s *Shims) Remove(agents []string) error {
	profiles, err := s.load(agents)
	for _, name := range s.commands() {
		if len(agents) == 0 || slices.ContainsFunc(profiles, func(p *profile.Profile) bool { return p.Command() == name }) {
			err = cmp.Or(err, os.Remove(filepath.Join(s.Dir, name)))
		}
	}
	return err
}

func (s *Shims) load(agents []string) (profiles []*profile.Profile, err error) {
	for _, agent := range agents {
		p, err := profile.Load(agent, s.in.Config.Profiles)
		if err != nil {
			return nil, err
		}
		if len(p.Find) == 0 {
			return nil, hint.Errorf("%q is not an agent", agent).Hint("name one, as in nsbox shim claude")
		}
		profiles = append(profiles, p)
	}
	return profiles, nil
}

func (s *Shims) commands() (names []string) {
	entries, _ := os.ReadDir(s.Dir) // a shell also finds no shim in a folder that cannot be read
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}

// PathLine returns the line for the user's shell that puts the shims first on PATH.
func (s *Shims) PathLine() string {
	if filepath.Base(s.in.Host.Getenv("SHELL")) == "fish" {
		return "set -gx PATH " + hostpath.Quote(s.Dir) + " $PATH"
	}
	return "export PATH=" + hostpath.Quote(s.Dir) + `:"$PATH"`
}

// Checks says for each shim whether the plain command reaches it.
func (s *Shims) Checks() (checks []session.Check) {
	for _, name := range s.commands() {
		check := session.Check{Name: "shim " + name, Topic: "shim", Status: "warning", Hint: "open a new shell, once its start-up file ends with: " + s.PathLine()}
		switch first, err := s.in.Host.LookPath(name); {
		case err != nil:
			check.Detail = "the shim is not on PATH"
		case s.in.Real(first) != s.in.Real(filepath.Join(s.Dir, name)):
			check.Detail = fmt.Sprintf("%s comes first on PATH, and shadows the shim", first)
		case s.in.Host.Getenv(shimSwitch) == "off":
			check.Detail, check.Hint = name+" starts with no box, since "+shimSwitch+" is off", "unset "+shimSwitch
		default:
			check.Status, check.Detail, check.Hint = "ok", "plain "+name+" starts a box", ""
		}
		checks = append(checks, check)
	}
	return checks
}

// shimSwitch is the variable that runs an agent with no box, if it is "off".
const shimSwitch = "NSBOX_SHIM"

// Unboxed is a call of a shim that runs the real agent on the host.
type Unboxed struct {
	Command, Env []string
	Dir          string
	// Cover, if set, is the checkout around Dir. The command must see it as empty, since a box could have written it.
	Cover string
	// Asked is set if the user switched the shim off. Otherwise the call manages the agent's install.
	Asked bool
}

// ThroughShim says what a call of an agent's shim does. It returns nil for one that starts a box.
func ThroughShim(agent string, args []string) (*Unboxed, error) {
	host := caller.Host("", nil)
	in, err := plan.ReadUser(host, plan.Request{Profile: agent, Agent: true, Args: args})
	call := &Unboxed{Dir: cmp.Or(host.ShellDir, "/"), Asked: host.Getenv(shimSwitch) == "off"}
	if err != nil && (!call.Asked || in.Profile == nil) { // a broken config must not lock the user out
		return nil, err
	}
	var projects []string
	if !call.Asked {
		manages, needsPath := in.Profile.Manages(args)
		unfit := in.FindProject()
		if unfit != nil && (needsPath && in.Cwd != in.Real(in.Home) || !manages && !in.Profile.Call(args, false).Aside) {
			return nil, hint.Message{Cause: unfit}.Hint("cd into a project's folder; or, with no box this once: %s=off %s", shimSwitch, in.Profile.Command())
		}
		if !manages {
			return nil, nil
		}
		if err := call.leaveProject(in, needsPath); err != nil {
			return nil, err
		}
		// A shell keeps a project's variables, such as those of a virtual environment, after it has left the folder.
		projects = append(slices.Collect(maps.Keys(home.Stored(in.State, nil))), checkoutAround(in.Project.Path, in.Real(in.Home)))
		projects = slices.DeleteFunc(projects, func(project string) bool { return project == "" })
	}
	inProject := func(path string) bool {
		return filepath.IsAbs(path) && (hostpath.WithinAny(projects, filepath.Clean(path)) || hostpath.WithinAny(projects, in.Real(path)))
	}
	program, err := findRealAgent(in, inProject)
	if err != nil {
		return nil, err
	}
	call.Command, call.Env = append([]string{program}, args...), call.environment(host, inProject)
	return call, nil
}

// environment returns the caller's variables without the shims on PATH, and without any that name a path in a project.
// Many variables name code to load, as NODE_OPTIONS=--require=FILE does.
func (call *Unboxed) environment(host plan.Host, inProject func(string) bool) []string {
	path := slices.DeleteFunc(filepath.SplitList(host.Getenv("PATH")), func(dir string) bool {
		return toolchain.IsShimFolder(dir) || !call.Asked && !filepath.IsAbs(dir) || inProject(dir)
	})
	env := slices.DeleteFunc(slices.Clone(host.Env), func(variable string) bool {
		name, value, _ := strings.Cut(variable, "=")
		return name == "PATH" || name == "PWD" || name == shimSwitch || slices.ContainsFunc(hostpath.Named(value), inProject)
	})
	return append(env, "PATH="+strings.Join(path, ":"), "PWD="+call.Dir)
}

// findRealAgent returns the first install of the agent that is neither a shim, nor nsbox itself, nor in a project.
func findRealAgent(in *plan.Inputs, inProject func(string) bool) (string, error) {
	missing := in.NotInstalled()
	for _, program := range placesOf(in, filepath.SplitList(in.Host.Getenv("PATH"))) {
		info, err := os.Stat(program)
		switch {
		case err != nil || !info.Mode().IsRegular() || info.Mode()&0o111 == 0:
		case toolchain.IsShimFolder(filepath.Dir(program)) || in.Launcher().Is(in.Real(program)):
		case inProject(program):
			missing = hint.Errorf("%q is in a project, where a box can write", program).Hint("if you trust it, put %s=off before the command", shimSwitch)
		default:
			return program, nil
		}
	}
	return "", missing
}

// leaveProject chooses a folder for the call that no box could have written, since agents load settings and code from the
// current folder and its parents. A call that needs the project's path keeps it, and gets a Cover.
func (call *Unboxed) leaveProject(in *plan.Inputs, needsPath bool) error {
	if !needsPath {
		call.Dir = filepath.Join(in.State, "outside") // some agents must be able to write it
		return cmp.Or(state.Make(in.State), os.MkdirAll(call.Dir, 0o700))
	}
	if in.Project.Path != "" {
		call.Dir = in.Project.Path
		if _, err := os.Lstat(call.Dir + "/.git"); err == nil { // all worktrees share the main one's settings
			call.Dir = repo.MainWorktree(call.Dir)
		}
		call.Cover = checkoutAround(call.Dir, in.Real(in.Home))
	}
	return nil
}

// placesOf lists the paths at which the agent may be installed, in the order of the search.
func placesOf(in *plan.Inputs, path []string) (places []string) {
	for _, name := range in.Profile.Find {
		if place, err := in.Absolute(name, ""); err == nil {
			places = append(places, place)
			continue
		}
		for _, dir := range path {
			if filepath.IsAbs(dir) {
				places = append(places, filepath.Join(dir, name))
			}
		}
	}
	return places
}

// checkoutAround returns the top of the outermost checkout that contains dir and does not contain the home. If there is
// none, it returns dir.
func checkoutAround(dir, home string) string {
	for at := dir; at != "" && !hostpath.Within(at, home); at = filepath.Dir(at) {
		if _, err := os.Lstat(at + "/.git"); !errors.Is(err, fs.ErrNotExist) {
			dir = at
		}
	}
	return dir
}
