package gitguard

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
)

// reordered stands for the keys when only their order has changed.
const reordered = "the order of settings"

// rewriteConfig undoes every change from before to after that is not allowed.
// It returns the text to keep, and the keys that it put back; with no such
// keys the text is after. Otherwise it is before, comments and all, with the
// allowed changes applied.
func rewriteConfig(before, after string, allowed func(gitconfig.Setting) bool) (text string, keys []string) {
	old, errOld := gitconfig.Parse(before)
	now, errNow := gitconfig.Parse(after)
	if errOld != nil || errNow != nil {
		return before, []string{"unreadable content"}
	}
	oldFree, oldFixed := partition(old, allowed)
	nowFree, nowFixed := partition(now, allowed)
	if slices.EqualFunc(oldFixed, nowFixed, gitconfig.Setting.Same) {
		return after, nil
	}
	for key := range changedKeys(oldFixed, nowFixed) {
		keys = append(keys, key)
	}
	slices.Sort(keys)
	if keys == nil {
		keys = []string{reordered}
	}

	changed := changedKeys(oldFree, nowFree)
	for _, key := range keys {
		// "fsmonitor = false" must not override the value that comes back.
		if slices.ContainsFunc(oldFixed, func(s gitconfig.Setting) bool { return s.Key == key }) {
			delete(changed, key)
		}
	}
	var out strings.Builder
	pos := 0
	for _, s := range oldFree {
		if changed[s.Key] {
			kept := strings.TrimRight(before[pos:s.Start], " \t")
			out.WriteString(kept)
			if kept != "" && !strings.HasSuffix(kept, "\n") {
				out.WriteByte('\n') // the setting shared a line with its section
			}
			pos = s.End
		}
	}
	out.WriteString(before[pos:])
	// The last line may lack its end, or continue with a backslash.
	if tail := out.String(); tail != "" && !strings.HasSuffix(tail, "\n") || strings.HasSuffix(strings.TrimRight(tail, "\r\n"), `\`) {
		out.WriteString("\n\n")
	}
	header := ""
	for _, s := range nowFree {
		if changed[s.Key] {
			header = writeSetting(&out, header, s)
		}
	}
	return out.String(), keys
}

func partition(settings []gitconfig.Setting, allowed func(gitconfig.Setting) bool) (free, fixed []gitconfig.Setting) {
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
func changedKeys(a, b []gitconfig.Setting) map[string]bool {
	byKey := map[string][2][]gitconfig.Setting{}
	for side, settings := range [][]gitconfig.Setting{a, b} {
		for _, s := range settings {
			lists := byKey[s.Key]
			lists[side] = append(lists[side], s)
			byKey[s.Key] = lists
		}
	}
	changed := map[string]bool{}
	for key, lists := range byKey {
		if !slices.EqualFunc(lists[0], lists[1], gitconfig.Setting.Same) {
			changed[key] = true
		}
	}
	return changed
}

// writeSetting appends s, under a new header unless it belongs to the current
// one, and returns its header.
func writeSetting(out *strings.Builder, current string, s gitconfig.Setting) string {
	quote := func(text string) string {
		text = strings.ReplaceAll(strings.ReplaceAll(text, `\`, `\\`), `"`, `\"`)
		return `"` + strings.ReplaceAll(text, "\n", `\n`) + `"`
	}
	header, sub, name, hasSub := s.Parts()
	if hasSub {
		header += " " + quote(sub)
	}
	if header != current {
		out.WriteString("[" + header + "]\n")
	}
	out.WriteString("\t" + name)
	if !s.Bare {
		out.WriteString(" = " + quote(s.Value))
	}
	out.WriteByte('\n')
	return header
}
