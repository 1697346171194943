package repo

import (
	"maps"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// values are the settings of one key, in their order.
type values []gitconfig.Setting

func (v values) same(other values) bool { return slices.EqualFunc(v, other, gitconfig.Setting.Same) }

func (v values) has(s gitconfig.Setting) bool { return slices.ContainsFunc(v, s.Same) }

// text returns the settings as a config file.
func (v values) text() string {
	var out strings.Builder
	header := ""
	for _, s := range v {
		header = writeSetting(&out, header, s)
	}
	return out.String()
}

// keys holds the values of each key. In a set of changes, a key without values is removed.
type keys map[string]values

func parseKeys(text string) (keys, error) {
	settings, err := gitconfig.Parse(text)
	all := keys{}
	for _, s := range settings {
		if section, _, _, _ := s.Parts(); section == "" {
			continue // git ignores a setting outside any section
		}
		all[s.Key] = append(all[s.Key], s)
	}
	return all, err
}

func (k keys) sorted() []string { return slices.Sorted(maps.Keys(k)) }

// changesTo returns the keys whose values differ in after.
func (k keys) changesTo(after keys) keys {
	changes := keys{}
	for _, side := range []keys{k, after} {
		for key := range side {
			if !k[key].same(after[key]) {
				changes[key] = after[key]
			}
		}
	}
	return changes
}

// rewrite returns a valid config with the changes made. All its other bytes stay, comments too.
func rewrite(text string, changes keys) string {
	settings, _ := gitconfig.Parse(text) // the caller has parsed it before
	var out strings.Builder
	pos, seen := 0, map[string]int{}
	for _, s := range settings {
		wanted, changed := changes[s.Key]
		if !changed {
			continue
		}
		// The values take the places of the old ones, and those that are left over go to the end.
		if n := seen[s.Key]; n >= len(wanted) {
			kept := strings.TrimRight(text[pos:s.Start], " \t")
			out.WriteString(kept)
			if kept != "" && !strings.HasSuffix(kept, "\n") {
				out.WriteByte('\n') // the setting shared a line with its section
			}
			pos = s.End
		} else if !s.Same(wanted[n]) {
			out.WriteString(text[pos:s.Start] + assignment(wanted[n]))
			pos = s.End
		}
		seen[s.Key]++
	}
	out.WriteString(text[pos:])
	var added values
	for _, key := range changes.sorted() {
		added = append(added, changes[key][min(seen[key], len(changes[key])):]...)
	}
	return appendSettings(dropEmptied(out.String(), changes), added)
}

// dropEmptied removes the header of a section that has lost its last setting, as git does.
func dropEmptied(text string, changes keys) string {
	for _, key := range changes.sorted() {
		header := headerOf(gitconfig.Setting{Key: key})
		before, after, found := strings.Cut(text, header)
		if len(changes[key]) > 0 || !found || after != "" && after[0] != '[' {
			continue
		}
		// Such a line can also be a part of a long value.
		was, _ := gitconfig.Parse(text)
		if now, err := gitconfig.Parse(before + after); err == nil && values(was).same(now) {
			text = before + after
		}
	}
	return text
}

func appendSettings(text string, added values) string {
	if len(added) == 0 {
		return text
	}
	// The last line may lack its end, or continue with a backslash.
	if text != "" && !strings.HasSuffix(text, "\n") || strings.HasSuffix(strings.TrimRight(text, "\r\n"), `\`) {
		text += "\n\n"
	}
	// Git adds the keys of a section one at a time, and they should share one header.
	joined := text + strings.TrimPrefix(added.text(), headerOf(added[0]))
	old, _ := gitconfig.Parse(text)
	if now, err := gitconfig.Parse(joined); err == nil && append(values(old), added...).same(now) {
		return joined
	}
	return text + added.text()
}

// writeSetting appends s, under a new header unless it belongs to the current
// one, and returns its header.
func writeSetting(out *strings.Builder, current string, s gitconfig.Setting) string {
	header := headerOf(s)
	if header != current {
		out.WriteString(header)
	}
	out.WriteString("\t" + assignment(s))
	return header
}

func headerOf(s gitconfig.Setting) string {
	header, sub, _, hasSub := s.Parts()
	if hasSub {
		header += " " + quote(sub)
	}
	return "[" + header + "]\n"
}

func assignment(s gitconfig.Setting) string {
	_, _, name, _ := s.Parts()
	switch {
	case s.Bare:
		return name + "\n"
	case s.Value == "" || hasControl(s.Value) || strings.ContainsAny(s.Value, `"\#;`) || strings.TrimSpace(s.Value) != s.Value:
		return name + " = " + quote(s.Value) + "\n"
	}
	return name + " = " + s.Value + "\n"
}

func quote(text string) string {
	text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
	return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
}
