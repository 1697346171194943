package home

import (
	"cmp"
	"errors"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/settings"
)

// Config says which home to build. All paths are absolute and clean.
type Config struct {
	Real    string // the user's home
	Dir     string // the sandbox home on the host; nsbox keeps records in its parent
	Target  string // the home's path in the box
	Entries []Entry

	// Writable holds the real paths of the other host folders that the box
	// can write. No link in them is followed.
	Writable []string

	// Private holds the real paths of host folders that no entry may show,
	// such as nsbox's state.
	Private []string

	// Fork, if set, is a folder of the state that entries may show all the same.
	Fork string

	// Project is the project's real path, or "". Each has its own [Apart] entries.
	Project string

	// Allowed asks whether the box may have a secret of the user's. If it is nil, none enters.
	Allowed func(Secret) bool
}

// Plan is what a start will do about the home.
type Plan struct {
	// Mounts starts with the home itself. Parents come before what is in them.
	Mounts []mounts.Mount

	Copies []Copy

	// Skipped lists what exists on the host but is left out.
	Skipped []Skip

	// Create lists the shared folders and mount points that [Plan.Prepare] makes on the host.
	Create []string

	// Apart is the folder that holds the project's [Apart] entries, if there are any.
	Apart string

	dir, target string
	unread      error // the failure to read settings that the box cannot do without
	excerpts    []savedExcerpt
	settings    []string // the paths of the agent's files of settings, even of those that the host lacks
	own         []string // folders of the sandbox home that are mounted elsewhere
}

// Copy is a file that [Plan.Prepare] brings up to date.
type Copy struct {
	Entry
	Named   string // where the host has it, perhaps as a link
	Source  string // real path on the host
	Target  string // path in the box
	Missing bool   // a login file that the host does not have yet

	// A file that is filtered is Original on the host, and Text in the box.
	Original, Text string
	Withheld       bool     // Text lacks a credential that Original has
	Lacks          []string // the names of such settings, but for a package manager's
	Loads          []string // the files that a shell's start file reads

	stamp   string    // of a filtered file; it changes with the host's file and with Text
	servers []string  // the MCP servers whose logins the box may have of a Login file
	account [2]string // the file of [Entry.Account], on the host and in the sandbox home
}

// Skip is a host path that is left out, and why.
type Skip struct {
	Path, Reason string
	Kind         Kind // of its entry; empty for a link in a folder
}

type planner struct {
	Config
	plan     Plan
	resolver *hostpath.Resolver
	adding   Kind // of the entry that is being added
}

// Plan reads the host, and changes nothing.
func (c Config) Plan() (*Plan, error) {
	p := planner{Config: c, resolver: hostpath.NewStrictResolver(c.Writable...)}
	realHome, err := p.resolve(c.Real)
	var dir hostFile
	if err == nil {
		dir, err = p.resolve(c.Dir)
	}
	if err != nil {
		return nil, hint.Errorf("cannot find the home: %w", err).Hint("keep nsbox's state outside the folders that a box can write")
	}
	p.Real, p.Dir = realHome.real, dir.real
	p.resolver.AddWritable(p.Dir)
	p.Writable = append(slices.Clip(c.Writable), p.Dir)
	p.Private = append(slices.Clip(c.Private), p.Dir)
	p.plan = Plan{dir: p.Dir, target: c.Target, Mounts: make([]mounts.Mount, 0, 1+len(c.Entries))}
	p.bind(p.Dir, c.Target, true)

	// Shares come first, parents before children: a box can write them, so
	// no later entry may be reached through a link in one.
	entries := slices.Clone(c.Entries)
	slices.SortStableFunc(entries, func(a, b Entry) int { return cmp.Compare(a.rank(), b.rank()) })
	for _, e := range entries {
		if !filepath.IsLocal(e.Path) || filepath.Clean(e.Path) == "." {
			return nil, hint.Errorf("the home entry %q is not inside the home", e.Path).Hint("give a path relative to the home")
		}
		p.adding = e.Kind
		for _, match := range p.expand(e) {
			p.add(match)
		}
	}
	p.adding = ""
	for _, m := range p.plan.Mounts[1:] {
		if !m.Writable && m.Kind == mounts.KindBind {
			p.followLinks(m.Source, m.Target, linkDepth)
		}
	}
	p.planLogins()
	p.coverEnvFiles()
	slices.SortStableFunc(p.plan.Mounts[1:], func(a, b mounts.Mount) int { return cmp.Compare(a.Target, b.Target) })
	return &p.plan, nil
}

// rank gives the order in which entries are added.
func (e Entry) rank() int {
	if e.Kind == Share || e.Kind == Apart {
		return len(e.Path)
	}
	if e.Kind == Own { // after the folder that it lies in
		return unix.PathMax + 1
	}
	return unix.PathMax
}

// expand returns an entry for each match of a path with a *, but for those that
// the profile names in full.
func (p *planner) expand(e Entry) (matches []Entry) {
	if e.Kind == Share || !strings.Contains(e.Path, "*") {
		return []Entry{e}
	}
	for _, m := range hostpath.Glob(cmp.Or(e.Host, filepath.Join(p.Real, e.Path)), e.Path) {
		if m[1] == e.Path || !slices.ContainsFunc(p.Entries, func(other Entry) bool { return other.Path == m[1] }) {
			match := e
			match.Host, match.Path = m[0], m[1]
			matches = append(matches, match)
		}
	}
	if len(matches) > maxMounts {
		p.skip(e.Path, "it has over 1000 matches")
		return nil
	}
	return matches
}

func (p *planner) add(e Entry) {
	path, target := cmp.Or(e.Host, filepath.Join(p.Real, e.Path)), filepath.Join(p.Target, e.Path)
	switch e.Kind {
	case Own:
		p.addOwn(e.Path, target)
		return
	case Apart:
		p.addApart(e.Path, target)
		return
	}
	if e.Rules != nil && e.Kind != Login && !settings.IsGitConfig(e.Path) {
		p.plan.settings = append(p.plan.settings, e.Path)
	}
	found, ok := p.find(path)
	switch {
	case !ok:
	case e.Kind == Share:
		if !found.exists() {
			p.plan.Create = append(p.plan.Create, found.real)
		}
		p.resolver.AddWritable(found.real)
		p.Writable = append(p.Writable, found.real)
		p.bind(found.real, target, true)
	case !found.exists() && e.Kind != Login:
	case e.Kind == Read:
		p.bind(found.real, target, false)
	case found.isDir:
		p.skip(path, "only a file can be copied")
	case e.Kind == Settings:
		p.addSettings(Copy{Entry: e, Named: path, Source: found.real, Target: target})
	case e.Kind == Shell || e.Rules != nil && e.Kind != Login:
		p.addFiltered(Copy{Entry: e, Named: path, Source: found.real, Target: target})
	default:
		p.plan.Copies = append(p.plan.Copies, Copy{Entry: e, Named: path, Source: found.real, Target: target, Missing: !found.exists()})
	}
}

// addOwn lets the box write one folder of a read-only one. The mount point has to
// be the host's, so an empty folder is made there if it is missing.
func (p *planner) addOwn(path, target string) {
	parent := slices.IndexFunc(p.plan.Mounts, func(m mounts.Mount) bool { return m.Target == filepath.Dir(target) && !m.Writable })
	if parent < 0 {
		return
	}
	dir := p.plan.Mounts[parent].Source
	point := filepath.Join(dir, filepath.Base(path))
	var st unix.Stat_t
	if err := unix.Lstat(point, &st); errors.Is(err, unix.ENOENT) && unix.Access(dir, unix.W_OK) == nil && !hostpath.WithinAny(p.Writable, dir) {
		p.plan.Create = append(p.plan.Create, point)
	} else if st.Mode&unix.S_IFMT != unix.S_IFDIR {
		return
	}
	p.plan.own = append(p.plan.own, path)
	p.bind(filepath.Join(p.Dir, path), target, true)
}

// addApart mounts a folder of the project's own. A JSON file is a link into such a folder,
// so that it can be missing until the agent writes it.
func (p *planner) addApart(path, target string) {
	if filepath.Ext(path) == ".json" {
		const folder = ".this-project"
		p.plan.Mounts = append(p.plan.Mounts, mounts.Mount{Kind: mounts.KindSymlink, Source: filepath.Join(folder, filepath.Base(path)), Target: target})
		path, target = filepath.Join(path, "..", folder), filepath.Join(target, "..", folder)
	}
	p.plan.Apart = filepath.Join(filepath.Dir(p.Dir), "projects", folderName(p.Project, ""))
	source := filepath.Join(p.plan.Apart, path)
	if unix.Access(source, unix.F_OK) != nil {
		p.plan.Create = append(p.plan.Create, source)
	}
	p.resolver.AddWritable(source)
	p.bind(source, target, true)
}

func (p *planner) bind(source, target string, writable bool) {
	p.plan.Mounts = append(p.plan.Mounts, mounts.Mount{Source: source, Target: target, Writable: writable, NoFollow: true})
}

func (p *planner) skip(path, reason string) {
	p.plan.Skipped = append(p.plan.Skipped, Skip{path, reason, p.adding})
}

// shown reports whether the box has something at target already, or whether a mount
// there would cover something that it has.
func (p *planner) shown(target string) bool {
	overlaps := func(path string) bool { return hostpath.Overlap(path, target) }
	return hostpath.Within(target, p.Target) ||
		slices.ContainsFunc(p.Writable, overlaps) ||
		slices.ContainsFunc(p.plan.Mounts[1:], func(m mounts.Mount) bool { return hostpath.Within(m.Target, target) }) ||
		slices.ContainsFunc(p.plan.Copies, func(c Copy) bool { return overlaps(c.Target) })
}
