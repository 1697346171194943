package session

import (
	"context"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"text/tabwriter"
	"time"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/render"
)

// History looks back on a project's sessions. What it writes to Out is safe on
// a terminal, unless Raw is set.
type History struct {
	Request Request // its Profile, Project, Dir, Env, Notify and Progress count

	Session int      // the start to compare with; zero means the latest
	Paths   []string // if any, only these are compared
	Only    bool     // an undo takes back what the session itself changed, and leaves later work

	Out   io.Writer
	JSON  bool
	Stat  bool // a diff has one line for each file
	Color bool
	Raw   bool // a diff keeps control characters, for patch to read

	// FreeGone, if set, is called when GC has listed the projects that are gone. If it returns true, their snapshots
	// and sandbox homes are deleted.
	FreeGone func() bool
}

// open returns the project's store, and Paths as that takes them.
func (h *History) open() (stores, *snapshot.Store, []string, error) {
	if name, err := h.Request.wish().ForkName(); err != nil {
		return stores{}, nil, nil, err
	} else if name != "" {
		return h.openInFork(name)
	}
	in, err := beginHistory(h.Request)
	if err == nil {
		err = in.findRecorded(h.Request)
	}
	if err != nil {
		return in, nil, nil, err
	}
	paths, err := h.pathsIn(in)
	if err != nil {
		return in, nil, nil, err
	}
	snapshots, err := in.afterwards(in.Project.Path)
	return in, snapshots, paths, err
}

// pathsIn makes Paths absolute.
func (h *History) pathsIn(in stores) ([]string, error) {
	base := in.Project.Path
	if hostpath.Within(base, in.Cwd) {
		base = in.Cwd
	}
	var paths []string
	for _, path := range h.Paths {
		if path == "" { // as from an unset variable; it must not stand for everything
			return nil, hint.Errorf("an empty argument is not a path").Hint("for the whole project, name no path")
		}
		path, _ = in.Absolute(path, base) // base is never empty
		path = filepath.Clean(path)
		if !hostpath.Within(in.Project.Path, path) {
			// It may be another spelling of the project, as through a linked /home.
			path = filepath.Join(in.Real(filepath.Dir(path)), filepath.Base(path))
		}
		paths = append(paths, path)
	}
	return paths, nil
}

// Sessions lists the project's sessions, newest first.
func (h *History) Sessions() error {
	in, snapshots, _, err := h.open()
	if err != nil {
		return err
	}
	sessions, err := snapshots.Sessions()
	switch {
	case err != nil:
		return err
	case h.JSON:
		return escape.JSON(h.Out, sessions)
	case len(sessions) == 0:
		h.Request.notify(hint.Errorf("%q has no sessions", in.Project.Path).Hint("agents record one, and so does nsbox run --snapshot"))
		return nil
	}
	table := tabwriter.NewWriter(h.Out, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ID\tSTARTED\tWHAT\tRESULT")
	for _, s := range sessions {
		result := counts(s.Counts)
		switch {
		case s.Running:
			result = "running"
		case s.Ended.IsZero():
			result = "cut short"
		case s.Idle():
			result = "no change"
		}
		label := fmt.Sprintf("%q", s.Label)
		label = label[1 : len(label)-1]
		if s.Undoes != 0 {
			label += fmt.Sprint(" of ", s.Undoes)
		}
		fmt.Fprintf(table, "%d\t%s\t%s\t%s\n", s.ID, s.Started.Local().Format(time.DateTime), label, result)
	}
	return table.Flush()
}

// Diff writes how the project differs from the session's start.
func (h *History) Diff(ctx context.Context) error {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return err
	}
	query, wholeFork := snapshot.Query{ID: h.Session, Paths: paths}, in.Fork != nil && h.Session == 0
	if wholeFork {
		snapshots, query.ID = in.baseOf(in.Fork, nil), fork.Base
	}
	diff, err := snapshots.Diff(ctx, query)
	if err != nil {
		return err
	}
	defer diff.Close()
	h.Request.notify(diff.Problems()...)
	switch style := (render.Style{Color: h.Color, Raw: h.Raw}); {
	case h.JSON:
		return errors.Join(diff.CountLines(ctx), escape.JSON(h.Out, diff))
	case diff.Empty() && wholeFork:
		h.Request.notify(hint.Errorf("nothing has changed in the fork %s", in.Fork.Name))
		return nil
	case diff.Empty():
		h.Request.notify(unchanged(diff))
		return nil
	case h.Stat:
		return render.Stat(ctx, h.Out, diff.Report, style)
	default:
		return render.Patch(ctx, h.Out, diff.Report, style)
	}
}

func unchanged(diff *snapshot.Diff) hint.Message {
	notice := hint.Errorf("nothing has changed since session %d began", diff.Session.ID)
	if diff.Earlier != nil {
		return notice.Hint("an earlier session did change something: --session %d", diff.Earlier.ID)
	}
	return notice
}
