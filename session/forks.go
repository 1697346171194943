package session

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"text/tabwriter"
	"time"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// findForked sets the project to the one that was named, or else to the nearest folder at or above the current one
// that has forks. In a fork's own folder, it is that fork's project.
func (in stores) findForked() error {
	if in.Request.Project != "" || in.Host.Getenv("PROJECT_DIR") != "" {
		return in.FindProject()
	}
	if f := fork.Around(in.State, in.Cwd); f != nil && hostpath.Within(f.Files(), in.Cwd) {
		in.Cwd, in.Project = f.Project+in.Cwd[len(f.Files()):], plan.Project{Path: f.Project}
		return nil
	}
	for dir := in.Cwd; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if all, _ := fork.List(in.State, dir); len(all) > 0 {
			in.Project = plan.Project{Path: dir}
			return nil
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	return in.FindProject()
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

type forkStatus struct {
	Name     string       `json:"name"`
	Folder   string       `json:"folder"`
	Complete bool         `json:"complete"`
	Made     time.Time    `json:"made,omitzero"`
	Size     int64        `json:"size"`
	Changes  store.Counts `json:"changes"`
	Problem  string       `json:"problem,omitempty"` // why the changes are unknown
	Boxes    []string     `json:"boxes"`
}

// Forks lists the project's forks.
func (h *History) Forks(ctx context.Context) error {
	in, _, err := h.findFork("")
	if err != nil {
		return err
	}
	all, err := fork.List(in.State, in.Project.Path)
	if err != nil {
		return err
	}
	running, _ := boxes.List(in.State) // the forks are listed all the same
	list := []forkStatus{}
	for _, f := range all {
		list = append(list, in.statusOf(ctx, f, running))
	}
	switch {
	case h.JSON:
		return escape.JSON(h.Out, list)
	case len(list) == 0:
		h.Request.notify(hint.Errorf("%q has no forks", in.Project.Path).Hint("nsbox --fork NAME AGENT makes one"))
		return nil
	}
	table := tabwriter.NewWriter(h.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "NAME\tAGE\tSIZE\tBOX\tCHANGES\tFOLDER")
	for _, s := range list {
		age, box, changes := "-", "-", counts(s.Changes)
		if s.Complete {
			age = time.Since(s.Made).Round(time.Second).String()
		}
		if len(s.Boxes) > 0 {
			box = strings.Join(s.Boxes, ",")
		}
		if s.Problem != "" {
			changes = s.Problem
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%s\t%s\n", s.Name, age, mib(s.Size), escape.Text(box), escape.Text(changes), escape.Text(s.Folder))
	}
	return table.Flush()
}

func (in stores) statusOf(ctx context.Context, f *fork.Fork, running []boxes.Box) forkStatus {
	s := forkStatus{Name: f.Name, Folder: f.Files(), Made: f.Made(), Size: state.DiskUse(f.Dir), Boxes: []string{}}
	for _, b := range running {
		if b.Writes(f.Files()) {
			s.Boxes = append(s.Boxes, b.ID)
		}
	}
	var err error
	if s.Complete, err = f.Complete(); s.Complete {
		summary, failed := in.changesIn(ctx, f)
		s.Changes, err = summary.Counts, failed
	} else if err == nil {
		err = errors.New("the copy is not complete")
	}
	if err != nil {
		s.Problem = hint.Of(err).Cause.Error()
	}
	return s
}

// Drop deletes a fork, with its sessions and chats. If it holds work that was not applied, approve has to return nil.
func (h *History) Drop(ctx context.Context, name string, approve func() error) error {
	in, f, err := h.findFork(name)
	if err != nil {
		return err
	} else if f == nil {
		return hint.Errorf("drop needs the name of a fork").Hint("nsbox forks lists them")
	}
	err = f.Drop(func() error {
		if loss := in.lossOf(ctx, f); loss != nil {
			h.Request.notify(loss)
			if err := approve(); err != nil {
				return err
			}
		}
		sessions := in.of(f.Files(), snapshot.Options{})
		if _, err := os.Lstat(sessions.Dir()); err != nil {
			return nil //nolint:nilerr // it had no session
		}
		return sessions.Remove(ctx)
	})
	if errors.Is(err, fork.ErrInUse) {
		return hint.Of(err).Hint("end its box first: nsbox stop%s --fork %s", in.OptionsToFindProject(), name)
	} else if err == nil {
		h.Request.notify(hint.Errorf("dropped the fork %s", name))
	}
	return err
}

// lossOf says what would be lost with a fork, if anything.
func (in stores) lossOf(ctx context.Context, f *fork.Fork) error {
	if complete, err := f.Complete(); !complete {
		return err
	}
	work, err := in.workOf(ctx, f, nil)
	if err != nil {
		return hint.Errorf("cannot tell whether all of the fork %s was applied: %w", f.Name, hint.Of(err).Cause)
	}
	defer work.Close()
	lost := quoteAll(slices.Concat(work.Paths, work.Ignored, work.Behind))
	for _, o := range work.LeftOut {
		if o.Reason != tree.Rebuildable {
			lost = append(lost, omissions([]tree.Omission{o}))
		}
	}
	if len(work.Commits) > 0 {
		lost = slices.Insert(lost, 0, "its commits")
	}
	if len(lost) == 0 {
		return nil
	}
	return hint.Errorf("not applied from the fork %s: %s", f.Name, words.Some(lost))
}
