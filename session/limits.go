package session

import (
	"context"
	"fmt"
	"sync"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxVictims is how many are named at exit.
const maxVictims = 5

// victims are the processes that the kernel has killed for lack of memory.
type victims struct {
	limit int64
	log   *event.Log

	mu    sync.Mutex
	first []string
	count int
}

// add tells the agent, which would otherwise see only "Killed". The user
// is told at exit, since the agent has the terminal.
func (v *victims) add(victim nsbox.Victim) {
	name := "a process"
	if victim.PID != 0 {
		name = fmt.Sprintf("%q (PID %d)", victim.Name, victim.PID)
	}
	v.log.Add(event.Event{Kind: event.Killed, Text: v.outOfMemory(name) +
		". Run fewer jobs at once, free /tmp, or ask the user for a restart with a larger --memory"})
	v.mu.Lock()
	defer v.mu.Unlock()
	if v.count++; v.count <= maxVictims {
		v.first = append(v.first, name)
	}
}

func (v *victims) outOfMemory(names string) string {
	return fmt.Sprintf("out of memory: the kernel killed %s; the box's limit is %s", names, words.Size(v.limit))
}

func (v *victims) report(context.Context) (cleanUp, error) {
	return func(context.Context) {
		if v.count == 0 {
			return
		}
		names := words.Some(v.first)
		if more := v.count - maxVictims; more > 0 {
			names += fmt.Sprintf(" and %d more", more)
		}
		v.log.SayAtExit(hint.Errorf("%s", v.outOfMemory(names)).Hint("run fewer jobs at once, or give it more: --memory %s", words.Size(2*v.limit)))
	}, nil
}
