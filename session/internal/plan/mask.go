package plan

import (
	"cmp"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/masks"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// maxMaskRequests bounds the files that the user is asked about. A pattern serves for more.
const maxMaskRequests = 10

var (
	byMask     = layout.Origin{Text: "an untracked .env file with secrets", Kind: layout.Secrets}
	byExcludes = layout.Origin{Text: "git passes over masked and hidden files", Kind: layout.Repository}
)

// Masks says what becomes of the env files in the folders that a box sees.
type Masks struct {
	Names    []string // of the masked files: relative in the project, and otherwise absolute
	Requests []requests.Request
	Lifted   []string // the files that need no mask any more, whose requests can go
	Record   masks.Record
	Watch    []string // the host's folders and files in which a new secret can appear

	folders  []masks.Folder // where to search
	hidden   []string       // the host's paths that --hide covers in the project
	entries  layout.Tree
	revealed map[string]bool   // by path in the box
	inFolder map[string]uint64 // by a mask's target, the inode of the file's folder
	settled  []Option          // the option for each file that is revealed already
	ports    map[int]string    // the ports of loopback that the files name, each with such a file
	notes    []hint.Message
}

// maskEnvFiles covers the env files that have secrets. The layout must have all that is hidden.
func maskEnvFiles(in *Inputs, folders []masks.Folder, hidden []string, l *layout.Layout, r *reporter) (Masks, error) {
	m, err := findMasks(in, &l.View, folders, hidden, nil)
	if err != nil {
		return m, err
	}
	for layer, text := range each(in.Layers, config.Reveal) {
		r.rule(config.Reveal.Name, text, config.Reveal.Origin(layer))
	}
	for _, e := range m.entries {
		l.AddLast(e.Origin, e.Mount)
	}
	r.note(m.notes...)
	for _, request := range m.Requests {
		r.ask(request) // a yes comes back as --reveal
	}
	return m, nil
}

// maskedFolders returns the project, and the folders of --ro and --rw. The search goes to any
// depth if a snapshot or a fork walks the whole project anyway.
func maskedFolders(work workspace, paths []*namedPath, isWalked bool) (folders []masks.Folder) {
	if work.project != "" {
		project := masks.Folder{Path: work.files, Writable: true}
		if work.files != work.project {
			project.Original = work.project
		}
		if isWalked {
			project.Reach = envfile.AnyDepth
		}
		folders = append(folders, project)
	}
	for _, named := range paths {
		if !named.Devices {
			folders = append(folders, masks.Folder{Path: work.toFiles(named.Source), Writable: named.Writable})
		}
	}
	return folders
}

func findMasks(in *Inputs, l *layout.View, folders []masks.Folder, hidden []string, spare func(time.Time) bool) (Masks, error) {
	m := Masks{folders: folders, hidden: hidden, revealed: map[string]bool{}, inFolder: map[string]uint64{}, ports: map[int]string{}}
	isRevealed, err := revealTest(in.Layers, in.Home, in.Project.Path)
	if err != nil {
		return m, err
	}
	places := func(path string) []string { return l.Places(l.Fork.OnHost(path)) }
	git := masks.NewGit(folders, in.Host.Getenv("HOME"))
	found, err := masks.Search(in.State, folders, git, in.Profile.Variables(), func(path string) bool { return len(places(path)) > 0 }, spare)
	if err != nil {
		return m, err
	}
	if m.Record, m.Watch = found.Record, found.Watch; spare != nil {
		found.Closed = nil // the box is at work, and may close a folder for a while
	}
	for _, file := range m.Record.Lifted() {
		m.Lifted = append(m.Lifted, nameOf(in, file))
	}
	cover := func(path string, origin layout.Origin, mount mounts.Mount) {
		targets := places(path)
		for _, mount.Target = range targets {
			// A closed folder can have mounts in it, such as a submodule's git directory. Its cover hides those too.
			if !hostpath.WithinAny(targets, filepath.Dir(mount.Target)) {
				m.entries = append(m.entries, layout.Entry{Mount: mount, Origin: origin})
			}
		}
	}
	covered := slices.Clone(hidden)
	var masked []masks.File
	for _, file := range found.Files {
		name := nameOf(in, file.Path)
		for _, port := range file.Ports {
			m.ports[port] = cmp.Or(m.ports[port], name)
		}
		if old := nameOf(in, found.Moved[file.Path]); old != "" && file.Secret && isRevealed(name) && !isRevealed(old) {
			return m, hint.Errorf("the masked %q has moved to %q, where --reveal would show it", old, name).
				Hint("if a box did that, move its folder back; otherwise start once with %v", revealOption(old))
		}
		if isRevealed(name) {
			m.settled = append(m.settled, revealOption(name))
			for _, target := range places(file.Path) {
				m.revealed[target] = true
			}
		} else if file.Secret {
			cover(file.Path, byMask, mounts.Masked("", file.Masked))
			for _, target := range places(file.Path) {
				m.inFolder[target] = file.Folder
			}
			covered, file.Path = append(covered, file.Path), name
			masked = append(masked, file)
		}
	}
	excludes := git.Excludes(covered)
	for _, file := range slices.Sorted(maps.Keys(excludes)) {
		cover(file, byExcludes, mounts.Masked("", excludes[file]))
	}
	for _, dir := range found.Closed {
		cover(dir, layout.By("it is closed, and may hold a .env file"), mounts.Mount{Kind: mounts.KindHidden})
	}
	m.describe(masked, in.Profile.EnvFile)
	return m, nil
}

// Excludes returns the copy of a repository's info/exclude that the box has at a path, if it has one.
func (p *Plan) Excludes(target string) (text string, ok bool) {
	if e := p.Tree.Deciding(target); e != nil && e.Target == target && e.Origin == byExcludes {
		return e.Data, true
	}
	return "", false
}

// nameOf returns what the user calls a file of the host's, or of the fork.
func nameOf(in *Inputs, path string) string {
	for _, top := range []string{in.Files(), in.Project.Path} {
		if hostpath.Within(top, path) {
			return path[len(top)+1:]
		}
	}
	return path
}

// revealTest returns the test for --reveal. A pattern may fit a file's name in the project, or its whole path.
func revealTest(layers config.Layers, userHome, project string) (func(name string) bool, error) {
	var texts []string
	for l, text := range each(layers, config.Reveal) {
		switch sign, rest := cutSign(strings.TrimSpace(text)); {
		case strings.HasPrefix(rest, "~/"):
			text = sign + hostpath.QuoteGlob(userHome) + rest[1:]
		case l.Dir != "" && isRelative(rest):
			text = sign + filepath.Join(hostpath.QuoteGlob(l.Dir), rest)
		}
		if _, err := pattern.Parse([]string{text}); err != nil {
			return nil, hint.Errorf("cannot reveal by %w", err).Hint("write the patterns of --reveal as in .gitignore")
		}
		// Each becomes a pattern for whole paths.
		sign, rest := cutSign(text)
		slashes := strings.Count(strings.TrimSuffix(rest, "/"), "/")
		if slashes > 0 && l.FromProject() {
			texts = append(texts, sign+hostpath.QuoteGlob(l.Dir)+"/"+rest)
		} else if slashes > 0 {
			texts = append(texts, sign+hostpath.QuoteGlob(project)+"/"+rest)
		}
		if !strings.HasPrefix(rest, "/") || slashes > 1 {
			texts = append(texts, text)
		}
	}
	patterns, err := pattern.Parse(texts)
	return func(name string) bool {
		if !filepath.IsAbs(name) {
			name = filepath.Join(project, name)
		}
		return patterns.Covers(name[1:])
	}, err
}

// RevealOption returns the option that shows the masked file at a path in the box.
func (p *Plan) RevealOption(target string) Option {
	return revealOption(nameOf(p.Inputs, p.Layout.Beneath(target).Source))
}

func revealOption(name string) Option {
	return Option{config.Reveal.Name, hostpath.QuoteGlob(filepath.Join("/", name))}
}

// describe makes the requests and the notes for masked files, whose paths are their names.
// The agent's own file is no request, since nsbox has loaded its keys.
func (m *Masks) describe(masked []masks.File, agentFile string) {
	slices.SortStableFunc(masked, func(a, b masks.File) int { return strings.Count(a.Path, "/") - strings.Count(b.Path, "/") })
	var unread, tracked []string
	var problem error
	for i, file := range masked {
		m.Names = append(m.Names, file.Path)
		if option := revealOption(file.Path); i < maxMaskRequests && file.Path != agentFile {
			r := requests.ForOption(option.Name, option.Value, fmt.Sprintf("%q has secrets, of which the box sees only placeholders", file.Path))
			r.Subject = file.Path
			m.Requests = append(m.Requests, r)
		}
		if file.Problem != nil {
			unread, problem = append(unread, file.Path), cmp.Or(problem, file.Problem)
		}
		if file.Tracked {
			tracked = append(tracked, file.Path)
		}
	}
	if len(masked) > maxMaskRequests {
		m.notes = append(m.notes, hint.Errorf("%d .env files are masked", len(masked)).Hint("--reveal PATTERN shows the real ones"))
	}
	if len(unread) > 0 {
		m.notes = append(m.notes, hint.Errorf("the box gets an empty %s: %w", quoted(unread), problem).Hint("%v shows the real one", revealOption(unread[0])))
	}
	if len(tracked) > 0 {
		m.notes = append(m.notes, hint.Errorf("git tracks the masked %s, so a commit or a checkout can put placeholders in the place of your secrets", quoted(tracked)).
			Hint("git rm --cached -f -- %s", hostpath.Quote(tracked[0])))
	}
}
