package session

import (
	"cmp"
	"context"
	"errors"
	"os"
	"path/filepath"
	"time"

	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/state"
)

// findForked sets the project to the one that was named, or else to the nearest folder at or above the current one
// that has forks. In a fork's own folder, it is that fork's project.
func (in stores) findForked() error {
	if in.projectIsNamed() {
		return in.FindProject()
	}
	if f := fork.Around(in.State, in.Cwd); f != nil && hostpath.Within(f.Files(), in.Cwd) {
		in.Cwd, in.Project = f.Project+in.Cwd[len(f.Files()):], plan.Project{Path: f.Project}
		return nil
	}
	if dir := in.nearestForked(in.Cwd); dir != "" {
		in.Project = plan.Project{Path: dir}
		return nil
	}
	return in.FindProject()
}

func (in stores) projectIsNamed() bool {
	named, _ := in.NamedProject()
	return named != ""
}

// nearestForked returns the first folder with forks from dir up to the top of its repository, or "".
func (in stores) nearestForked(dir string) string {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if all, _ := fork.List(in.State, dir); len(all) > 0 {
			return dir
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	return ""
}

// findFork finds the project and its config, and names its fork.
func (h *History) findFork(name string) (in stores, f *fork.Fork, err error) {
	if in, err = beginHistory(h.Request); err == nil {
		err = in.findForked()
	}
	if err == nil {
		_, err = in.afterwards(in.Project.Path)
	}
	if err == nil && name != "" {
		f, err = fork.Named(in.State, in.Project.Path, name)
	}
	return in, f, err
}

// openInFork is [History.open] for the sessions of a fork, which the user knows by the project's paths.
func (h *History) openInFork(name string) (stores, *snapshot.Store, []string, error) {
	in, f, err := h.findFork(name)
	if err != nil {
		return in, nil, nil, err
	}
	if complete, err := f.Complete(); !complete {
		return in, nil, nil, cmp.Or(err, f.Missing())
	}
	paths, err := h.pathsIn(in)
	if err != nil {
		return in, nil, nil, err
	}
	for i, path := range paths {
		if hostpath.Within(f.Project, path) {
			paths[i] = f.Files() + path[len(f.Project):]
		}
	}
	in.Fork = f
	snapshots, err := in.afterwards(f.Files())
	return in, snapshots, paths, err
}

// Fork describes one of a project's forks.
type Fork struct {
	Name      string       `json:"name"`
	Folder    string       `json:"folder"`
	Complete  bool         `json:"complete"`
	Made      time.Time    `json:"made,omitzero"`
	LastApply time.Time    `json:"last_apply,omitzero"` // which may have been of some paths only, or been taken back
	Size      int64        `json:"size"`
	Changes   store.Counts `json:"changes"`
	Problem   string       `json:"problem,omitempty"` // why the changes are unknown
	Boxes     []string     `json:"boxes"`
}

// Forks returns the project's path and its forks.
func (h *History) Forks(ctx context.Context) (project string, list []Fork, err error) {
	in, _, err := h.findFork("")
	if err != nil {
		return "", nil, err
	}
	all, err := fork.List(in.State, in.Project.Path)
	running, _ := boxes.List(in.State) // the forks are listed all the same
	list = make([]Fork, len(all))
	for i, f := range all {
		list[i] = in.statusOf(ctx, f, running)
	}
	return in.Project.Path, list, err
}

func (in stores) statusOf(ctx context.Context, f *fork.Fork, running []boxes.Box) Fork {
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
		s.Problem, s.Size = err.Error(), state.DiskUse(f.Dir)
	}
	return s
}

// measure compares a fork with what it was made from.
func (s *Fork) measure(ctx context.Context, f *fork.Fork, kept *snapshot.Store) error {
	if id := f.LastApply(); id != 0 {
		s.LastApply = kept.KeptAt(id)
	}
	made, err := kept.Kept(fork.Base)
	if err != nil {
		return err
	}
	seen, err := kept.Look(ctx, made.Root)
	if err == nil {
		s.Changes, s.Size = seen.Summary().Counts, f.Size(seen.After)
	}
	return err
}
