package session

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
)

// caller is the user, and where their files are.
type caller struct {
	account    account.Account
	home       string
	state      string
	configPath string
}

// findCaller takes the home from $HOME, unless the profile has a variable for
// it: then $HOME may already be a sandbox's, and the user database comes first.
func findCaller(homeVariable string) (caller, error) {
	given := os.Getenv(cmp.Or(homeVariable, "HOME"))
	c := caller{account: account.Current(os.Getenv("USER"), given == "")}
	if c.home = cmp.Or(given, c.account.Home, os.Getenv("HOME")); !filepath.IsAbs(c.home) {
		return c, hint.Errorf("your home is %q, which is not an absolute path", c.home).Hint("set %s to your home folder", cmp.Or(homeVariable, "HOME"))
	}
	c.home = filepath.Clean(c.home)
	c.state = filepath.Join(c.xdg("XDG_STATE_HOME", ".local/state"), "nsbox")
	c.configPath = filepath.Join(c.xdg("XDG_CONFIG_HOME", ".config"), "nsbox", "config.toml")
	return c, nil
}

// checkUmask refuses a umask under which the state would lock its owner out.
func checkUmask() error {
	mask := unix.Umask(0o077) // the call that reads it also sets it
	unix.Umask(mask)
	if mask&0o700 != 0 {
		return hint.Errorf("your umask is %03o, which denies you your own files", mask).Hint("umask %03o", mask&0o077)
	}
	return nil
}

// xdg ignores a relative value, as the XDG specification says.
func (c caller) xdg(variable, inHome string) string {
	if dir := os.Getenv(variable); filepath.IsAbs(dir) {
		return dir
	}
	return filepath.Join(c.home, inHome)
}

// absolute expands a leading ~, and starts a relative path at dir. It leaves
// ".." in place, since the part before may be a link.
func (c caller) absolute(path, dir string) (string, error) {
	switch {
	case path == "~" || strings.HasPrefix(path, "~/"):
		return c.home + path[1:], nil
	case filepath.IsAbs(path):
		return path, nil
	case dir == "":
		return "", hint.Errorf("%q is a relative path, and there is no folder for it to start from", path).Hint("give an absolute path")
	}
	return dir + "/" + path, nil
}

// loadProfile finds the caller, their config, and the profile as that amends it.
func loadProfile(name string) (c caller, user *config.File, p *profile.Profile, err error) {
	name = cmp.Or(name, profile.Run)
	// Where the config is depends on the built-in profile, if there is one.
	homeVariable := ""
	if p, err = profile.Load(name, nil); err == nil {
		homeVariable = p.Vars.RealHome
	}
	if c, err = findCaller(homeVariable); err != nil {
		return c, nil, nil, err
	}
	if user, err = config.LoadUser(c.configPath); err != nil {
		return c, nil, nil, err
	}
	if _, amended := user.Profiles[name]; amended || p == nil {
		p, err = profile.Load(name, user.Profiles)
	}
	if err == nil && p.Vars.RealHome != homeVariable {
		c, err = findCaller(p.Vars.RealHome)
	}
	return c, user, p, err
}

// userProfiles returns the user's tables, or none if the config cannot be read.
// Whatever uses a profile then reports why.
func userProfiles() profile.Tables {
	if _, user, _, err := loadProfile(""); err == nil {
		return user.Profiles
	}
	return nil
}

// Agents returns the names of the built-in agents, and of the user's own.
func Agents() []string { return profile.Names(userProfiles()) }

// AgentCalled returns the agent that the binary is when it has the name program.
func AgentCalled(program string) (agent string, ok bool) {
	if agent, ok = profile.ForAlias(program, nil); ok {
		return agent, true
	}
	return profile.ForAlias(program, userProfiles())
}

// cause strips the operation and path from an error of package os.
func cause(err error) error {
	if failed, ok := errors.AsType[*os.PathError](err); ok {
		return failed.Err
	}
	return err
}
