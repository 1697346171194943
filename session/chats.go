package session

import (
	"context"
	"fmt"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/session/internal/event"
)

// chatCopy copies the parts of the project's chats that cannot be mounted, into the sandbox home
// at the start and back at exit. It also knows the command that resumes the box's chat.
type chatCopy struct {
	live        *liveBox
	offerResume bool
	ready       time.Time              // what changes in the chats after this is the box's work
	noted       atomic.Pointer[string] // the command that the record has last
	named       atomic.Pointer[string] // the chat, as the agent's hook has it
}

// name takes the ID of the chat from the box. The user will paste it into a command, so it must not be a flag or shell code.
func (c *chatCopy) name(id string) {
	if id != "" && len(id) <= 64 && id[0] != '-' && strings.Trim(id, "0123456789abcdef-") == "" {
		c.named.Store(&id)
	}
}

func (c *chatCopy) copy(context.Context) (cleanUp, error) {
	p := c.live.plan()
	if p.Chats == nil || p.Call.NoProject {
		return nil, nil
	}
	c.live.log.Say(p.Chats.CopyIn())
	c.ready = time.Now()
	return func(context.Context) { c.live.log.SayAtExit(p.Chats.CopyOut(c.ready)) }, nil
}

// sayHowToResume comes after the other notices. An agent ends with its own command
// for going on, which would run it with no box, and often with no prompts.
func (c *chatCopy) sayHowToResume(context.Context) {
	if command := c.noteResume(); command != "" && c.offerResume && term.IsTerminal(0) && term.IsTerminal(1) {
		c.live.log.SayAtExit(fmt.Errorf("to resume inside the box, run: %s", command))
	}
}

// noteResume returns the command that continues the chat, if any, and puts it in the record in case nsbox is killed.
func (c *chatCopy) noteResume() string {
	p := c.live.plan()
	if !c.live.hasStarted() || !p.Request.Agent {
		return ""
	}
	chat := ""
	if p.Chats != nil {
		chat = p.Chats.Newest(c.ready)
	}
	if named := c.named.Load(); named != nil && chat == "" {
		chat = *named
	}
	command := p.ResumeCommand(chat)
	if noted := c.noted.Swap(&command); command != "" && (noted == nil || *noted != command) {
		c.live.log.Add(event.Event{Kind: event.Resumable, Text: command})
	}
	return command
}
