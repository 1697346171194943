package plan

import (
	"cmp"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Host is what a plan knows about its caller. Planning reads the file system,
// and nothing of the process itself.
type Host struct {
	Env []string // NAME=VALUE; of two entries for one name the last counts
	// Dir is the real working folder, or "" if that has been deleted. ShellDir is
	// the same folder as the caller spells it.
	Dir, ShellDir string
	// Terminal is the path of the caller's terminal, if there is one.
	Terminal string
	// Program is the executable that a box can run as nsbox, if any.
	Program string
	// Embedded is set if that is another Go tool. Then it enters only a box that needs it.
	Embedded bool
	// Account looks the user up. Finding the home can be slow, so it is told
	// whether that is needed.
	Account func(name string, needHome bool) account.Account
}

// LookupEnv is [os.LookupEnv] for the caller's environment.
func (h Host) LookupEnv(name string) (value string, set bool) {
	for _, entry := range slices.Backward(h.Env) {
		if rest, ok := strings.CutPrefix(entry, name); ok && name != "" && strings.HasPrefix(rest, "=") {
			return rest[1:], true
		}
	}
	return "", false
}

// Getenv is [os.Getenv] for the caller's environment.
func (h Host) Getenv(name string) string {
	value, _ := h.LookupEnv(name)
	return value
}

// LookPath finds a program on the caller's PATH.
func (h Host) LookPath(name string) (string, error) {
	for _, dir := range filepath.SplitList(h.Getenv("PATH")) {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			return path, nil
		}
	}
	return "", exec.ErrNotFound
}

// User is the caller, and their files as they are when a plan is made.
type User struct {
	Account    account.Account
	Home       string
	State      string // nsbox's state folder
	ConfigPath string

	caller Host
	// resolver looks each path up once. From [planSite] on, it knows all that the box can write.
	resolver *hostpath.Resolver
	lookups  lookups
}

const stateInHome = ".local/state"

// findUser takes the home from $HOME, unless the profile has a variable for it.
// Then $HOME may already be a sandbox's, and the user database comes first.
func findUser(host Host, homeVariable string) (User, error) {
	homeVariable = cmp.Or(homeVariable, "HOME")
	given := host.Getenv(homeVariable)
	u := User{Account: host.Account(host.Getenv("USER"), given == ""), caller: host, resolver: hostpath.NewResolver()}
	u.Home = cmp.Or(given, u.Account.Home, host.Getenv("HOME"))
	if !filepath.IsAbs(u.Home) {
		return u, hint.Errorf("your home is %q, which is not an absolute path", u.Home).Hint("set %s to your home folder", homeVariable)
	}
	u.Home = filepath.Clean(u.Home)
	xdg := func(variable, inHome string) string {
		if dir := host.Getenv(variable); filepath.IsAbs(dir) { // the specification ignores a relative value
			return dir
		}
		return filepath.Join(u.Home, inHome)
	}
	u.State = filepath.Join(xdg("XDG_STATE_HOME", stateInHome), "nsbox")
	u.ConfigPath = filepath.Join(xdg("XDG_CONFIG_HOME", ".config"), "nsbox", "config.toml")
	return u, nil
}

// Absolute expands a leading ~, and starts a relative path at dir. It leaves
// ".." in place, since the part before may be a link.
func (u *User) Absolute(path, dir string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return u.Home + path[1:], nil
	case filepath.IsAbs(path):
		return path, nil
	case dir == "":
		return "", hint.Errorf("%q is a relative path, and there is no folder for it to start from", path).Hint("give an absolute path")
	}
	return dir + "/" + path, nil
}

// Real returns where a path is, or would be. It is empty for one that cannot be followed.
func (u *User) Real(path string) string {
	found, _ := u.resolver.Resolve(path)
	return found.Real
}

// boxWrites reports whether a real path lies where a box can write, so that its content cannot be trusted.
func (u *User) boxWrites(real string) bool { return u.resolver.Writable(real) != "" }

// resolveOwn resolves a path of nsbox's own. No mount can hold a link in place,
// so a box that could replace one on the way would choose what is there next time.
func (u *User) resolveOwn(what, path, variable string) (hostpath.Path, error) {
	found, err := u.resolver.Resolve(path)
	if escape, ok := errors.AsType[*hostpath.EscapeError](err); ok {
		found.Loose = escape.Link
	}
	switch {
	case found.Loose != "":
		return found, hint.Errorf("the box could replace the link %q, which leads to %s", found.Loose, what).
			Hint("make less writable, or set %s to a folder that has no such link", variable)
	case found.Real == "":
		return found, hint.Errorf("cannot use %q for %s: %w", path, what, cause(err)).Hint("set %s to a folder of yours outside the project", variable)
	}
	return found, nil
}

// escapes reports whether a path has a link that a box could have made, and that leads out of its folders.
func escapes(err error) bool {
	_, is := errors.AsType[*hostpath.EscapeError](err)
	return is
}

// cause strips the operation and path from an error of package os.
func cause(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}

// readText returns a file that a box may have written, or "" if it is missing, too large or no
// plain file. The program whose file it is reports such trouble.
func readText(real string, limit int64) string {
	file, _ := safefs.ReadFile(safefs.Cwd, real, limit)
	return string(file.Data)
}

func exists(path string) bool { return unix.Access(path, unix.F_OK) == nil }

func isDir(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.IsDir()
}
