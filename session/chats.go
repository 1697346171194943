package session

import (
	"context"
	"time"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// copyChats brings in, and takes back, the parts of the project's chats that no mount covers.
func (r *run) copyChats(context.Context) (cleanUp, error) {
	if r.Chats == nil || r.Call.NoProject {
		return nil, nil
	}
	r.caller.notify(r.Chats.CopyIn())
	r.chatsReady = time.Now()
	return func(context.Context) { r.repairs = append(r.repairs, r.Chats.CopyOut(r.chatsReady)) }, nil
}

// offerResume has the last word on the screen. An agent ends with its own command
// for going on, which would run it with no box, and often with no prompts.
func (r *run) offerResume(context.Context) (cleanUp, error) {
	return func(context.Context) {
		if r.built == nil || !r.Request.Agent || !r.caller.ownsProcess() || !term.IsTerminal(0) || !term.IsTerminal(1) {
			return
		}
		chat := ""
		if r.Chats != nil {
			chat = r.Chats.Newest(r.chatsReady)
		}
		if command := r.current().ResumeCommand(chat); command != "" {
			r.caller.notify(hint.Errorf("this resumes the chat in the same box; %s's own command would run outside it", r.Profile.Name).Hint("%s", command))
		}
	}, nil
}
