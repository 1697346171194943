package profile

import (
	"bytes"
	"iter"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// The functions in this file ask about all agents at once. A start calls them, and must not get
// slower with each built-in profile, so they parse as few profiles as they can.

// EnvFiles returns the names of all agents' env files. It parses no built-in
// profile that the user's tables leave alone, since each has .env.NAME.
func EnvFiles(user Tables) (files []string) {
	for _, name := range Names(user) {
		if _, defined := user[name]; !defined {
			files = append(files, ".env."+name)
		} else if p, err := Load(name, user); err == nil && p.EnvFile != "" { // its own start reports an error
			files = append(files, p.EnvFile)
		}
	}
	return files
}

// NearestKey returns the API key variable, of any agent, that is most like name. It first looks
// for name itself, which needs only the profiles that mention it.
func NearestKey(name string, user Tables) string {
	var keys []string
	for _, text := range []string{`"` + name + `"`, ""} {
		for p := range mentioning(text, user) {
			if keys = append(keys, p.Keys...); slices.Contains(p.Keys, name) {
				return name
			}
		}
	}
	return tomlfile.Nearest(name, keys)
}

// mentioning yields the agents whose profile may hold text, and parses no other.
func mentioning(text string, user Tables) iter.Seq[*Profile] {
	return func(yield func(*Profile) bool) {
		for _, name := range Names(user) {
			data, _ := builtin.ReadFile("builtin/" + name + ".toml") // none for the user's own
			if user[name] == nil && !bytes.Contains(data, []byte(text)) {
				continue
			}
			if p, err := Load(name, user); err == nil && !yield(p) {
				return
			}
		}
	}
}

// Names returns the names of all agents, sorted.
func Names(user Tables) []string {
	var names []string
	files, _ := builtin.ReadDir("builtin") // embedded, so it cannot fail
	for _, f := range files {
		names = append(names, strings.TrimSuffix(f.Name(), ".toml"))
	}
	for name := range user {
		names = append(names, name)
	}
	slices.Sort(names)
	return slices.DeleteFunc(slices.Compact(names), func(name string) bool { return name == Run })
}

// ForAlias returns the name of the agent that the binary stands for when it is
// called as program.
func ForAlias(program string, user Tables) (name string, ok bool) {
	for p := range mentioning(`"`+program+`"`, user) {
		if slices.Contains(p.Aliases, program) {
			return p.Name, true
		}
	}
	return "", false
}
