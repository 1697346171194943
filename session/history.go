package session

import (
	"io"
	"path/filepath"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// History looks back on a project's sessions, and takes them back.
type History struct {
	Request Request // its Profile, Project, Dir, Env, Notify and Progress count

	Session int      // zero means the latest of a box or, for an undo, the latest of any kind
	Turn    int      // unless it is zero, this turn of that session stands in for it
	Paths   []string // if any, only these are compared; they may be globs
	Markers bool     // an apply writes conflicts into the files, as git does

	// Out, if set, gets the list of what is about to be done, in text that is safe on a terminal.
	Out   io.Writer
	JSON  bool
	Color bool
}

// Select sets Session and Turn from an ID such as 12 or 12.3.
func (h *History) Select(text string) error {
	id, err := config.ParseSession(text)
	if err != nil {
		return hint.Errorf("%q is not the ID of a session or a turn", text).Hint("%v, such as 12 or 12.3", err)
	}
	h.Session, h.Turn = id.Session, id.Turn
	return nil
}

func (h *History) query(paths []string) snapshot.Query {
	return snapshot.Query{ID: h.Session, Turn: h.Turn, Paths: paths}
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

// Record is a stored session, with its Kind, its Turns, its Parts and the counts of what it changed.
type Record = store.Record

// Sessions returns the project's path and its sessions, newest first.
func (h *History) Sessions() (project string, all []Record, err error) {
	in, snapshots, _, err := h.open()
	if err != nil {
		return "", nil, err
	}
	all, err = snapshots.Sessions()
	return in.Project.Path, all, err
}
