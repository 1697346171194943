package repo

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// This file has the checks that names.go gives to the files in which a box could name a program,
// a repository or a file outside. Each keeps only what it knows to be harmless.

// ValidHead is true only of a HEAD that git accepts. With any other, git passes over
// the git directory and takes the next one that it finds, which the box could have made.
func ValidHead(text string) bool {
	return strings.HasPrefix(text, "ref: refs/") || len(text) >= 40 && strings.Trim(text[:40], "0123456789abcdef") == ""
}

// StaysInRefs refuses a symbolic ref such as "ref: commondir". The user's next commit would
// write that file, and with a broken commondir git passes over the git directory.
func StaysInRefs(text string) bool {
	target, isSymbolic := strings.CutPrefix(text, "ref:")
	return !isSymbolic || strings.HasPrefix(strings.TrimLeft(target, " \t"), "refs/")
}

// namesOnlyTables refuses a path in the list of reftables, since git removes the files that the list names.
func namesOnlyTables(text string) bool { return !strings.Contains(text, "/") }

// isNoOption checks a text that git passes to git checkout as an argument.
func isNoOption(text string) bool { return !strings.HasPrefix(strings.TrimSpace(text), "-") }

// disarmRerere keeps nothing. Git would copy each file that the text names, even one outside, to where the box can read it.
func disarmRerere(string) string { return "" }

// disarmTodo leaves out each line that could run a command. It does not make the line a
// comment, since git would refuse that under another core.commentChar.
func disarmTodo(text string) string {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0, oneOf(words[0], "pick p reword r edit e squash s fixup f break b drop d label l reset t merge m revert noop"):
		case strings.ContainsRune("#;@!$%^&|:", rune(words[0][0])): // the comment characters that git offers
		case oneOf(words[0], "update-ref u") && len(words) == 2 && strings.HasPrefix(words[1], "refs/"):
		default:
			continue
		}
		safe.WriteString(line)
	}
	return safe.String()
}

// builtInStrategies are git's own. For any other merge strategy, git runs a program of that name.
const builtInStrategies = "ort recursive resolve octopus ours subtree"

func disarmStrategy(text string) string {
	if oneOf(strings.TrimSuffix(text, "\n"), builtInStrategies) {
		return text
	}
	return "ort\n"
}

func disarmSequencerOptions(text string) string {
	settings, err := gitconfig.Parse(text)
	if err != nil || slices.ContainsFunc(settings, func(s gitconfig.Setting) bool {
		return !strings.HasPrefix(s.Key, "options.") || s.Key == "options.strategy" && !oneOf(s.Value, builtInStrategies)
	}) {
		return ""
	}
	return text
}

// keepIfEach returns a function that keeps a text if each of its words is harmless, and otherwise keeps nothing.
func keepIfEach(harmless func(word string) bool) func(string) string {
	return func(text string) string {
		for word := range strings.FieldsSeq(text) {
			if !harmless(word) {
				return ""
			}
		}
		return text
	}
}

// isOptionOfAm accepts the options that git am passes on. Git apply has others, one of which writes to any path.
func isOptionOfAm(quoted string) bool {
	const known = "-C -p --whitespace --ignore-whitespace --ignore-space-change --reject --directory --exclude --include"
	option, opens := strings.CutPrefix(quoted, "'")
	option, closes := strings.CutSuffix(option, "'")
	name, _, _ := strings.Cut(option, "=")
	return opens && closes && !strings.ContainsAny(option, `'\`) && oneOf(strings.TrimRight(name, "0123456789"), known)
}

// isRefOrObject refuses a name outside refs/, such as commondir. Git would write or delete that file in the git directory.
func isRefOrObject(word string) bool {
	return strings.HasPrefix(word, "refs/") || refs.IsObjectID(word)
}

func isLabel(word string) bool { return strings.HasPrefix(word, "refs/rewritten/") }

// oneOf reports whether a list of words has this one.
func oneOf(word, list string) bool { return slices.Contains(strings.Fields(list), word) }
