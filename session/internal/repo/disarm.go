package repo

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Disarmer returns what makes a file of an unfinished rebase, cherry-pick or merge safe for the user
// to continue, by its name in a git directory. It keeps what it knows to be harmless. Most names have none.
func Disarmer(name string) func(text string) string { return disarmers[name] }

var disarmers = map[string]func(string) string{
	"rebase-merge/git-rebase-todo": disarmTodo,
	"rebase-merge/strategy":        disarmStrategy,
	"rebase-merge/update-refs":     func(text string) string { return keepIfEach(text, isRefOrObject) },
	"rebase-merge/refs-to-delete":  func(text string) string { return keepIfEach(text, isLabel) },
	"rebase-apply/strategy":        disarmStrategy,
	"rebase-apply/apply-opt":       disarmApplyOptions,
	"sequencer/todo":               disarmTodo,
	"sequencer/opts":               disarmSequencerOptions,
	// Git would copy each file that this names, even one outside, to where the box can read it.
	"MERGE_RR": func(string) string { return "" },
}

var harmlessCommands = strings.Fields("pick p reword r edit e squash s fixup f break b drop d label l reset t merge m revert noop")

// disarmTodo leaves out each line that could run a command. As a comment, git would refuse it
// with another core.commentChar.
func disarmTodo(text string) string {
	var safe strings.Builder
	for line := range strings.Lines(text) {
		words := strings.Fields(line)
		switch {
		case len(words) == 0, slices.Contains(harmlessCommands, words[0]):
		case strings.ContainsRune("#;@!$%^&|:", rune(words[0][0])): // the comment characters that git offers
		case (words[0] == "update-ref" || words[0] == "u") && len(words) == 2 && strings.HasPrefix(words[1], "refs/"):
		default:
			continue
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

// StaysInRefs refuses a symbolic ref such as "ref: commondir". The user's next commit would
// write that file, and without a sound commondir git passes over the git directory.
func StaysInRefs(text string) bool {
	target, isSymbolic := strings.CutPrefix(text, "ref:")
	return !isSymbolic || strings.HasPrefix(strings.TrimLeft(target, " \t"), "refs/")
}
