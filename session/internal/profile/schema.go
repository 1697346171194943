package profile

import (
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/settings"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// key says where the value of a TOML key goes. One of text, list, flag, tests and add is set.
type key struct {
	name  string // a * stands for one part that the profile chooses, such as a file's name
	text  *string
	list  *[]string
	flag  *bool
	tests *[]Test
	add   func(*Profile, tomlfile.Field) error

	replace  bool                // the user's list replaces the built-in one, rather than adding to it
	forEntry bool                // it says more about a home entry, so it is read after all of those
	check    func(string) string // returns what a bad value should have been
}

// keys is the table of all keys of a profile. docs/profiles.md describes them.
func (p *Profile) keys() []key {
	return []key{
		{name: "amend", flag: new(bool), check: boolean}, // Load has read it
		{name: "aliases", list: &p.Aliases, check: fileName},
		{name: "find", list: &p.Find, replace: true, check: program},
		{name: "install", text: &p.Install},
		{name: "requires", list: &p.Requires, replace: true, check: fileName},
		{name: "requires-for", text: &p.RequiresFor},
		{name: "allowlist", flag: &p.Allowlist, check: boolean},
		{name: "bin", list: &p.Bin},
		{name: "args", list: &p.Args, replace: true},
		{name: "args-unless", list: &p.ArgsUnless},
		{name: "skip-prompts", list: &p.SkipPrompts, replace: true},
		{name: "skip-prompts-unless", list: &p.SkipPromptsUnless},
		{name: "skip-prompts-env", list: &p.skipPromptsEnv, replace: true, check: assignment},
		{name: "continue", list: &p.Continue, replace: true},
		{name: "continue-unless", list: &p.ContinueUnless},
		{name: "subcommands", list: &p.Subcommands},
		{name: "session-subcommands", list: &p.SessionSubcommands},
		{name: "value-flags", list: &p.ValueFlags},
		{name: "optional-value-flags", list: &p.OptionalValueFlags},
		{name: "list-flags", list: &p.listFlags},
		{name: "plain-flags", list: &p.plainFlags},
		{name: "background", list: &p.Background},
		{name: "resume", list: &p.resume, replace: true},
		{name: "resume-unless", list: &p.resumeUnless},
		{name: "resume-drops", list: &p.resumeDrops},
		{name: "quiet-hosts", list: &p.QuietHosts, check: host},
		{name: "no-project", list: &p.NoProject},
		{name: "manages", list: &p.manages, replace: true},
		{name: "manages-by-path", list: &p.managesByPath, replace: true},
		{name: "manages-unless", list: &p.managesUnless},
		{name: "root-hint", text: &p.RootHint},
		{name: "keys", list: &p.Keys, check: variable},
		{name: "env", list: &p.Env, check: assignment},
		{name: "env-file", text: &p.EnvFile, check: fileName},
		{name: "login-files", list: &p.loginFiles, check: inHome},
		{name: "hosts", list: &p.Hosts},
		{name: "policy", list: &p.Policy, check: absolute},
		{name: "runs-commands", list: &p.RunsCommands, check: glob},
		{name: "litter", list: &p.Litter, check: glob},
		{name: "root-policy", list: &p.RootPolicy},
		{name: "read-flags", list: &p.ReadFlags},
		{name: "write-flags", list: &p.WriteFlags},
		{name: "hostname", text: &p.Hostname},
		{name: "home-path", text: &p.HomePath, check: absolute},
		{name: "state", text: &p.State, check: inHome},
		{name: "brief.args", list: &p.Brief.Args, replace: true},
		{name: "brief.beside", list: &p.Brief.Beside},
		{name: "brief.env", list: &p.Brief.Env, replace: true, check: assignment},
		{name: "brief.marks-turns", flag: &p.Brief.MarksTurns, check: boolean},
		{name: "ide.locks", text: &p.IDE.Locks, check: relative},
		{name: "ide.port-variable", text: &p.IDE.PortVariable, check: variable},
		{name: "chats.files", text: &p.Chats.Files, check: relative},
		{name: "chats.memory", text: &p.Chats.Memory, check: fileName},
		{name: "chats.worktrees", text: &p.Chats.Worktrees, check: relative},
		{name: "chats.per-fork", list: &p.Chats.PerFork, check: relative},
		{name: "chats.backups", text: &p.Chats.Backups, check: relative},
		{name: "chats.unshared", text: &p.Chats.Unshared, check: relative},
		{name: "chats.resumed-by", list: &p.Chats.ResumedBy},
		{name: "home.ask", list: &p.Asked, check: relative},
		{name: "variables.own", list: &p.ownPrefixes, check: assignment},
		{name: "variables.withheld", list: &p.withheldVariables},
		{name: "sandbox.on", list: &p.Sandbox.On},
		{name: "sandbox.off", list: &p.Sandbox.Off},
		{name: "sandbox.variable", text: &p.Sandbox.Variable, check: variable},
		{name: "sandbox.default", flag: &p.Sandbox.Default, check: boolean},
		{name: "vars.project", text: &p.Vars.Project, check: variable},
		{name: "vars.real-home", text: &p.Vars.RealHome, check: variable},
		{name: "vars.state", text: &p.Vars.State, check: variable},
		{name: "vars.home-path", text: &p.Vars.HomePath, check: variable},
		{name: "vars.rw", text: &p.Vars.RW, check: variable},
		{name: "vars.bin", text: &p.Vars.Bin, check: variable},
		{name: "sandbox.settings.*", tests: &p.Sandbox.Settings},
		{name: "modes.*", tests: &p.Modes},
		{name: "keyring.*", tests: &p.Keyring},
		{name: "server-policy.*", tests: &p.ServerPolicy},
		{name: "skip-prompts-for.*", add: (*Profile).addSkipPrompts},
		{name: "brief.files.*", add: (*Profile).addBriefFile},
		{name: "installs.*.*", add: (*Profile).addInstall},
		{name: "follow.*.*", add: (*Profile).addFollow},
		{name: "providers.*.*", add: (*Profile).addProvider},
		{name: "secrets.*.*", add: (*Profile).addSecret},
		{name: "moved.*", add: (*Profile).addMoves},
		{name: "withheld.*", add: (*Profile).addWithheld},
		{name: "home.*", add: (*Profile).addEntries},
		{name: "account.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "backups.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "by-folder.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "filter.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "keep.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "refuse.*", add: (*Profile).addToEntry, forEntry: true},
		{name: "return.*", add: (*Profile).addToEntry, forEntry: true},
	}
}

// match compares a field's key with the start of k's name. Whole is false if the name goes on.
func (k *key) match(parts []string) (matches, whole bool) {
	if !strings.HasPrefix(k.name, parts[0]) {
		return false, false
	}
	rest := k.name
	for _, part := range parts {
		var want string
		if want, rest, _ = strings.Cut(rest, "."); want == "" || want != part && want != "*" {
			return false, false
		}
	}
	return true, rest == ""
}

// apply adds the fields of a built-in profile, or of the user's table.
func (p *Profile) apply(fields []tomlfile.Field) error {
	if len(fields) == 0 {
		return nil
	}
	keys := p.keys()
	var forEntries []tomlfile.Field
	for _, f := range fields {
		k, err := findKey(keys, f)
		switch {
		case k == nil:
		case k.forEntry:
			forEntries = append(forEntries, f)
		case k.add != nil:
			err = k.add(p, f)
		default:
			err = k.set(f)
		}
		if err != nil {
			return err
		}
	}
	for _, f := range forEntries {
		if err := p.addToEntry(f); err != nil {
			return err
		}
	}
	for _, s := range p.Secrets {
		if s.BaseURL == "" || s.Upstream == "" {
			return fields[0].Errorf("secrets.%s of this profile is incomplete", s.Key).Hint("give it base-url and upstream")
		}
	}
	return nil
}

// findKey returns neither a key nor an error for the header of a table that has keys.
func findKey(keys []key, f tomlfile.Field) (*key, error) {
	for i := range keys {
		if matches, whole := keys[i].match(f.Key); whole {
			return &keys[i], nil
		} else if matches && f.Table {
			return nil, nil
		}
	}
	name := strings.Join(f.Key, ".")
	known := make([]string, len(keys))
	for i, k := range keys {
		known[i] = strings.ReplaceAll(k.name, "*", "NAME")
	}
	return nil, f.Unknown(name, known)
}

func (k key) set(f tomlfile.Field) (err error) {
	for _, value := range f.Values {
		if k.check != nil && k.check(value) != "" {
			return f.Errorf("bad value for %s", k.name).Hint("give %s", k.check(value))
		}
	}
	switch {
	case k.text != nil:
		*k.text, err = f.One()
	case k.flag != nil:
		var text string
		text, err = f.One()
		*k.flag = text == "true"
	case k.tests != nil:
		err = addTest(k.tests, f)
	case f.Table:
		err = f.Errorf("%s is a list, not a table", k.name).Hint("write %s = [\"...\"]", k.name)
	case k.replace || *k.list == nil:
		*k.list = slices.Clip(f.Values)
	default:
		*k.list = append(*k.list, f.Values...)
	}
	return err
}

// setOneOf sets the key that the last part of a field's key names.
func setOneOf(f tomlfile.Field, keys ...key) error {
	f.Key = f.Key[len(f.Key)-1:]
	k, err := findKey(keys, f)
	if k == nil {
		return err
	}
	return k.set(f)
}

// findOrAdd returns the element of a list that has the same name as item. It appends item if there is none.
func findOrAdd[T any](list *[]T, item T, name func(T) string) *T {
	wanted := name(item)
	i := slices.IndexFunc(*list, func(other T) bool { return name(other) == wanted })
	if i < 0 {
		i, *list = len(*list), append(*list, item)
	}
	return &(*list)[i]
}

func (p *Profile) addSkipPrompts(f tomlfile.Field) error {
	var flags []string
	err := key{name: "skip-prompts-for", list: &flags}.set(f)
	p.skipPromptsFor[f.Key[1]] = flags
	return err
}

func (p *Profile) addBriefFile(f tomlfile.Field) (err error) {
	path := f.Key[2]
	if !strings.HasPrefix(path, "/.nsbox/") && !strings.HasPrefix(path, "~/") || filepath.Clean(path) != path {
		return f.Errorf("bad path %q in brief.files", path).Hint("give a plain path that starts with /.nsbox/ or ~/")
	}
	findOrAdd(&p.Brief.Files, BriefFile{Path: path}, func(file BriefFile) string { return file.Path }).Content, err = f.One()
	return err
}

func (p *Profile) addInstall(f tomlfile.Field) error {
	dir, inHome := strings.CutPrefix(f.Key[2], "~/")
	if !inHome || !filepath.IsLocal(dir) || !f.List {
		return f.Errorf("bad install folder %q", f.Key[2]).Hint("give a folder in the home, and the programs that it runs: installs.Tool.\"~/.tool/versions\" = []")
	}
	p.Installs = append(p.Installs, toolchain.AgentInstall{Name: f.Key[1], Dir: dir, Runs: f.Values})
	return nil
}

func (p *Profile) addFollow(f tomlfile.Field) error {
	rule := findOrAdd(&p.follow, follow.Rule{Name: f.Key[1]}, func(r follow.Rule) string { return r.Name })
	kind := follow.Kind(f.Key[2])
	if kind == "in" {
		return key{name: "in", list: &rule.In, check: settingsPlace}.set(f)
	}
	if !slices.Contains(follow.Kinds, kind) {
		known := []string{"in"}
		for _, k := range follow.Kinds {
			known = append(known, string(k))
		}
		return f.Unknown(f.Key[2], known)
	}
	rule.Patterns = append(rule.Patterns, patterns(kind, f.Values...)...)
	return nil
}

func (p *Profile) addProvider(f tomlfile.Field) error {
	r := findOrAdd(&p.Providers, Provider{Name: f.Key[1]}, func(r Provider) string { return r.Name })
	return setOneOf(f, key{name: "when", list: &r.When}, key{name: "env", list: &r.Env}, key{name: "keys", list: &r.Keys},
		key{name: "login", list: &r.Login}, key{name: "hosts", list: &r.Hosts})
}

func (p *Profile) addSecret(f tomlfile.Field) error {
	s := findOrAdd(&p.Secrets, Secret{Key: f.Key[1]}, func(s Secret) string { return s.Key })
	if !envfile.ValidName(s.Key) || len(p.Secrets) > 1000 {
		return f.Errorf("bad secret %q", s.Key).Hint("name it after its variable; a profile has at most 1000")
	}
	return setOneOf(f, key{name: "base-url", text: &s.BaseURL, check: variable}, key{name: "upstream", text: &s.Upstream, check: url})
}

func (p *Profile) addMoves(f tomlfile.Field) error {
	for _, path := range f.Values {
		if !envfile.ValidName(f.Key[1]) || !filepath.IsLocal(path) || filepath.Clean(path) != strings.TrimSuffix(path, "/") {
			return f.Errorf("bad value for moved.%s", f.Key[1]).Hint("give a variable, and paths relative to the home: moved.TOOL_HOME = [\".tool/\"]")
		}
		p.Moves = append(p.Moves, Move{f.Key[1], path})
	}
	return nil
}

func (p *Profile) addWithheld(f tomlfile.Field) error {
	path := filepath.Clean(strings.TrimPrefix(f.Key[1], "~/"))
	if !filepath.IsLocal(path) {
		return f.Errorf("%q is not inside the home", f.Key[1]).Hint("give a folder relative to the home")
	}
	folder := findOrAdd(&p.folders, follow.Folder{Path: path}, func(folder follow.Folder) string { return folder.Path })
	return key{name: "withheld", list: &folder.Known, check: fileName}.set(f)
}

// addEntries takes a key such as home.read. Naming a path again changes its kind.
func (p *Profile) addEntries(f tomlfile.Field) error {
	kinds := []string{"share", "read", "seed", "fresh", "login", "own", "apart", "shell"}
	if !slices.Contains(kinds, f.Key[1]) {
		return f.Unknown(f.Key[1], kinds)
	}
	if len(p.entries)+len(f.Values) > 1000 {
		return f.Errorf("the profile has over 1000 home entries").Hint("name their folders instead")
	}
	p.entries = slices.Grow(p.entries, len(f.Values))
	for _, value := range f.Values {
		path := filepath.Clean(strings.TrimPrefix(value, "~/"))
		if !filepath.IsLocal(path) || path == "." || path == "~" {
			return f.Errorf("%q is not inside the home", value).Hint("give a path relative to the home; ro and rw are for other paths")
		}
		findOrAdd(&p.entries, home.Entry{Path: path}, func(e home.Entry) string { return e.Path }).Kind = home.Kind(f.Key[1])
	}
	return nil
}

// addToEntry takes a key such as keep."FILE", whose file must be a home entry.
func (p *Profile) addToEntry(f tomlfile.Field) error {
	i := slices.IndexFunc(p.entries, func(e home.Entry) bool { return e.Path == strings.TrimPrefix(f.Key[1], "~/") })
	if i < 0 {
		return f.Errorf("%q is no home entry", f.Key[1]).Hint("add it to the home table")
	}
	e := &p.entries[i]
	var paths [][]string
	for _, value := range f.Values {
		paths = append(paths, strings.FieldsFunc(value, func(r rune) bool { return r == '.' }))
	}
	if slices.ContainsFunc(paths, func(path []string) bool { return len(path) == 0 }) && f.Key[0] != "by-folder" && f.Key[0] != "refuse" {
		return f.Errorf("%s has an empty name", f.Key[0]).Hint("give dotted members")
	}
	if e.Rules == nil && (f.Key[0] == "filter" || f.Key[0] == "by-folder") {
		e.Rules = &settings.Rules{}
	}
	switch f.Key[0] {
	case "account":
		if len(paths) != 2 {
			return f.Errorf("bad value for account.%q", f.Key[1]).Hint("give a JSON file in the home, and its dotted member")
		}
		e.Account = append([]string{f.Values[0]}, paths[1]...)
	case "backups":
		return key{name: "backups", list: &e.Backups, check: relative}.set(f)
	case "by-folder":
		e.Rules.ByFolder = append(e.Rules.ByFolder, paths...)
	case "filter":
		e.Rules.Own = append(e.Rules.Own, paths...)
	case "keep":
		e.Keep = append(e.Keep, paths...)
	case "refuse":
		e.Refuse = append(e.Refuse, f.Values...)
	case "return":
		e.Return = append(e.Return, paths...)
	}
	return nil
}
