package plan

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/account"
)

// User is the caller, and where their files are.
type User struct {
	Account    account.Account
	Home       string
	State      string // nsbox's state folder
	ConfigPath string
}

const stateInHome = ".local/state"

// findUser takes the home from $HOME, unless the profile has a variable for it.
// Then $HOME may already be a sandbox's, and the user database comes first.
func findUser(host Host, homeVariable string) (User, error) {
	homeVariable = cmp.Or(homeVariable, "HOME")
	given := host.Getenv(homeVariable)
	u := User{Account: host.Account(host.Getenv("USER"), given == "")}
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

// usualState is the state folder of a run without XDG_STATE_HOME.
func (u User) usualState() string { return filepath.Join(u.Home, stateInHome, "nsbox") }

// Absolute expands a leading ~, and starts a relative path at dir. It leaves
// ".." in place, since the part before may be a link.
func (u User) Absolute(path, dir string) (string, error) {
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
