package session

import (
	"context"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
)

// repositories gives a box its way to the git directories that it must not write directly.
type repositories struct {
	live  *liveBox
	log   *event.Log
	inbox *inbox
	spec  *nsbox.Spec
}

func (g *repositories) start(context.Context) (cleanUp, error) {
	p := g.live.plan()
	if p.Git == nil || len(p.Git.Guarded) == 0 {
		return nil, nil
	}
	return nil, nil
}

// refMoved records that the box moved a ref. An empty value stands for a ref that does not exist.
func (g *repositories) refMoved(gitDir, name, from, to string) {
	g.log.Add(event.Event{Kind: event.RefMoved, Subject: name, Ref: &event.Ref{Repository: gitDir, From: from, To: to}})
}
