package plan

import (
	"errors"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/words"
)

// hide applies --hide, with one walk of the project for the patterns of all layers. It returns the
// host's paths that it has hidden there.
func hide(in *Inputs, s *site, l *layout.Layout, r *reporter) (hidden []string, err error) {
	project := s.work.project
	var patterns, origins []string
	for layer, text := range each(in.Layers, config.Hide) {
		origin := config.Hide.Origin(layer)
		r.rule("hide", text, origin)
		origins = append(origins, origin)
		inProject, onHost, err := splitPattern(text, in.Home, layer.Dir, project, origin)
		if err == nil && onHost != "" {
			err = hideOnHost(in, s.home.Copies, l, onHost, origin)
		}
		if err != nil {
			return nil, err
		}
		if inProject == text && layer.FromProject() {
			rebased, err := rebase(text, layer.Dir, project)
			if err != nil {
				return nil, err
			}
			patterns = append(patterns, rebased...)
		} else if inProject != "" {
			patterns = append(patterns, inProject)
		}
	}
	if len(patterns) == 0 || project == "" {
		return nil, nil
	}
	list, err := mounts.Hide(s.work.files, project, patterns)
	if err != nil {
		return nil, hint.Errorf("%s", err.Error()).Hint("check the patterns of --hide, which are written as in .gitignore")
	}
	var names []string
	for _, m := range list {
		if m.Kind == mounts.KindHidden {
			names, hidden = append(names, m.Target[len(project)+1:]), append(hidden, s.work.toFiles(m.Target))
		}
	}
	tracked := s.git.Tracked(names)
	if len(tracked) > 0 {
		r.note(hint.Errorf("git tracks the hidden %s, so git diff and git add can fail in the box", words.Some(tracked)).
			Hint("show it with --hide %s, or have git pass over it: git ls-files -z -- %s | git update-index -z --skip-worktree --stdin",
				hostpath.Quote("!/"+tracked[0]), hostpath.Quote(tracked[0])))
	}
	// Agents and their tools load env files unasked, and fail on one that they cannot read, so they get an
	// empty one. Git would take that for a change to a file that it tracks.
	for i, m := range list {
		if len(in.Profile.Find) > 0 && m.Kind == mounts.KindHidden && envfile.IsName(filepath.Base(m.Target)) && !slices.Contains(tracked, m.Target[len(project)+1:]) {
			if info, err := os.Lstat(s.work.toFiles(m.Target)); err == nil && !info.IsDir() {
				list[i] = mounts.Masked(m.Target, "")
			}
		}
	}
	l.AddLast(layout.By(strings.Join(slices.Compact(origins), ", ")), list...)
	return hidden, nil
}

// cutSign splits a pattern into the ! of an exception, if it has one, and the rest.
func cutSign(text string) (sign, rest string) {
	rest = strings.TrimPrefix(text, "!")
	return text[:len(text)-len(rest)], rest
}

// isRelative reports whether a pattern starts in the folder of whoever gave it.
func isRelative(text string) bool {
	return strings.HasPrefix(text, "./") || strings.HasPrefix(text, "../")
}

// splitPattern returns what a pattern of --hide means in the project, and the host's paths that it spells out,
// as a glob. Either may be empty. A pattern such as /tmp or /bin is, as in .gitignore, only for the top of the project.
func splitPattern(text, userHome, dir, project, origin string) (inProject, onHost string, err error) {
	sign, onHost := cutSign(strings.TrimSpace(text))
	switch {
	case strings.HasPrefix(onHost, "~/"):
		onHost = hostpath.QuoteGlob(userHome) + onHost[1:]
	case dir != "" && isRelative(onHost):
		folderOnly := onHost[len(strings.TrimSuffix(onHost, "/")):]
		onHost = filepath.Join(hostpath.QuoteGlob(dir), onHost) + folderOnly
	case !strings.HasPrefix(onHost, "/") || !strings.Contains(strings.Trim(onHost, "/"), "/"):
		return text, "", nil
	default:
		inProject = text
	}
	for _, top := range []string{hostpath.QuoteGlob(project), project} {
		if rest, ok := strings.CutPrefix(onHost, top+"/"); ok && top != "" {
			return sign + "/" + rest, "", nil
		}
	}
	if sign == "" {
		return inProject, onHost, nil
	} else if inProject == "" {
		err = hint.Errorf("the exception %q (%s) is outside the project", text, origin).Hint("there, name only the paths to hide")
	}
	return inProject, "", err
}

// hideOnHost hides the host's paths that fit a glob, wherever the box would see them.
func hideOnHost(in *Inputs, copies []home.Copy, l *layout.Layout, text, origin string) error {
	matches, err := glob(filepath.Clean(text))
	if err != nil {
		return hint.Errorf("cannot hide %q (%s): %w", text, origin, err).Hint("put a backslash before [ and \\")
	}
	for _, match := range matches {
		real := in.Real(match)
		if hostpath.Within(real, in.Project.Path) {
			return hint.Errorf("cannot hide %q (%s), since the project is in it", match, origin).
				Hint("the box sees nothing beside the project as it is; name the paths in it to hide")
		}
		l.Hide(layout.By(origin), real)
		// The copies in the home and in /etc are not the host's files, but they have its content.
		for _, c := range copies {
			if hostpath.Within(real, c.Source) {
				l.AddLast(layout.By(origin), mounts.Mount{Kind: mounts.KindHidden, Target: c.Target})
			}
		}
		if hostpath.Within("/etc", match) {
			l.AddLast(layout.By(origin), mounts.Mount{Kind: mounts.KindHidden, Target: match})
		}
	}
	return nil
}

// glob is [filepath.Glob], where ** stands for any number of folders.
func glob(pattern string) (matches []string, err error) {
	above, below, deep := strings.Cut(pattern, "/**")
	if !deep {
		return filepath.Glob(pattern)
	}
	dirs, err := filepath.Glob(above)
	for _, dir := range dirs {
		found, err := mounts.Hide(dir, dir, []string{"/**" + below})
		if err != nil && !errors.Is(err, syscall.ENOTDIR) {
			return nil, err
		}
		for _, m := range found {
			if m.Kind == mounts.KindHidden {
				matches = append(matches, m.Target)
			}
		}
	}
	return matches, err
}

// rebase turns a pattern of the config in dir into those that mean the same in
// the project, which lies above or beneath dir.
func rebase(text, dir, project string) (patterns []string, err error) {
	if dir == project {
		return []string{text}, nil
	}
	sign, rest := cutSign(strings.TrimRight(text, " \r"))
	if !strings.Contains(strings.TrimSuffix(rest, "/"), "/") {
		rest = "**/" + rest
	}
	rests := []string{strings.TrimLeft(rest, "/")}
	if below, ok := strings.CutPrefix(dir, project+"/"); ok {
		return []string{sign + "/" + hostpath.QuoteGlob(below) + "/" + rests[0]}, nil
	}
	for name := range strings.SplitSeq(project[len(dir)+1:], "/") {
		var inside []string
		for _, rest := range rests {
			inside = append(inside, enter(rest, name)...)
		}
		slices.Sort(inside)
		rests = slices.Compact(inside)
		if slices.Contains(rests, "") && sign == "" {
			return nil, hint.Errorf("the config in %q hides %q, and the project is in that", dir, text).Hint("start in another folder, or change the pattern")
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
