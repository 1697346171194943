package repo

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

const (
	builtInStrategies = "ort recursive resolve octopus ours subtree"
	todoCommands      = "pick p revert reword r edit e squash s fixup f drop d break b label l reset t merge m update-ref u noop"
)

// Disarm returns the host's version of a file of an unfinished rebase, cherry-pick or am, by its name in
// the git directory. The user can go on with that and run nothing of the box's. Before is what the host has.
func Disarm(name, before, written string) string {
	switch name {
	case "rebase-merge/git-rebase-todo":
		known := map[string]bool{}
		for line := range strings.Lines(before) {
			known[line] = true
		}
		var kept strings.Builder
		for line := range strings.Lines(written) {
			// The other lines go, since no comment character is right for every config.
			if words := strings.Fields(line); known[line] || len(words) > 0 && oneOf(words[0], todoCommands) {
				kept.WriteString(line)
			}
		}
		return kept.String()
	case "rebase-merge/strategy", "rebase-apply/strategy":
		if !oneOf(strings.TrimSuffix(written, "\n"), builtInStrategies) {
			return "recursive\n" // any other is the name of a program
		}
	case "sequencer/opts":
		options, err := parseKeys(written)
		if err != nil {
			return ""
		}
		if !all(options["options.strategy"], func(s gitconfig.Setting) bool { return oneOf(s.Value, builtInStrategies) }) {
			return rewrite(written, keys{"options.strategy": nil})
		}
	case "rebase-apply/apply-opt":
		// Some options of git apply write outside the working tree.
		if slices.ContainsFunc(strings.Fields(written), func(option string) bool {
			return !oneOf(option, "'--ignore-whitespace' '--whitespace=fix' '--whitespace=nowarn' '--whitespace=warn' '--reject'")
		}) {
			return "\n"
		}
	}
	return written
}
