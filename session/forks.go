package session

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Fork describes one of a project's forks.
type Fork struct {
	Name      string    `json:"name"`
	Folder    string    `json:"folder"`   // holds the fork's files
	Complete  bool      `json:"complete"` // false while the copy is made, and if that was cut short
	Made      time.Time `json:"made,omitzero"`
	LastApply time.Time `json:"last_apply,omitzero"` // that apply may have been of some paths only, or been taken back
	Size      int64     `json:"size"`                // in bytes
	Changes   Counts    `json:"changes"`             // since the fork was made
	Problem   string    `json:"problem,omitempty"`   // why the changes are not known
	Boxes     []string  `json:"boxes"`               // the IDs of the boxes that run in it
}

// Forks returns the project's path and its forks.
func (h *History) Forks(ctx context.Context) (project string, list []Fork, err error) {
	in, err := h.findProjectWithForks()
	if err != nil {
		return "", nil, err
	}
	all, err := fork.List(in.State, in.Project.Path)
	running, _ := boxes.List(in.State) // the forks can be listed without their boxes
	list = make([]Fork, len(all))
	for i, f := range all {
		list[i] = describeFork(ctx, in, f, running)
	}
	return in.Project.Path, list, err
}

func describeFork(ctx context.Context, in stores, f *fork.Fork, running []boxes.Box) Fork {
	s := Fork{Name: f.Name, Folder: f.Files(), Made: f.Made(), Boxes: []string{}}
	for _, b := range running {
		if b.Writes(f.Files()) {
			s.Boxes = append(s.Boxes, b.ID)
		}
	}
	var err error
	if s.Complete, err = f.Complete(); s.Complete {
		err = s.measure(ctx, f, in.baseOf(f, nil))
	} else if err == nil {
		err = errors.New("the copy is not complete")
	}
	if err != nil {
		s.Problem, s.Size = hint.Line(err), state.DiskUse(f.Dir)
	}
	return s
}

// measure compares a fork with the state that it was made with.
func (s *Fork) measure(ctx context.Context, f *fork.Fork, base *snapshot.Store) error {
	if id := f.LastApply(); id != 0 {
		s.LastApply = base.KeptAt(id)
	}
	made, err := base.Kept(fork.Base)
	if err != nil {
		return err
	}
	seen, err := base.Look(ctx, made.Root)
	if err == nil {
		s.Changes, s.Size = Counts(seen.Summary().Counts), f.Size(seen.After)
	}
	return err
}

// Commit is a commit that a box made in a fork.
type Commit struct {
	ID, Subject string   // the ID is abbreviated
	Changes     []string // a letter for the status and the path, such as "M README.md"; git quotes unusual paths
}

// Unmerged is for a diff whose Fork is set. It returns the fork's newest 20 commits that the project has not merged, and the
// project's name for the newest. They can hold more than the diff shows: the agent may have committed the uncommitted work
// that the fork was made with. If some commits could not reach the project, the others are valid beside the error.
func (d *Diff) Unmerged(ctx context.Context) (branch string, commits []Commit, err error) {
	if d.Fork == "" {
		return "", nil, nil
	}
	stranded := notHome(d.Fork, d.repositories.Settle(ctx))
	branch, log, err := d.repositories.Log(ctx, "--max-count=20", "--no-renames", "--name-status", "--format=:%h %s")
	for line := range strings.Lines(log) {
		line = strings.ReplaceAll(strings.TrimSpace(line), "\t", " ")
		if title, isTitle := strings.CutPrefix(line, ":"); isTitle {
			id, subject, _ := strings.Cut(title, " ")
			commits = append(commits, Commit{ID: id, Subject: subject})
		} else if last := len(commits) - 1; line != "" && last >= 0 {
			commits[last].Changes = append(commits[last].Changes, line)
		}
	}
	return branch, commits, cmp.Or(stranded, err)
}

// findProjectWithForks finds the project that was named. If none was, it takes the nearest folder that has forks, at or above
// the current one. In a fork's own folder, it takes that fork's project.
func (h *History) findProjectWithForks() (stores, error) {
	in, err := beginHistory(h.Request)
	if err != nil {
		return in, err
	}
	if projectIsNamed(in.Inputs) {
		err = in.FindProject()
	} else if f := fork.Around(in.State, in.Cwd); f != nil && hostpath.Within(f.Files(), in.Cwd) {
		in.Cwd, in.Project = f.Project+in.Cwd[len(f.Files()):], plan.Project{Path: f.Project}
	} else if dir := nearestForked(in.State, in.Cwd); dir != "" {
		in.Project = plan.Project{Path: dir}
	} else {
		err = in.FindProject()
	}
	if err == nil {
		_, err = storeAfterBox(in, in.Project.Path) // this reads the project's config, and brings its boxes' commits home
	}
	return in, err
}

// findFork returns the project's fork of that name, which need not exist.
func (h *History) findFork(name string) (stores, *fork.Fork, error) {
	if name == "" {
		return stores{}, nil, hint.Errorf("this needs the name of a fork").Hint("nsbox forks lists them")
	}
	in, err := h.findProjectWithForks()
	if err != nil {
		return in, nil, err
	}
	f, err := fork.Named(in.State, in.Project.Path, name)
	return in, f, err
}

// openFork is [History.open] for the sessions of a fork. The user names its files by their paths in the project.
func (h *History) openFork(name string) (stores, *snapshot.Store, []string, error) {
	in, f, err := h.findFork(name)
	if err != nil {
		return in, nil, nil, err
	}
	if complete, err := f.Complete(); !complete {
		return in, nil, nil, cmp.Or(err, f.Missing())
	}
	paths, err := h.absolutePaths(in)
	if err != nil {
		return in, nil, nil, err
	}
	for i, path := range paths {
		if hostpath.Within(f.Project, path) {
			paths[i] = f.Files() + path[len(f.Project):]
		}
	}
	in.Fork = f
	snapshots, err := storeAfterBox(in, f.Files())
	return in, snapshots, paths, err
}

func projectIsNamed(in *plan.Inputs) bool {
	named, _ := in.NamedProject()
	return named != ""
}

// nearestForked returns the first folder that has forks, from dir up to the top of its repository, or "".
func nearestForked(stateDir, dir string) string {
	return nearestFolder(dir, func(dir string) bool {
		all, _ := fork.List(stateDir, dir)
		return len(all) > 0
	})
}
