package profile

import (
	"embed"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// Profile is what nsbox knows about one agent. docs/profiles.md has the keys.
type Profile struct {
	Name    string
	Aliases []string // names under which the binary is this agent

	// Find lists where the agent may be, in order: an absolute path, a path
	// that starts with ~/, or a name on PATH.
	Find    []string
	Install string // the hint for when it is not found

	// Requires lists programs that the agent needs; see [Profile.Required].
	Requires    []string
	RequiresFor string

	// Allowlist puts the box in allowlist mode; otherwise it sees all of /usr.
	// In that mode it gets [BasePrograms] and Bin.
	Allowlist bool
	Bin       []string

	// The rules of [Profile.Call].
	Args, ArgsUnless                []string
	SkipPrompts, SkipPromptsUnless  []string
	Continue, ContinueUnless        []string
	Subcommands, SessionSubcommands []string
	ValueFlags, OptionalValueFlags  []string
	NoProject                       []string
	RootHint                        string // set if the agent refuses SkipPrompts as root
	Background                      []string

	Modes   []Test // if any condition holds, the agent's settings choose a permission mode
	Keyring []Test // if all conditions of one hold, its login is in the keyring
	Sandbox Sandbox

	// ServerPolicy tests whether the agent has a company's rules from its maker's server.
	// It skips those when it talks to another server, as it does with --secret.
	ServerPolicy []Test

	skipPromptsFor        map[string][]string // by session subcommand
	skipPromptsEnv        []string
	listFlags, plainFlags []string

	// The rules of [Profile.Manages].
	manages, managesByPath, managesUnless []string

	// The rules of [Profile.Resume].
	resume, resumeUnless, resumeDrops []string

	// QuietHosts are hosts that the agent tries and can do without. Under --net allow, their refusal is only logged.
	QuietHosts []string

	Keys    []string // variables with API keys: passed, and loaded from EnvFile unasked
	Env     []string // NAME passes a variable, NAME=VALUE sets it
	EnvFile string   // a file name in the project
	Secrets []Secret

	Hosts    []string // what the agent needs under --net allow
	Policy   []string // host folders with company policy, shown read-only if present
	Hostname string   // empty for the host's

	// RunsCommands has globs, which match at any depth, for the project's files
	// that make this agent run commands. Those of all profiles apply in every box.
	RunsCommands []string

	// Litter has globs, from the project's top, for the files that the agent keeps there for
	// itself. They do not count as changes of its session.
	Litter []string

	// RootPolicy lists policy that the agent ignores unless root owns it: paths,
	// and $NAME for a variable that names one.
	RootPolicy []string

	// ReadFlags and WriteFlags are the agent's flags whose value is a path.
	ReadFlags, WriteFlags []string

	Providers []Provider
	follow    []follow.Rule

	// HomePath is HOME in the box; empty for the path of the real home.
	HomePath string

	// State, a path that starts with ~/, makes State/home the sandbox home of
	// all projects. Without it each project has its own.
	State string

	Chats Chats
	Vars  Vars
	Moves []Move
	Brief Brief
	IDE   IDE

	// Asked are paths in the home that may hold both rules and secrets. No box starts until the user has decided.
	Asked   []string
	folders []follow.Folder // the agent's own folders; Known has the names that are withheld

	ownPrefixes, withheldVariables []string // see [Profile.Owns]

	entries    []home.Entry
	loginFiles []string // entries that hold a login, besides those of the kind Login

	// Installs are the folders that the user's table names. Package toolchain knows
	// those of the built-in agents, since any box may find them on PATH.
	Installs []toolchain.AgentInstall
}

// Secret says how --secret keeps one key out of the box.
type Secret struct {
	Key      string // the variable with the key
	BaseURL  string // the variable that points the agent at another server
	Upstream string // where the agent goes without it, or [NoUpstream]
}

// IDE says how an agent finds the user's editor.
type IDE struct {
	Locks        string // the folder, relative to the home, in which each window writes PORT.lock
	PortVariable string // names the window's port to the agent
}

// NoUpstream says that an agent has no usual server for a key.
const NoUpstream = "none"

// Vars holds the names of variables by which a caller adjusts the box. An empty
// name means that the profile has no such variable.
type Vars struct {
	Project  string // names the project, as --project does
	RealHome string // replaces the login home
	State    string // replaces Profile.State
	HomePath string // replaces Profile.HomePath
	RW       string // more writable paths, separated by spaces
	Bin      string // more programs, separated by spaces
}

// Run is the name of the profile for commands that are no agent. It has no Find.
const Run = "run"

//go:embed builtin/*.toml
var builtin embed.FS

//go:embed base-programs.txt
var basePrograms string

// BasePrograms returns what every box in allowlist mode may run.
func BasePrograms() []string { return strings.Fields(basePrograms) }

// Tables holds the fields of the user's [profiles.NAME] tables, by NAME, with
// keys relative to the table. It may be nil.
type Tables map[string][]tomlfile.Field

// checkAmends refuses a table that may have been written to define a whole agent,
// before there was a built-in profile of its name.
func checkAmends(name string, fields []tomlfile.Field) error {
	saysSo := func(f tomlfile.Field) bool {
		return slices.Equal(f.Key, []string{"amend"}) && slices.Equal(f.Values, []string{"true"})
	}
	if slices.Contains([]string{Run, "claude", "codex", "cursor", "gemini", "opencode"}, name) || slices.ContainsFunc(fields, saysSo) {
		return nil
	}
	return hint.Errorf("[profiles.%s] has the name of a built-in profile", name).
		Hint("add amend = true to build on that one, or rename the table and add find = %q", name)
}

// Load returns the built-in profile of that name as the user's table amends
// it, or the user's own.
func Load(name string, user Tables) (*Profile, error) {
	p := &Profile{Name: name, skipPromptsFor: map[string][]string{}}
	data, err := builtin.ReadFile("builtin/" + name + ".toml")
	if _, defined := user[name]; err != nil && !defined {
		names := Names(user)
		choice := "the agents are " + strings.Join(names, ", ") + ", and nsbox --help lists the commands"
		if nearest := tomlfile.Nearest(name, names); tomlfile.Resembles(name, nearest) {
			choice = "the nearest is " + nearest
		}
		return nil, hint.Errorf("no agent is called %q", name).Hint("%s; for any other program, use nsbox run -- %s", choice, hostpath.Quote(name))
	} else if err != nil {
		p.Find = []string{name}
	} else if defined {
		if err := checkAmends(name, user[name]); err != nil {
			return nil, err
		}
	}
	fields, err := tomlfile.Parse(data)
	if err == nil {
		err = p.apply(fields)
	}
	if err == nil {
		err = p.apply(user[name])
	}
	if err != nil {
		return nil, err
	}
	return p, nil
}

// Required returns the programs that the agent needs, given the element of
// Find under which it was found.
func (p *Profile) Required(found string) []string {
	if p.RequiresFor != "" && p.RequiresFor != found {
		return nil
	}
	return p.Requires
}
