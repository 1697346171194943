package profile

import (
	"path/filepath"
	"slices"
	"strings"
)

// Command returns the name that the user types for the agent. A profile may find a
// general program such as npx, whose name is not the agent's.
func (p *Profile) Command() string {
	if len(p.Find) > 0 && strings.HasPrefix(filepath.Base(p.Find[0]), p.Name) {
		return filepath.Base(p.Find[0])
	}
	return p.Name
}

// isAboutSetUp reports whether a call's subcommand is one of those that manage the agent's
// install, such as mcp, and the call writes nothing into the project.
func (p *Profile) isAboutSetUp(args []string, sub string) bool {
	return !matchesAny(p.managesUnless, args) && slices.ContainsFunc(slices.Concat(p.manages, p.managesByPath), func(entry string) bool {
		first, _, _ := strings.Cut(entry, " ")
		return first == sub
	})
}

// Manages reports whether a call only manages the agent's own install, and
// whether the agent then stores a setting under the project's path.
func (p *Profile) Manages(args []string) (manages, needsPath bool) {
	if matchesAny(p.managesUnless, args) {
		return false, false
	}
	if matchesAny(p.manages, args) {
		return true, false
	}
	needsPath = matchesAny(p.managesByPath, args)
	return needsPath, needsPath
}

// matchesAny reports whether args have all the words and flags of one of the entries.
func matchesAny(entries, args []string) bool {
	if end := slices.Index(args, "--"); end >= 0 {
		args = args[:end]
	}
	hasFlag := func(flag string) bool {
		name, value, hasValue := strings.Cut(flag, "=")
		for i, arg := range args {
			if arg == flag || strings.HasPrefix(arg, flag+"=") || hasValue && arg == name && i+1 < len(args) && args[i+1] == value {
				return true
			}
		}
		return false
	}
	// The words must come first, since a flag before them could name code to load.
	return slices.ContainsFunc(entries, func(entry string) bool {
		words := strings.Fields(entry)
		for i, word := range words {
			if word[0] == '-' && !hasFlag(word) || word[0] != '-' && (i >= len(args) || args[i] != word) {
				return false
			}
		}
		return len(words) > 0
	})
}
