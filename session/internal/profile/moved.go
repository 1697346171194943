package profile

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Move says that a variable, such as CODEX_HOME, moves a part of the home to another place
// on the host. In the box that part keeps its usual place.
type Move struct {
	Variable string

	// Path is relative to the home. If it ends in a slash, the variable names
	// that folder. Otherwise it names the folder that holds Path.
	Path string
}

var gitMove = Move{"XDG_CONFIG_HOME", ".config/"}

// hostPath returns where the host has an entry, or "" if m does not move it.
func (m Move) hostPath(getenv func(string) string, entry string) string {
	dir := getenv(m.Variable)
	if !filepath.IsAbs(dir) || !hostpath.Within(filepath.Clean(m.Path), entry) {
		return ""
	}
	if strings.HasSuffix(m.Path, "/") {
		entry = entry[len(m.Path)-1:]
	}
	return filepath.Join(dir, entry)
}

// HostPath returns where the host has a path of the home, or "" if no variable moves it.
func (p *Profile) HostPath(getenv func(string) string, path string) (host string) {
	for _, m := range p.Moves {
		host = cmp.Or(host, m.hostPath(getenv, path))
	}
	return host
}

// MovedBy returns the host's places to which a variable moves the settings of any agent.
func MovedBy(variable string, getenv func(string) string, user Tables) (places []string) {
	for p := range mentioning(variable, user) {
		for _, m := range p.Moves {
			if m.Variable == variable {
				places = append(places, m.hostPath(getenv, filepath.Clean(m.Path)))
			}
		}
	}
	return places
}

// Account returns a name for the set of settings that the caller's variables choose, so that
// each set gets its own sandbox home. It is empty if no variable moves anything.
func (p *Profile) Account(getenv func(string) string, realHome string) (id string) {
	for _, m := range p.Moves {
		path := filepath.Clean(m.Path)
		if host := m.hostPath(getenv, path); host != "" && host != filepath.Join(realHome, path) {
			id += "\x00" + host
		}
	}
	return id
}
