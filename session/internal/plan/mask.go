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
	Lifted   []string // the names that need no mask any more, and so no answer
	Record   masks.Record
	Watch    []string // the host's folders and files in which a new secret can appear

	folders  []masks.Folder
	hidden   []string // the host's paths that --hide covers in the project
	entries  layout.Tree
	revealed map[string]bool   // targets
	inFolder map[string]uint64 // by a mask's target, the inode of the file's folder
	settled  []Option          // those that would reveal a file that is revealed already
	ports    map[int]string    // of the loopback, each with a file that names it
	notes    []hint.Message
}

// maskEnvFiles comes after all that is hidden.
func (p *planner) maskEnvFiles(hidden []string) (err error) {
	if p.Masks, err = p.findMasks(p.maskedFolders(), hidden, nil); err != nil {
		return err
	}
	for _, l := range p.Layers {
		for _, pattern := range config.Reveal.In(l) {
			p.rule(config.Reveal.Name, pattern, config.Reveal.Origin(l))
		}
	}
	for _, e := range p.Masks.entries {
		p.Layout.AddLast(e.Origin, e.Mount)
	}
	p.note(p.Masks.notes...)
	for _, r := range p.Masks.Requests {
		p.ask(r) // a yes comes back as --reveal
	}
	for _, r := range portRequests(p.Spec.Network, p.Masks.ports) {
		p.ask(r)
	}
	return nil
}

// maskedFolders returns the project, and the folders of --ro and --rw.
func (p *planner) maskedFolders() (folders []masks.Folder) {
	if p.Project.Path != "" {
		project := masks.Folder{Path: p.files, Writable: true}
		if p.files != p.Project.Path {
			project.Original = p.Project.Path
		}
		if p.Snapshot || p.Fork != nil { // both walk the whole project anyway
			project.Reach = envfile.AnyDepth
		}
		folders = append(folders, project)
	}
	for _, l := range p.Layers {
		for _, option := range []*config.Option[string]{config.RO, config.RW} {
			for _, text := range option.In(l) {
				if list, _ := p.hostMount(l, option, text); list != nil && !list[0].Devices { // addPaths has checked it
					folders = append(folders, masks.Folder{Path: p.toFiles(list[0].Source), Writable: list[0].Writable})
				}
			}
		}
	}
	return folders
}

// toFiles returns where to read what the box will have for a real path.
func (p *planner) toFiles(real string) string {
	if hostpath.Within(p.Project.Path, real) {
		return p.files + real[len(p.Project.Path):]
	}
	return real
}

func (p *Plan) findMasks(folders []masks.Folder, hidden []string, spare func(time.Time) bool) (Masks, error) {
	m := Masks{folders: folders, hidden: hidden, revealed: map[string]bool{}, inFolder: map[string]uint64{}, ports: map[int]string{}}
	isRevealed, err := p.revealed()
	if err != nil {
		return m, err
	}
	places := func(path string) []string { return p.Layout.Places(p.Layout.Fork.OnHost(path)) }
	git := masks.NewGit(folders, p.Host.Getenv("HOME"))
	found, err := masks.Search(p.State, folders, git, p.Profile.Variables(), func(path string) bool { return len(places(path)) > 0 }, spare)
	if err != nil {
		return m, err
	}
	if m.Record, m.Watch = found.Record, found.Watch; spare != nil {
		found.Closed = nil // the box is at work, and may close a folder for a while
	}
	for _, path := range m.Record.Lifted() {
		m.Lifted = append(m.Lifted, p.nameOf(path))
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
		name := p.nameOf(file.Path)
		for _, port := range file.Ports {
			m.ports[port] = cmp.Or(m.ports[port], name)
		}
		if old := p.nameOf(found.Moved[file.Path]); old != "" && file.Secret && isRevealed(name) && !isRevealed(old) {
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
	for _, path := range slices.Sorted(maps.Keys(excludes)) {
		cover(path, byExcludes, mounts.Masked("", excludes[path]))
	}
	for _, dir := range found.Closed {
		cover(dir, layout.By("it is closed, and may hold a .env file"), mounts.Mount{Kind: mounts.KindHidden})
	}
	m.describe(masked, p.Profile.EnvFile)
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
func (p *Plan) nameOf(path string) string {
	for _, top := range []string{p.Files(), p.Project.Path} {
		if hostpath.Within(top, path) {
			return path[len(top)+1:]
		}
	}
	return path
}

// revealed returns the test for --reveal. A pattern may fit a file's name in the project, or its whole path.
func (in *Inputs) revealed() (func(name string) bool, error) {
	var texts []string
	for _, l := range in.Layers {
		for _, text := range config.Reveal.In(l) {
			path, sign := strings.TrimSpace(text), ""
			if rest, ok := strings.CutPrefix(path, "!"); ok {
				path, sign = rest, "!"
			}
			switch {
			case strings.HasPrefix(path, "~/"):
				text = sign + hostpath.QuoteGlob(in.Home) + path[1:]
			case l.Dir != "" && isRelative(path):
				text = sign + filepath.Join(hostpath.QuoteGlob(l.Dir), path)
			}
			if _, err := pattern.Parse([]string{text}); err != nil {
				return nil, hint.Errorf("cannot reveal by %w", err).Hint("write the patterns of --reveal as in .gitignore")
			}
			// Each becomes a pattern for whole paths.
			if path, _ = strings.CutPrefix(text, "!"); strings.Contains(strings.TrimSuffix(path, "/"), "/") {
				top := in.Project.Path
				if l.FromProject() {
					top = l.Dir
				}
				texts = append(texts, sign+hostpath.QuoteGlob(top)+"/"+path)
			}
			if path[0] != '/' || strings.Count(strings.TrimSuffix(path, "/"), "/") > 1 {
				texts = append(texts, text)
			}
		}
	}
	patterns, err := pattern.Parse(texts)
	return func(name string) bool {
		if !filepath.IsAbs(name) {
			name = filepath.Join(in.Project.Path, name)
		}
		return patterns.Covers(name[1:])
	}, err
}

// isRelative reports whether a pattern starts in the folder of whoever gave it.
func isRelative(pattern string) bool {
	return strings.HasPrefix(pattern, "./") || strings.HasPrefix(pattern, "../")
}

// RevealOption returns the option that shows the masked file at a path in the box.
func (p *Plan) RevealOption(target string) Option {
	return revealOption(p.nameOf(p.Layout.Beneath(target).Source))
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

// MaskNew plans masks for the env files that have appeared, or gained a secret, since the start.
// For spare, see [masks.Search].
func (p *Plan) MaskNew(spare func(changed time.Time) bool) (*Widening, error) {
	now, err := p.findMasks(p.Masks.folders, p.Masks.hidden, spare)
	if err != nil {
		return nil, err
	}
	topmost := map[string]mounts.Mount{}
	for _, e := range p.Tree {
		topmost[e.Target] = e.Mount
	}
	isMounted := func(e layout.Entry) bool { // a mask has gone with its folder, if that was made anew
		return topmost[e.Target] == e.Mount && now.inFolder[e.Target] == p.Masks.inFolder[e.Target]
	}
	widened := *p
	w := &Widening{Plan: &widened, Added: slices.DeleteFunc(slices.Clone(now.entries), isMounted)}
	widened.Masks, widened.Tree = now, p.Tree.With(w.Added)
	widened.Spec.Mounts = widened.Tree.Mounts()
	return w, nil
}
