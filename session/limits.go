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

// reportOutOfMemory has the kernel kill the box's processes first when memory runs out. The agent, which would
// otherwise see only "Killed", hears of each at once. The user is told at exit, since the agent has the terminal.
func reportOutOfMemory(log *event.Log, spec *nsbox.Spec) step {
	var killed atomic.Int32
	cause := func(what string) string {
		return fmt.Sprintf("out of memory: the kernel killed %s; the box's limit is %s", what, words.Size(spec.Memory))
	}
	spec.KillFirst = true
	spec.OnOutOfMemory = func(nsbox.Victim) {
		log.Add(event.Event{Kind: event.Killed, Text: cause("a process") + ". Run fewer jobs at once, free /tmp, or ask the user for a restart with a larger --memory"})
		killed.Add(1)
	}
	return atExit(func(context.Context) {
		count, what := killed.Load(), "a process"
		if count > 1 {
			what = fmt.Sprint(count, " processes")
		}
		if count > 0 {
			log.SayAtExit(hint.Errorf("%s", cause(what)).Hint("run fewer jobs at once, or give it more: --memory %s", words.Size(2*spec.Memory)))
		}
	})
}
