// Package repo lets git work in a box, and keeps the box from writing what the host's git runs.
//
// [NewPlan] finds the git directories that the box must not write directly. The box gets a view of
// each (package view), or else a private repository (package private). Both treat each name in a git
// directory as [UseOf] says, and keep the box's settings and hooks in its [Own].
//
// A record is the folder .git/worktrees/NAME, which is the git directory of a linked worktree. The common
// git directory is the one that holds the records, with the objects, refs and config that they share.
// A box may have written anything that this package reads.
package repo

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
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

// The settings that git gets in a box. They go in the variable of `git -c`. With $GIT_CONFIG_COUNT,
// an agent that removes variables with KEY in their names would break git.
const (
	// A gc in the background would be killed with the box, and leave a lock that stops all later ones.
	foregroundGC = "'gc.autoDetach=false' 'maintenance.autoDetach=false'"
	// The records of other worktrees are read-only, so gc and maintenance would fail to lock their HEADs.
	spareWorktrees = " 'gc.reflogExpire=never' 'gc.reflogExpireUnreachable=never' 'gc.worktreePruneExpire=never' 'maintenance.reflog-expire.enabled=false'"
	// nsbox can check an index only if it is one file that lists every gitlink.
	wholeIndex = " 'index.sparse=false' 'core.splitIndex=false'"
)

// Plan is what a project's repository needs from a box. All its paths are real paths of the host.
type Plan struct {
	Mounts           []mounts.Mount // they go after the project's own, at the same paths as on the host
	ConfigParameters string         // the box's $GIT_CONFIG_PARAMETERS
	Notes            []hint.Message // why git will not work in the box as it does outside

	Root    string // the top of the repository, if the project is a subfolder of one
	Outside string // the git directory, if the box can write it and it is not in the project
	Viewed  bool   // the box gets a view of each guarded git directory, and not a private repository

	Protection

	mode           Mode
	home           string // the caller's $HOME, which git puts in the place of ~
	project        string
	above          string   // the working tree that the project is a subfolder of, if any
	gitDir, common string   // the project's, if it has a repository
	writable       []string // all that the box can write
}

// NewPlan reads the layout of project, a path without links. Home is the caller's $HOME.
// Writable lists the real host paths, besides the project, that the box can write.
func NewPlan(project, home string, mode Mode, writable []string) (*Plan, error) {
	others := slices.DeleteFunc(slices.Clone(writable), func(path string) bool { return path == project })
	p := &Plan{ConfigParameters: foregroundGC, mode: mode, home: home, project: project, writable: append([]string{project}, others...)}
	err := p.findRepository()
	if err == nil && p.common != "" {
		err = p.mountRepository()
	}
	if err == nil && mode != ReadWrite {
		err = p.findProtection(p.writable)
	}
	if err != nil {
		return nil, err
	}
	if len(p.Guarded) > 0 {
		p.ConfigParameters += wholeIndex
		p.Viewed = CanServe()
	}
	return p, nil
}

// CanServe reports whether this user can open the device that a view needs.
func CanServe() bool {
	fd, err := unix.Open(mounts.FuseDevice, unix.O_RDWR|unix.O_CLOEXEC, 0)
	if err == nil {
		unix.Close(fd)
	}
	return err == nil
}

// checkOpen fails for a folder that cannot be listed and entered. A box could close one to hide what is in it.
func checkOpen(path string) error {
	fd, err := safefs.Open(safefs.Cwd, path+"/.", safefs.ForListing)
	if err != nil {
		return fmt.Errorf("open %q: %w", path, err)
	}
	return unix.Close(fd)
}

func (p *Plan) findRepository() (err error) {
	if err := checkOpen(p.project); err != nil {
		return hint.Default(err, "the project must be a folder that you can list and enter")
	}
	switch dotGit := filepath.Join(p.project, ".git"); readEntry(dotGit).kind {
	case absent:
		if p.mode != ReadWrite && isRepository(p.project) {
			return hint.Errorf("%q is a git directory, so the box could write its config and hooks", p.project).
				Hint("start in one of its worktrees, or do without the protection: --git rw")
		}
		p.findRoot()
	case folder:
		p.gitDir, p.common = dotGit, dotGit
	case link:
		if p.mode == ReadOnly {
			return hint.Errorf("%q is a link, which cannot be made read-only", dotGit).Hint("use --git guard")
		}
		p.Notes = append(p.Notes, hint.Errorf("%q is a link, so what it leads to is not mounted", dotGit))
	default:
		if p.gitDir, p.common, err = followGitFile(p.project, p.writable); !errors.Is(err, errDangling) {
			return err
		}
		p.Notes = append(p.Notes, hint.Of(err))
	}
	return nil
}

// findRoot looks for a repository above the project. One that holds the home cannot be a project, so it is not suggested.
func (p *Plan) findRoot() {
	for path := p.project; path != "/" && p.above == ""; {
		if path = filepath.Dir(path); unix.Access(filepath.Join(path, ".git"), unix.F_OK) == nil {
			p.above = path
		}
	}
	if p.above != "" && p.above != "/" && !hostpath.Within(p.above, filepath.Clean(p.home)) {
		p.Root = p.above
		p.Notes = append(p.Notes, hint.Errorf("the box sees only this subfolder of a git repository").Hint("for git to work, add --repo, which makes %q the project", p.Root))
	}
}

func (p *Plan) mountRepository() error {
	if err := checkOpen(p.common); err != nil {
		return hint.Default(err, "make the git directory readable: chmod u+rwx "+hostpath.Quote(p.common))
	}
	if p.mode != ReadOnly && !hostpath.Within(p.project, p.common) {
		p.Outside = p.common
	}
	visible := hostpath.WithinAny(p.writable, p.common)
	if !visible {
		p.writable = append(p.writable, p.common)
	}
	if !visible || p.mode == ReadOnly {
		p.Mounts = append(p.Mounts, mounts.Mount{Source: p.common, Target: p.common, Writable: p.mode != ReadOnly, NoFollow: true})
	}
	switch p.mode {
	case Guarded: // the user can add a worktree at any time
		p.ConfigParameters += spareWorktrees
	case ReadWrite:
		return p.protectOtherRecords()
	}
	return nil
}

// protectOtherRecords makes the records of the worktrees that the box cannot see read-only,
// since `git worktree prune` would delete them. A view or a private repository sees to that itself.
func (p *Plan) protectOtherRecords() error {
	list := []mounts.Mount{{Kind: mounts.KindPinned, Target: p.common + "/worktrees"}}
	for _, w := range worktreesOf(p.common) {
		if w.record != p.gitDir && !hostpath.WithinAny(p.writable, w.dotGit) && unix.Access(w.dotGit, unix.F_OK) == nil {
			list = append(list, mounts.Mount{Source: w.record, Target: w.record, NoFollow: true, Optional: true}) // the user may remove it
		}
	}
	if others := len(list) - 1; others > maxProtected {
		return hint.Errorf("%q lists over %d worktrees", list[0].Target, maxProtected).Hint("remove those that you do not use")
	} else if others > 0 {
		p.Mounts, p.ConfigParameters = append(p.Mounts, list...), p.ConfigParameters+spareWorktrees
	}
	return nil
}

// GitDir returns the project's git directory, or "".
func (p *Plan) GitDir() string { return p.gitDir }

// CommonDir returns the git directory that the project shares with its other worktrees, or "".
func (p *Plan) CommonDir() string { return p.common }
