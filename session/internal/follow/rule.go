// Package follow finds what the user's settings name: the scripts of hooks, MCP
// servers, imported instructions, included files, and variables. Profiles say
// where to look, as [Rule]s. The package only reads the host.
//
// A guard is a setting that can stop the agent, such as a hook that blocks a tool call.
// An agent goes on in silence if a guard fails to run, so no box starts without one's parts.
package follow

import "slices"

// Kind says what a setting's value is, and so what is done about it.
type Kind string

// The kinds, by their keys in a profile.
const (
	Guards    Kind = "guards"    // a command that can block an action; no box starts without it
	Commands  Kind = "commands"  // a command, as shell text or a list of words
	Arguments Kind = "arguments" // as Commands, but a program's bare name is not looked up
	Files     Kind = "files"     // a file of instructions or code; a folder is a request
	Includes  Kind = "includes"  // more settings, under the same rule
	Data      Kind = "data"      // a path that is a request
	Keys      Kind = "keys"      // a variable that the agent's provider needs; it passes
	Models    Kind = "models"    // PROVIDER or PROVIDER/MODEL; that provider's key passes
	Variables Kind = "variables" // a variable that does not pass; the user is told
	Sets      Kind = "sets"      // a variable that the settings set, which may choose a provider
	Provider  Kind = "provider"  // the name of the provider in use
	Servers   Kind = "servers"   // the URL of a provider, in the table that has its name
	URLs      Kind = "urls"      // the URL of a model server, a proxy or an MCP server
)

// Only nsbox's own rule for git has these kinds.
const (
	Signers Kind = "signers" // the list of who may sign
	Hooks   Kind = "hooks"   // the folder of hooks
)

// Kinds lists every [Kind] that a profile can have.
var Kinds = []Kind{Guards, Commands, Arguments, Files, Includes, Data, Keys, Models, Variables, Sets, Provider, Servers, URLs}

// Rule says which settings of some files name something.
type Rule struct {
	Name string

	// In lists where the settings are:
	//
	//	~/PATH, /PATH   files; the path may hold a *
	//	../NAME         that file in each folder above the project
	//	.../NAME        the same, up to the repository's top; it may be a folder, and is a request
	//	./NAME          that file in the project
	//	$NAME, --flag   the file that the value names, or the value if it is JSON or KEY=VALUE
	//	                (in a rule that has only [Models], [Provider] or [URLs], a flag's value is that)
	//	environment     the caller's variables, each as a setting
	In []string

	// Git is set for git's syntax. Otherwise a file's name tells its format:
	// .toml, .md, .env, and JSON for the rest. In Markdown, each @import is followed, unless
	// the rule has patterns. Those pick from the front matter, and nothing that it names comes unasked.
	Git bool

	// Pairs is set for files with a name and a value to a line, whatever their sections.
	Pairs bool

	Patterns []Pattern
}

// Environment, in [Rule.In], stands for the caller's variables.
const Environment = "environment"

// Pattern picks settings by their keys. "*" is any one key, and "{dir}" the
// project's path. Lists take no key.
type Pattern struct {
	Kind Kind
	Keys []string
}

func (r *Rule) has(kind Kind) bool {
	return slices.ContainsFunc(r.Patterns, func(p Pattern) bool { return p.Kind == kind })
}

// onlyKind returns the kind that all of a rule's patterns have, or "".
func (r *Rule) onlyKind() Kind {
	if len(r.Patterns) == 0 || slices.ContainsFunc(r.Patterns, func(p Pattern) bool { return p.Kind != r.Patterns[0].Kind }) {
		return ""
	}
	return r.Patterns[0].Kind
}
