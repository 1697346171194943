// Package repo lets git work in a box, and keeps the box from writing what the host's git runs.
//
// [NewPlan] reads the project's layout, and says which git directories the box must not reach
// directly. The box gets a view of each, or else a private repository. Either way its settings
// and hooks are its [Own]. The package reads the project as hostile.
package repo

import (
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Mode says what a box may do to the repository.
type Mode uint8

// The values of --git.
const (
	Guarded   Mode = iota // daily work, but nothing that makes git run a command
	ReadOnly              // no change to the repository
	ReadWrite             // any change
)

var modeNames = [...]string{"guard", "ro", "rw"}

func (m Mode) String() string { return modeNames[m] }

// ParseMode reads a value of --git.
func ParseMode(name string) (Mode, error) {
	i := slices.Index(modeNames[:], name)
	if i < 0 {
		return Guarded, hint.Errorf("unknown git mode %q", name).Hint("use --git guard, --git ro or --git rw")
	}
	return Mode(i), nil
}

// Plan is what a project's repository needs from a box.
type Plan struct {
	// Mounts go after the project's own, at the same paths as on the host.
	Mounts []mounts.Mount

	// Guarded are the git directories that the box can write only through nsbox: the project's,
	// those of the repositories in it that an index lists, and those that were passed with --rw.
	// Viewed says that it gets a view of each, and not a private repository.
	Guarded []string
	Viewed  bool

	// Unfilled are the submodules that are not initialised.
	Unfilled []Unfilled

	// ReadOnly are the files that lead git to a git directory or to more settings.
	ReadOnly []string
	missing  []string // those of them that have to be made

	// Pinned are the links on the way to all these, and files that a folder must not replace.
	Pinned []string

	// Trees has the working tree of each git directory that was found through one.
	Trees map[string]string

	// Pointers has the .git of each submodule and worktree, with the git directory that git would make for it.
	Pointers map[string]string

	// Gitlinks has the gitlinks in the index of each of those.
	Gitlinks map[string][]string

	// Notes say why git will not work in the box as it does outside.
	Notes []hint.Message

	// ConfigParameters is the box's $GIT_CONFIG_PARAMETERS.
	ConfigParameters string

	// Root is the top of the repository, if the project is a subfolder of one.
	Root string

	// Outside is the git directory, if the box can write it and it is not in the project.
	Outside string

	mode  Mode
	scope scope
}

// NewPlan reads the layout of project, a path without links. Home is the
// caller's $HOME. Writable lists the real host paths, besides the
// project, that the box can write.
func NewPlan(project, home string, mode Mode, writable []string) (*Plan, error) {
	p, err := readLayout(project, home, mode, writable)
	if err == nil && mode != ReadWrite {
		err = p.findGuarded(p.scope.writable)
	}
	if err == nil && len(p.Guarded) > 0 {
		p.ConfigParameters += " " + wholeIndex
	}
	return p, err
}

func readLayout(project, home string, mode Mode, writable []string) (*Plan, error) {
	p := &Plan{ConfigParameters: inEveryBox, Trees: map[string]string{}, Gitlinks: map[string][]string{}, mode: mode, scope: scope{home: home, project: project, writable: []string{project}}}
	for _, path := range writable {
		if path != project {
			p.scope.writable = append(p.scope.writable, path)
		}
	}
	top, err := openDir(project)
	if err != nil {
		return nil, hint.Errorf("%w", err).Hint("the project must be a folder that you can list and enter")
	}
	defer top.close()
	dotGit, err := top.read(".git")
	if err != nil {
		return nil, err
	}
	switch dotGit.kind {
	case absent:
		p.findRoot()
		return p, nil
	case folder:
		p.scope.gitDir, p.scope.common = top.join(".git"), top.join(".git")
	case link:
		p.Notes = append(p.Notes, hint.Errorf("%q is a link, so what it leads to is not mounted", top.join(".git")))
		if mode == ReadOnly {
			return nil, hint.Errorf("%q is a link, which cannot be made read-only", top.join(".git")).Hint("use --git guard")
		}
		return p, nil
	default:
		if err := p.follow(dotGit); err != nil {
			return nil, err
		}
	}
	if p.scope.common == "" {
		return p, nil
	}
	return p, p.mountRepository()
}

// findRoot looks for a repository above the project. One that is the home
// cannot be a project, so it is not suggested.
func (p *Plan) findRoot() {
	for path := p.scope.project; path != "/"; {
		path = filepath.Dir(path)
		if unix.Access(filepath.Join(path, ".git"), unix.F_OK) != nil {
			continue
		}
		p.scope.above = path
		if path != "/" && !hostpath.Within(path, filepath.Clean(p.scope.home)) {
			p.Root = path
			p.Notes = append(p.Notes, hint.Errorf("the box sees only this subfolder of a git repository").Hint("for git to work, add --repo, which makes %q the project", path))
		}
		return
	}
}

func (p *Plan) mountRepository() error {
	common, err := openDir(p.scope.common)
	if err != nil {
		return hint.Errorf("%w", err).Hint("make the git directory readable: chmod u+rwx %s", hostpath.Quote(p.scope.common))
	}
	defer common.close()
	if p.mode != ReadOnly && !hostpath.Within(p.scope.project, common.path) {
		p.Outside = common.path
	}

	visible := hostpath.WithinAny(p.scope.writable, common.path)
	if !visible {
		p.scope.writable = append(p.scope.writable, common.path)
	}
	switch {
	case p.mode == ReadOnly:
		p.bind(common.path, false)
		return nil
	case !visible:
		p.bind(common.path, true)
	}
	if p.mode == Guarded {
		p.ConfigParameters += " " + spareWorktrees
		return nil
	}
	others, err := p.otherWorktrees(common)
	if len(others) > 0 {
		p.pin(common.join("worktrees"))
		p.ConfigParameters += " " + spareWorktrees
	}
	for _, path := range others {
		p.bind(path, false)
		p.Mounts[len(p.Mounts)-1].Optional = true // the user may remove it at any time
	}
	return err
}

// inEveryBox keeps gc in the foreground: killed with the box, it would leave a
// lock that stops all later ones.
const inEveryBox = "'gc.autoDetach=false' 'maintenance.autoDetach=false'"

// wholeIndex has git write an index that nsbox can check: one file that lists every gitlink.
const wholeIndex = "'index.sparse=false' 'core.splitIndex=false'"

func (p *Plan) bind(path string, writable bool) {
	p.Mounts = append(p.Mounts, mounts.Mount{Source: path, Target: path, Writable: writable, NoFollow: true})
}

func (p *Plan) pin(path string) {
	p.Mounts = append(p.Mounts, mounts.Mount{Kind: mounts.KindPinned, Target: path})
}

// GitDir returns the project's git directory, or "".
func (p *Plan) GitDir() string { return p.scope.gitDir }

// CommonDir returns the git directory that the project shares with its other worktrees, or "".
func (p *Plan) CommonDir() string { return p.scope.common }

// Writable returns the real host paths that the box can write.
func (p *Plan) Writable() []string { return p.scope.writable }

// Covers reports whether a path is in a guarded git directory, where a box writes nothing that
// runs, or is a .git file that leads to a git directory there.
func (p *Plan) Covers(path string) bool {
	if named, ok := parseGitFile(readEntry(filepath.Split(path))); ok && filepath.Base(path) == ".git" {
		// After a link, ".." leads elsewhere.
		path, _ = filepath.EvalSymlinks(from(filepath.Dir(path), named))
	}
	return hostpath.WithinAny(p.Guarded, path)
}
