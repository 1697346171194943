package gitguard

import (
	"slices"
	"strings"
)

// rewriteConfig undoes every change from before to after that is not allowed.
// It returns the text to keep, and the keys that it put back; with no such
// keys the text is after. Otherwise it is before, comments and all, with the
// allowed changes applied.
func rewriteConfig(before, after string, allowed func(setting) bool) (text string, keys []string) {
	old, errOld := parseConfig(before)
	now, errNow := parseConfig(after)
	if errOld != nil || errNow != nil {
		return before, []string{"unreadable content"}
	}
	oldFree, oldFixed := partition(old, allowed)
	nowFree, nowFixed := partition(now, allowed)
	if slices.EqualFunc(oldFixed, nowFixed, setting.same) {
		return after, nil
	}
	for key := range changedKeys(oldFixed, nowFixed) {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	if keys == nil {
		keys = []string{"the order of settings"}
	}

	changed := changedKeys(oldFree, nowFree)
	for _, key := range keys {
		// "fsmonitor = false" must not override the value that comes back.
		if slices.ContainsFunc(oldFixed, func(s setting) bool { return s.key == key }) {
			delete(changed, key)
		}
	}
	var out strings.Builder
	pos := 0
	for _, s := range oldFree {
		if changed[s.key] {
			kept := strings.TrimRight(before[pos:s.start], " \t")
			out.WriteString(kept)
			if kept != "" && !strings.HasSuffix(kept, "\n") {
				out.WriteByte('\n') // the setting shared a line with its section
			}
			pos = s.end
		}
	}
	out.WriteString(before[pos:])
	// The last line may lack its end, or continue with a backslash.
	if tail := out.String(); tail != "" && !strings.HasSuffix(tail, "\n") || strings.HasSuffix(strings.TrimRight(tail, "\r\n"), `\`) {
		out.WriteString("\n\n")
	}
	header := ""
	for _, s := range nowFree {
		if changed[s.key] {
			header = writeSetting(&out, header, s)
		}
	}
	return out.String(), keys
}

func partition(settings []setting, allowed func(setting) bool) (free, fixed []setting) {
	for _, s := range settings {
		if allowed(s) {
			free = append(free, s)
		} else {
			fixed = append(fixed, s)
		}
	}
	return free, fixed
}

// changedKeys returns the keys whose lists of values differ.
func changedKeys(a, b []setting) map[string]bool {
	byKey := map[string][2][]setting{}
	for side, settings := range [][]setting{a, b} {
		for _, s := range settings {
			lists := byKey[s.key]
			lists[side] = append(lists[side], s)
			byKey[s.key] = lists
		}
	}
	changed := map[string]bool{}
	for key, lists := range byKey {
		if !slices.EqualFunc(lists[0], lists[1], setting.same) {
			changed[key] = true
		}
	}
	return changed
}

// writeSetting appends s, under a new header unless it belongs to the current
// one, and returns its header.
func writeSetting(out *strings.Builder, current string, s setting) string {
	quote := func(text string) string {
		text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
		return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
	}
	header, sub, name, hasSub := s.parts()
	if hasSub {
		header += " " + quote(sub)
	}
	if header != current {
		out.WriteString("[" + header + "]\n")
	}
	out.WriteString("\t" + name)
	if !s.bare {
		out.WriteString(" = " + quote(s.value))
	}
	out.WriteByte('\n')
	return header
}
