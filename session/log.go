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

// Story says how a session was started, what happened in it and how it ended.
type Story = event.Story

// End is the status with which a session ended, and its cause.
type End = event.End

// Log returns the story of a box with that ID. Without one it is that of Session, or else of the project's
// latest box, which need not have taken a snapshot. If each is not nil, it gets every event as JSON.
func (h *History) Log(box string, each func(encoded []byte)) (*Story, error) {
	in, err := beginHistory(h.Request)
	if err != nil {
		return nil, err
	}
	folder, found := in.Cwd, true
	if in.projectIsNamed() {
		if err := in.FindProject(); err != nil {
			return nil, err
		}
		folder = in.Project.Path
	}
	if h.Session != 0 {
		box, err = h.boxOfSession()
	} else if box == "" {
		box, found = event.Latest(in.State, func(start event.Start) bool {
			return start.Project != "" && !start.Aside && hostpath.Within(start.Project, folder)
		})
	}
	if err != nil {
		return nil, err
	}
	if !found {
		return nil, hint.Errorf("no box has run in %q", folder).Hint("run this in the project, or add --project DIR")
	}
	missing := hint.Errorf("there is no record of a box called %q", box).Hint("nsbox sessions lists the sessions; about the latest 1,000 keep their record")
	if strings.Contains(box, "/") {
		return nil, missing
	}
	story, err := event.ReadStory(in.State, box, each)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, missing
	}
	return story, err
}

func (h *History) boxOfSession() (string, error) {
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

// Ends returns how the box of each of these sessions ended, or nil where that is not known.
func (h *History) Ends(sessions []Record) []*End {
	ends := make([]*End, len(sessions))
	if in, err := beginHistory(h.Request); err == nil {
		for i, r := range sessions {
			if r.Box != "" {
				ends[i] = event.EndOf(in.State, r.Box)
			}
		}
	}
	return ends
}
