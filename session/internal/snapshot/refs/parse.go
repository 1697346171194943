package refs

import (
	"slices"
	"strings"
)

// ParsePacked returns the object IDs in a packed-refs file, by name, and whether git would accept every line.
func ParsePacked(text string) (values map[string]string, sound bool) {
	values, sound = map[string]string{}, true
	for line := range strings.Lines(text) {
		id, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		peeled, isPeeled := strings.CutPrefix(id, "^")
		switch {
		case IsObjectID(id) && isName(name):
			values[name] = id
		case id == "#", isPeeled && IsObjectID(peeled):
		default:
			sound = false
		}
	}
	return values, sound
}

// ParseLoose returns the object ID or the name in a loose ref, or Broken.
func ParseLoose(text string) string {
	text = strings.TrimSpace(text)
	if name, ok := strings.CutPrefix(text, "ref:"); ok && isName(strings.TrimSpace(name)) {
		return strings.TrimSpace(name)
	} else if IsObjectID(text) {
		return text
	}
	return Broken
}

// ParseLog reads a reflog, whose lines are "OLD NEW WHO WHEN", a tab and a message.
func ParseLog(text string) (entries []Entry) {
	for line := range strings.Lines(text) {
		head, message, _ := strings.Cut(strings.TrimSuffix(line, "\n"), "\t")
		if fields := strings.SplitN(head, " ", 3); len(fields) == 3 && IsObjectID(fields[1]) {
			entries = append(entries, Entry{fields[1], message})
		}
	}
	return entries
}

// IsObjectID reports whether s is a full SHA-1 or SHA-256 name of a git object.
func IsObjectID(s string) bool {
	return (len(s) == 40 || len(s) == 64) && strings.Trim(s, "0123456789abcdef") == ""
}

// isName reports whether git accepts a ref's name, by the rules of git check-ref-format. Git cannot even delete a
// ref with another, and could take the name for an option or for the end of a field.
func isName(s string) bool {
	hasBadCharacter := strings.ContainsFunc(s, func(c rune) bool { return c <= ' ' || strings.ContainsRune("\x7f~^:?*[\\", c) })
	hasBadPart := slices.ContainsFunc([]string{"..", "@{", "//", "/.", ".lock/"}, func(part string) bool { return strings.Contains(s+"/", part) })
	return strings.HasPrefix(s, "refs/") && !strings.HasSuffix(s, ".") && !hasBadCharacter && !hasBadPart
}
