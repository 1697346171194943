package profile

import (
	"cmp"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// Entries returns the profile's home entries, then those that every box gets
// unless the profile names the same path. Getenv reads the caller's environment.
//
// An entry with a placeholder comes once for each of dirs: the real paths of
// the project and, if it differs, the working directory. With no dirs it is
// left out.
func (p *Profile) Entries(getenv func(string) string, dirs ...string) []home.Entry {
	entries := make([]home.Entry, 0, len(p.entries)+5)
	add := func(e home.Entry, moves ...Move) {
		e.HostWins = e.Kind == home.Seed && p.follows(e.Path)
		if e.Rules == nil && settings.IsGitConfig(e.Path) {
			e.Rules = &settings.Rules{}
		}
		if e.Kind != home.Seed && e.Kind != home.Fresh && e.Kind != home.Login {
			e.Rules = nil // the user has asked for the file itself
		} else if e.Rules != nil {
			rules := *e.Rules
			rules.State, rules.Project, rules.Keys = e.Kind == home.Fresh && rules.ByFolder != nil, dirs, p.Variables()
			e.Rules = &rules
		}
		for _, m := range moves {
			e.Host = cmp.Or(e.Host, m.hostPath(getenv, e.Path))
		}
		if !slices.ContainsFunc(entries, func(other home.Entry) bool { return other.Path == e.Path }) {
			entries = append(entries, e)
		}
	}
	for _, e := range p.entries {
		e.Keep = expandKeep(e.Keep, dirs)
		pattern := e.Path
		if !hasPlaceholder(pattern) {
			add(e, p.Moves...)
			continue
		}
		for _, dir := range dirs {
			e.Path = expand(pattern, dir)
			add(e, p.Moves...)
		}
	}
	// Git's credential stores are left out on purpose.
	add(home.Entry{Kind: home.Fresh, Path: ".gitconfig"})
	add(home.Entry{Kind: home.Fresh, Path: ".config/git/config"}, gitMove)
	add(home.Entry{Kind: home.Read, Path: ".config/git/ignore"}, gitMove)
	add(home.Entry{Kind: home.Read, Path: ".config/git/attributes"}, gitMove)
	add(home.Entry{Kind: home.Settings, Path: ".jjconfig.toml"})
	add(home.Entry{Kind: home.Settings, Path: ".config/jj/config.toml"}, gitMove)
	add(home.Entry{Kind: home.Settings, Path: ".config/jj/conf.d/*.toml"}, gitMove)
	add(home.Entry{Kind: home.Fresh, Path: ".config/go/telemetry/mode"}, gitMove)
	if len(dirs) > 0 {
		for _, folder := range jjFolders(dirs[0]) {
			add(home.Entry{Kind: home.Settings, Path: folder + "/config.toml"}, gitMove)
			add(home.Entry{Kind: home.Fresh, Path: folder + "/metadata.binpb"}, gitMove)
		}
	}
	return entries
}

// jjFolders returns where in the home jj keeps the settings of one repository and its workspace.
func jjFolders(project string) (folders []string) {
	for _, kind := range [][2]string{{"repos", "repo/config-id"}, {"workspaces", "workspace-config-id"}} {
		// A box can write this file, so only an ID of jj's own form counts. The IDs are random,
		// so a box cannot guess that of another repository.
		file, _ := safefs.ReadFile(safefs.Cwd, project+"/.jj/"+kind[1], 64)
		if id := string(file.Data); len(id) == 20 && strings.Trim(id, "0123456789abcdef") == "" {
			folders = append(folders, ".config/jj/"+kind[0]+"/"+id)
		}
	}
	return folders
}

// Variables returns the variables that the profile passes or sets, as globs for [pattern.Fits].
func (p *Profile) Variables() []string {
	names := slices.Concat(p.Keys, p.Env)
	for _, provider := range p.Providers {
		names = slices.Concat(names, provider.When, provider.Env, provider.Keys)
	}
	return names
}

// follows reports whether a home entry holds settings that can name a hook.
func (p *Profile) follows(path string) bool {
	path = "~/" + path
	return path == "~/.gitconfig" || slices.ContainsFunc(p.follow, func(r follow.Rule) bool { return slices.Contains(r.In, path) })
}

// Logins returns the entries in which the agent keeps its login.
func (p *Profile) Logins(getenv func(string) string) []home.Entry {
	return slices.DeleteFunc(p.Entries(getenv), func(e home.Entry) bool {
		ofServers := e.Rules != nil && e.Rules.Own == nil // the file holds only the logins of MCP servers
		return (e.Kind != home.Login || ofServers) && !slices.Contains(p.loginFiles, "~/"+e.Path)
	})
}

// expandKeep puts each of dirs in place of {dir}.
func expandKeep(paths [][]string, dirs []string) [][]string {
	var expanded [][]string
	for _, path := range paths {
		i := slices.Index(path, "{dir}")
		if i < 0 {
			expanded = append(expanded, path)
			continue
		}
		for _, dir := range dirs {
			expanded = append(expanded, slices.Concat(path[:i], []string{dir}, path[i+1:]))
		}
	}
	return expanded
}
