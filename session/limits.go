package session

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/event"
	"github.com/nsbox/nsbox/session/internal/words"
)

// victims counts the processes that the kernel has killed for lack of memory.
type victims struct {
	limit int64
	log   *event.Log
	count atomic.Int32
}

// add tells the agent, which would otherwise see only "Killed". The user
// is told at exit, since the agent has the terminal.
func (v *victims) add(nsbox.Victim) {
	v.log.Add(event.Event{Kind: event.Killed, Text: v.outOfMemory(1) +
		". Run fewer jobs at once, free /tmp, or ask the user for a restart with a larger --memory"})
	v.count.Add(1)
}

func (v *victims) outOfMemory(count int32) string {
	killed := "a process"
	if count > 1 {
		killed = fmt.Sprint(count, " processes")
	}
	return fmt.Sprintf("out of memory: the kernel killed %s; the box's limit is %s", killed, words.Size(v.limit))
}

func (v *victims) report(context.Context) (cleanUp, error) {
	return func(context.Context) {
		if count := v.count.Load(); count > 0 {
			v.log.SayAtExit(hint.Errorf("%s", v.outOfMemory(count)).Hint("run fewer jobs at once, or give it more: --memory %s", words.Size(2*v.limit)))
		}
	}, nil
}
