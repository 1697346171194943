package session

import (
	"errors"
	"io/fs"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Log is the record of a box: how it was started, what happened in it, and how it ended.
type Log struct {
	Box     string         // the box's ID
	Events  []Event        // the latest 100 of each kind, oldest first
	LeftOut map[string]int // how many earlier events of each kind are not in Events
	Running bool
	End     *End   // nil while the box runs, and if the process of its session was killed
	Resume  string // the shell command that continues the chat, if there is one
}

// Log reads the record of the box with that ID. An empty ID means the box of Session, or else the project's latest box,
// which need not have taken a snapshot. If each is not nil, it gets every event of the record as JSON.
func (h *History) Log(box string, each func(encoded []byte)) (*Log, error) {
	in, err := beginHistory(h.Request)
	if err == nil && box == "" {
		box, err = h.findBox(in)
	}
	if err != nil {
		return nil, err
	}
	missing := hint.Errorf("there is no record of a box called %q", box).Hint("nsbox sessions lists the sessions; about the latest 1,000 keep their record")
	if strings.Contains(box, "/") {
		return nil, missing
	}
	story, err := event.ReadStory(in.State, box, each)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	} else if err != nil {
		return nil, err
	}
	log := &Log{Box: box, LeftOut: map[string]int{}, Running: story.Running, End: publicEnd(story.End), Resume: story.Resume}
	for _, e := range story.Events {
		log.Events = append(log.Events, publicEvent(e))
	}
	for kind, count := range story.LeftOut {
		log.LeftOut[string(kind)] = count
	}
	return log, nil
}

// findBox returns the ID of the box of Session, or else that of the project's latest box.
func (h *History) findBox(in stores) (string, error) {
	if h.Session != 0 {
		_, all, err := h.Sessions()
		if err != nil {
			return "", err
		}
		at := slices.IndexFunc(all, func(r Record) bool { return r.ID == h.Session })
		if at < 0 || all[at].Box == "" {
			return "", hint.Errorf("%d is no session of a box, or one from before records were kept", h.Session).Hint("nsbox sessions lists them")
		}
		return all[at].Box, nil
	}
	folder := in.Cwd
	if projectIsNamed(in.Inputs) {
		if err := in.FindProject(); err != nil {
			return "", err
		}
		folder = in.Project.Path
	}
	box, found := event.Latest(in.State, func(start event.Start) bool {
		return start.Project != "" && !start.Aside && hostpath.Within(start.Project, folder)
	})
	if !found {
		return "", hint.Errorf("no box has run in %q", folder).Hint("run this in the project, or add --project DIR")
	}
	return box, nil
}
