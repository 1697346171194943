package view

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// disarmers make the state of an unfinished rebase, cherry-pick or merge safe for the user to
// continue. Each keeps what it knows to be harmless. The box reads its own version.
var disarmers = map[content]func(string) string{
	todoList:         disarmTodo,
	strategyName:     disarmStrategy,
	sequencerOptions: disarmSequencerOptions,
	applyOptions:     disarmApplyOptions,
	refsToUpdate:     func(text string) string { return keepIfEach(text, isRefOrObject) },
	refsToDelete:     func(text string) string { return keepIfEach(text, isLabel) },
	// Git would copy each file that this names, even one outside, to where the box can read it.
	rerereList: func(string) string { return "" },
}

var harmlessCommands = strings.Fields("pick p reword r edit e squash s fixup f break b drop d label l reset t merge m revert noop")

// disarmTodo turns each line that could run a command into a comment. With another
// core.commentChar the host's git refuses that line, which is as safe.
func disarmTodo(text string) string {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0, slices.Contains(harmlessCommands, words[0]):
		case strings.ContainsRune("#;@!$%^&|:", rune(words[0][0])): // the comment characters that git offers
		case (words[0] == "update-ref" || words[0] == "u") && len(words) == 2 && strings.HasPrefix(words[1], "refs/"):
		default:
			safe.WriteString("# ")
		}
		safe.WriteString(line)
	}
	return safe.String()
}

// isBuiltIn reports whether a merge strategy is git's own. For any other, git runs a program of that name.
func isBuiltIn(strategy string) bool {
	return slices.Contains([]string{"ort", "recursive", "resolve", "octopus", "ours", "subtree"}, strategy)
}

func disarmStrategy(text string) string {
	if isBuiltIn(strings.TrimSuffix(text, "\n")) {
		return text
	}
	return "ort\n"
}

func disarmSequencerOptions(text string) string {
	settings, err := gitconfig.Parse(text)
	if err != nil || slices.ContainsFunc(settings, func(s gitconfig.Setting) bool {
		return !strings.HasPrefix(s.Key, "options.") || s.Key == "options.strategy" && !isBuiltIn(s.Value)
	}) {
		return ""
	}
	return text
}

// disarmApplyOptions keeps the options that git am passes on. Git apply has others, one of which writes to any path.
func disarmApplyOptions(text string) string {
	return keepIfEach(text, func(quoted string) bool {
		option, opens := strings.CutPrefix(quoted, "'")
		option, closes := strings.CutSuffix(option, "'")
		name, _, _ := strings.Cut(option, "=")
		known := strings.Fields("-C -p --whitespace --ignore-whitespace --ignore-space-change --reject --directory --exclude --include")
		return opens && closes && !strings.ContainsAny(option, `'\`) && slices.Contains(known, strings.TrimRight(name, "0123456789"))
	})
}

// keepIfEach returns the text if each of its words is harmless, and nothing otherwise.
func keepIfEach(text string, harmless func(word string) bool) string {
	for word := range strings.FieldsSeq(text) {
		if !harmless(word) {
			return ""
		}
	}
	return text
}

// A name outside refs/, such as HEAD or commondir, is a file in the git directory, which git would write or delete.
func isRefOrObject(word string) bool {
	return strings.HasPrefix(word, "refs/") || refs.IsObjectID(word)
}

func isLabel(word string) bool { return strings.HasPrefix(word, "refs/rewritten/") }
