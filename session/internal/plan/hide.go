package plan

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/words"
)

// protect takes away what the mounts so far would show, and must not.
func (p *planner) protect() error {
	p.protectUnrecorded()
	if err := p.protectConfig(); err != nil {
		return err
	}
	for _, dir := range p.private {
		p.Layout.Mask(layout.By(byState), dir)
	}
	if p.Fork != nil {
		p.Layout.MaskOriginal(layout.By("--fork"))
	}
	for _, file := range p.Env.keyFiles {
		p.Layout.Mask(layout.By("holds a --secret"), file)
	}
	hidden, err := p.hide()
	if err != nil {
		return err
	}
	return p.maskEnvFiles(hidden)
}

// hide applies every layer's patterns in one walk of the project. It returns the host's
// paths that it has hidden there.
func (p *planner) hide() (hidden []string, err error) {
	var patterns, origins []string
	for _, l := range p.Layers {
		for _, pattern := range config.Hide.In(l) {
			origin := config.Hide.Origin(l)
			p.rule("hide", pattern, origin)
			origins = append(origins, origin)
			inProject, err := p.hideOutside(origin, l.Dir, pattern)
			if err != nil {
				return nil, err
			}
			if inProject == pattern && l.FromProject() {
				rebased, err := p.rebase(pattern, l.Dir)
				if err != nil {
					return nil, err
				}
				patterns = append(patterns, rebased...)
			} else if inProject != "" {
				patterns = append(patterns, inProject)
			}
		}
	}
	if len(patterns) == 0 || p.Project.Path == "" {
		return nil, nil
	}
	list, err := mounts.Hide(p.files, p.Project.Path, patterns)
	if err != nil {
		return nil, hint.Errorf("%s", err.Error()).Hint("check the patterns of --hide, which are written as in .gitignore")
	}
	var names []string
	for _, m := range list {
		if m.Kind == mounts.KindHidden {
			names, hidden = append(names, m.Target[len(p.Project.Path)+1:]), append(hidden, p.toFiles(m.Target))
		}
	}
	tracked := p.Git.Tracked(names)
	for i, m := range list {
		// Agents and the tools that they run load env files unasked, and fail on one that they cannot read.
		if len(p.Profile.Find) > 0 && p.isUntrackedEnvFile(m, tracked) {
			list[i] = mounts.Masked(m.Target, "")
		}
	}
	p.Layout.AddLast(layout.By(strings.Join(slices.Compact(origins), ", ")), list...)
	p.warnTracked(tracked)
	return hidden, nil
}

// isUntrackedEnvFile reports whether an empty file can stand in for what m hides. Git
// would take that for a change to a file that it tracks.
func (p *planner) isUntrackedEnvFile(m mounts.Mount, tracked []string) bool {
	if m.Kind != mounts.KindHidden || !envfile.IsName(filepath.Base(m.Target)) || slices.Contains(tracked, m.Target[len(p.Project.Path)+1:]) {
		return false
	}
	info, err := os.Lstat(p.toFiles(m.Target))
	return err == nil && !info.IsDir()
}

// warnTracked says why git will fail: it cannot read a file that it tracks.
func (p *planner) warnTracked(tracked []string) {
	if len(tracked) > 0 {
		p.note(hint.Errorf("git tracks the hidden %s, so git diff and git add can fail in the box", words.Some(tracked)).
			Hint("show it with --hide %s, or have git pass over it: git ls-files -z -- %s | git update-index -z --skip-worktree --stdin",
				hostpath.Quote("!/"+tracked[0]), hostpath.Quote(tracked[0])))
	}
}

// hideOutside hides the host paths that a pattern spells out, and returns what
// the pattern means in the project. A pattern such as /tmp or /bin is, as in
// .gitignore, only for the top of the project.
func (p *planner) hideOutside(origin, dir, pattern string) (inProject string, err error) {
	path, exception := strings.CutPrefix(strings.TrimSpace(pattern), "!")
	inProject, sign := pattern, ""
	if exception {
		sign = "!"
	}
	switch {
	case strings.HasPrefix(path, "~/"):
		path, inProject = hostpath.QuoteGlob(p.Home)+path[1:], ""
	case dir != "" && (strings.HasPrefix(path, "./") || strings.HasPrefix(path, "../")):
		folderOnly := path[len(strings.TrimSuffix(path, "/")):]
		path, inProject = filepath.Join(hostpath.QuoteGlob(dir), path)+folderOnly, ""
	case !strings.HasPrefix(path, "/") || !strings.Contains(strings.Trim(path, "/"), "/"):
		return pattern, nil
	}
	for _, project := range []string{hostpath.QuoteGlob(p.Project.Path), p.Project.Path} {
		if rest, ok := strings.CutPrefix(path, project+"/"); ok && project != "" {
			return sign + "/" + rest, nil
		}
	}
	if exception && inProject == "" {
		return "", hint.Errorf("the exception %q (%s) is outside the project", pattern, origin).Hint("there, name only the paths to hide")
	} else if exception {
		return pattern, nil
	}
	matches, err := glob(filepath.Clean(path))
	if err != nil {
		return "", hint.Errorf("cannot hide %q (%s): %w", path, origin, err).Hint("put a backslash before [ and \\")
	}
	for _, match := range matches {
		real := p.Real(match)
		if hostpath.Within(real, p.Project.Path) {
			return "", hint.Errorf("cannot hide %q (%s), since the project is in it", match, origin).
				Hint("the box sees nothing beside the project as it is; name the paths in it to hide")
		}
		p.Layout.Mask(layout.By(origin), real)
		// These are not the host's files, but they have its content.
		for _, c := range p.HomePlan.Copies {
			if hostpath.Within(real, c.Source) {
				p.Layout.AddLast(layout.By(origin), mounts.Mount{Kind: mounts.KindHidden, Target: c.Target})
			}
		}
		if hostpath.Within("/etc", match) {
			p.Layout.AddLast(layout.By(origin), mounts.Mount{Kind: mounts.KindHidden, Target: match})
		}
	}
	return inProject, nil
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
