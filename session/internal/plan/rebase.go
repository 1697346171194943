package plan

import (
	"path"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// rebase turns a hide pattern of a config in dir into those that mean the same in
// the project, which lies above or beneath dir.
func (in *Inputs) rebase(pattern, dir string) (patterns []string, err error) {
	if dir == in.Project.Path {
		return []string{pattern}, nil
	}
	sign, rest := "", strings.TrimRight(pattern, " \r")
	if after, ok := strings.CutPrefix(rest, "!"); ok {
		sign, rest = "!", after
	}
	if !strings.Contains(strings.TrimSuffix(rest, "/"), "/") {
		rest = "**/" + rest
	}
	rests := []string{strings.TrimLeft(rest, "/")}
	if below, ok := strings.CutPrefix(dir, in.Project.Path+"/"); ok {
		return []string{sign + "/" + hostpath.QuoteGlob(below) + "/" + rests[0]}, nil
	}
	for name := range strings.SplitSeq(in.Project.Path[len(dir)+1:], "/") {
		var inside []string
		for _, rest := range rests {
			inside = append(inside, enter(rest, name)...)
		}
		slices.Sort(inside)
		rests = slices.Compact(inside)
		if slices.Contains(rests, "") && sign == "" {
			return nil, hint.Errorf("the config in %q hides %q, and the project is in that", dir, pattern).Hint("start in another folder, or change the pattern")
		}
	}
	for _, rest := range rests {
		if rest != "" {
			patterns = append(patterns, sign+"/"+rest)
		}
	}
	return patterns, nil
}

// enter returns what is left of a pattern inside the folder called name. An empty
// rest says that it matches the folder itself.
func enter(pattern, name string) (rests []string) {
	for {
		first, rest, _ := strings.Cut(pattern, "/")
		if first == "**" && rest != "" {
			rests, pattern = append(rests, pattern), rest
			continue
		}
		if matches, _ := path.Match(strings.ReplaceAll(first, "[!", "[^"), name); matches {
			rests = append(rests, rest)
		}
		return rests
	}
}
