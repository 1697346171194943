package gitconfig

import (
	"maps"
	"slices"
	"strings"
	"unicode"
)

// Values are settings in their order, usually those of one key.
type Values []Setting

// Same reports whether two lists set the same values in the same order.
func (v Values) Same(other Values) bool { return slices.EqualFunc(v, other, Setting.Same) }

// Has reports whether the list gives the key of s that value.
func (v Values) Has(s Setting) bool { return slices.ContainsFunc(v, s.Same) }

// Text returns the settings as a config file.
func (v Values) Text() string {
	var out strings.Builder
	for i, s := range v {
		if i == 0 || s.header() != v[i-1].header() {
			out.WriteString(s.header())
		}
		out.WriteString("\t" + s.assignment())
	}
	return out.String()
}

// Keys holds the values of each key. In a set of changes, a key without values is one to remove.
type Keys map[string]Values

// ParseKeys is [Parse] with the settings grouped by key. Like git, it ignores a setting outside any section.
func ParseKeys(text string) (Keys, error) {
	settings, err := Parse(text)
	all := Keys{}
	for _, s := range settings {
		if section, _, _, _ := s.Parts(); section != "" {
			all[s.Key] = append(all[s.Key], s)
		}
	}
	return all, err
}

// Sorted returns the keys in order.
func (k Keys) Sorted() []string { return slices.Sorted(maps.Keys(k)) }

// ChangesTo returns the keys whose values differ in after.
func (k Keys) ChangesTo(after Keys) Keys {
	changes := Keys{}
	for _, side := range []Keys{k, after} {
		for key := range side {
			if !k[key].Same(after[key]) {
				changes[key] = after[key]
			}
		}
	}
	return changes
}

// Rewrite makes changes in a valid config. All its other bytes stay as they are, comments too.
// A key's new values take the places of its old ones, and any further ones go to the end.
func Rewrite(text string, changes Keys) string {
	settings, _ := Parse(text) // the caller has checked it
	var out strings.Builder
	pos, seen := 0, map[string]int{}
	for _, s := range settings {
		wanted, changed := changes[s.Key]
		if !changed {
			continue
		}
		if n := seen[s.Key]; n >= len(wanted) {
			kept := strings.TrimRight(text[pos:s.Start], " \t")
			out.WriteString(kept)
			if kept != "" && !strings.HasSuffix(kept, "\n") {
				out.WriteByte('\n') // the setting shared a line with its section
			}
			pos = s.End
		} else if !s.Same(wanted[n]) {
			out.WriteString(text[pos:s.Start] + wanted[n].assignment())
			pos = s.End
		}
		seen[s.Key]++
	}
	text = out.String() + text[pos:]
	var added Values
	for _, key := range changes.Sorted() {
		added = append(added, changes[key][min(seen[key], len(changes[key])):]...)
		if len(changes[key]) == 0 {
			text = dropIfEmpty(text, Setting{Key: key}.header())
		}
	}
	return appendSettings(text, added)
}

// dropIfEmpty removes the header of a section that has no setting left, as git does.
func dropIfEmpty(text, header string) string {
	before, after, found := strings.Cut(text, header)
	// What looks like a header can also be a line of a long value.
	if found && (after == "" || after[0] == '[') && meanTheSame(text, before+after) {
		return before + after
	}
	return text
}

func appendSettings(text string, added Values) string {
	if len(added) == 0 {
		return text
	}
	// The last line may lack its end, or continue with a backslash.
	if text != "" && !strings.HasSuffix(text, "\n") || strings.HasSuffix(strings.TrimRight(text, "\r\n"), `\`) {
		text += "\n\n"
	}
	// Git adds the keys of a section one at a time, and they should share one header.
	if joined := text + strings.TrimPrefix(added.Text(), added[0].header()); meanTheSame(text+added.Text(), joined) {
		return joined
	}
	return text + added.Text()
}

func meanTheSame(a, b string) bool {
	inA, errA := Parse(a)
	inB, errB := Parse(b)
	return errA == nil && errB == nil && Values(inA).Same(inB)
}

func (a Setting) header() string {
	header, sub, _, hasSub := a.Parts()
	if hasSub {
		header += " " + quote(sub)
	}
	return "[" + header + "]\n"
}

func (a Setting) assignment() string {
	_, _, name, _ := a.Parts()
	isSpecial := func(r rune) bool { return r < ' ' || r == unicode.MaxASCII || strings.ContainsRune(`"\#;`, r) }
	switch {
	case a.Bare:
		return name + "\n"
	case a.Value == "" || strings.ContainsFunc(a.Value, isSpecial) || strings.TrimSpace(a.Value) != a.Value:
		return name + " = " + quote(a.Value) + "\n"
	}
	return name + " = " + a.Value + "\n"
}

func quote(text string) string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
	return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
}
