package session

import (
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
)

// History reads a project's earlier sessions and its forks, and plans to take sessions back. It prints nothing.
//
// If the process of a session in the project was killed, each method first does what the end of that session would
// have done: it holds the box's changes to files that start by themselves.
type History struct {
	// Request names the project, by its Profile, Project, Dir and Env. With the option "fork", the sessions are those
	// of that fork. Its callbacks are used as in a session.
	Request Request

	// Session is the ID of the session to work on. Zero means the latest session of a box. For an undo, it means the
	// latest of any kind.
	Session int
	// Turn, unless it is zero, limits the work to that turn of the session.
	Turn int
	// Paths, if there are any, limit the work to those files and folders. They may be globs.
	Paths []string
	// Markers makes an apply write conflicts into the files, as git does.
	Markers bool
}

// Record is a stored session: a run of a box, or a change that nsbox made to the project.
type Record struct {
	ID    int    `json:"id"`    // counts up from 1 in each project
	Kind  string `json:"kind"`  // "box", "undo", "revert" or "apply"
	Label string `json:"label"` // says what ran, for people to read

	Undoes     int    `json:"undoes,omitempty"`      // the session that an undo or a revert took back
	UndoesTurn int    `json:"undoes_turn,omitempty"` // the turn that it took back, or zero for the whole session
	Fork       string `json:"fork,omitempty"`        // the fork whose work an apply merged
	Profile    string `json:"profile,omitempty"`     // the profile of a box
	Worktree   string `json:"worktree,omitempty"`    // "worktrees/NAME" if a box ran in a linked worktree

	Started time.Time `json:"started,omitzero"`
	Ended   time.Time `json:"ended,omitzero"` // zero while the session runs, and if it was cut short
	Running bool      `json:"running"`
	Counts            // what had changed when the session ended

	// Only [History.Sessions] sets the remaining fields.
	Turns []Turn `json:"turns,omitempty"`
	Parts []Part `json:"parts,omitempty"`
	Box   string `json:"-"`             // the ID of its box, as [Session.ID] returns it, if that is known
	End   *End   `json:"end,omitempty"` // how its box ended, if that is known
}

// Counts are numbers of files, links and empty folders. Each path is in one of the counts.
type Counts struct {
	Changed int `json:"changed"`
	Added   int `json:"added"`
	Deleted int `json:"deleted"`
	Git     int `json:"git"`            // paths inside git directories
	User    int `json:"user,omitempty"` // paths that changed outside the agent's turns and tool calls
}

// Turn is the part of a session from one prompt to the moment when the agent stops.
type Turn struct {
	Turn  int       `json:"turn"`  // counts up from 1 in each session
	Label string    `json:"label"` // the start of the prompt, without control characters
	Time  time.Time `json:"time"`
}

// Part is a folder outside the project that a session's snapshots also cover.
type Part struct {
	ID   int    `json:"id"` // of the folder's own session
	Path string `json:"path"`
	Kind string `json:"kind"` // "git" for a git directory, "checkout" for another repository, or "chats"
}

func recordOf(s store.Session) Record {
	return Record{
		ID: s.ID, Kind: string(s.Kind), Label: s.Label,
		Undoes: s.Undoes, UndoesTurn: s.UndoesTurn, Fork: s.Fork, Profile: s.Profile, Worktree: s.Worktree,
		Started: s.Started, Ended: s.Ended, Running: s.Running, Counts: Counts(s.Counts),
	}
}

// Sessions returns the project's path and its sessions, newest first.
func (h *History) Sessions() (project string, all []Record, err error) {
	in, snapshots, _, err := h.open()
	if err != nil {
		return "", nil, err
	}
	stored, err := snapshots.Sessions()
	all = make([]Record, 0, len(stored))
	for _, s := range stored {
		r := recordOf(s.Session)
		for _, turn := range s.Turns {
			r.Turns = append(r.Turns, Turn{turn.Turn, turn.Label, turn.Time})
		}
		for _, part := range s.Parts {
			r.Parts = append(r.Parts, Part{part.ID, part.Path, string(part.Kind)})
		}
		if r.Box = s.Box; r.Box != "" {
			r.End = publicEnd(event.EndOf(in.State, r.Box))
		}
		all = append(all, r)
	}
	return in.Project.Path, all, err
}

// open finds the project, or the fork that the request names. It returns that folder's snapshots, and Paths made absolute.
func (h *History) open() (in stores, snapshots *snapshot.Store, paths []string, err error) {
	if name, err := h.Request.wish().ForkName(); err != nil {
		return in, nil, nil, err
	} else if name != "" {
		return h.openFork(name)
	}
	if in, err = beginHistory(h.Request); err != nil {
		return in, nil, nil, err
	}
	if err := findProjectWithSessions(in, h.Request); err != nil {
		return in, nil, nil, err
	}
	if paths, err = h.absolutePaths(in); err != nil {
		return in, nil, nil, err
	}
	snapshots, err = storeAfterBox(in, in.Project.Path)
	return in, snapshots, paths, err
}

// findProjectWithSessions sets the project to the one that was named. If none was, it takes the nearest folder that has
// sessions, from the current folder up to the top of its repository.
func findProjectWithSessions(in stores, request Request) error {
	if projectIsNamed(in.Inputs) {
		return in.FindProject()
	}
	request.notify(in.IgnoredProjectVariable())
	start := in.Cwd
	if start == "" && request.Dir == "" {
		// The box has deleted the current folder. $PWD is not safe: a link in the folder's place could lead to another project.
		link, _ := os.Readlink("/proc/self/cwd")
		start = strings.TrimSuffix(link, " (deleted)")
	}
	dir := nearestFolder(start, func(dir string) bool {
		sessions, err := snapshot.New(in.State, dir, snapshot.Options{}).Sessions()
		return len(sessions) > 0 || err != nil // the caller reports a store that cannot be read
	})
	if dir != "" {
		in.Cwd, in.Project = start, plan.Project{Path: dir}
		return nil
	}
	// An agent that is told "no snapshots" would tell the user that there is no way back.
	if box := in.Host.Getenv("NSBOX_BOX"); box != "" {
		return hint.Errorf("this is box %s, and a box cannot see the snapshots that were taken outside", box).Hint("run that command in another terminal of the host")
	}
	return in.FindProject()
}

// nearestFolder returns the first folder that matches, from dir up to the top of its repository. It returns "" if none does.
func nearestFolder(dir string, matches func(string) bool) string {
	for ; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if matches(dir) {
			return dir
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	return ""
}

// absolutePaths resolves Paths against the current folder, or against the project if the caller is outside it.
func (h *History) absolutePaths(in stores) ([]string, error) {
	base := in.Project.Path
	if hostpath.Within(base, in.Cwd) {
		base = in.Cwd
	}
	var paths []string
	for _, path := range h.Paths {
		if path == "" { // a script's unset variable must not stand for the whole project
			return nil, hint.Errorf("an empty argument is not a path").Hint("for the whole project, name no path")
		}
		path, _ = in.Absolute(path, base) // it fails only for an empty base
		path = filepath.Clean(path)
		if !hostpath.Within(in.Project.Path, path) {
			// The path may still lead into the project, as it does through a /home that is a link.
			path = filepath.Join(in.Real(filepath.Dir(path)), filepath.Base(path))
		}
		paths = append(paths, path)
	}
	return paths, nil
}
