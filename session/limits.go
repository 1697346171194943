package session

import (
	"fmt"
	"sync"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/words"
)

// maxVictims is how many are named at exit.
const maxVictims = 5

// victims are the processes that the kernel has killed for lack of memory.
type victims struct {
	mu    sync.Mutex
	first []string
	count int
}

// onOutOfMemory tells the agent, which would otherwise see only "Killed". The user
// is told at exit, since the agent has the terminal.
func (r *run) onOutOfMemory(v nsbox.Victim) {
	name := "a process"
	if v.PID != 0 {
		name = fmt.Sprintf("%q (PID %d)", v.Name, v.PID)
	}
	r.journal.Add(journal.Event{Kind: journal.Killed, Text: r.outOfMemory(name) +
		". Run fewer jobs at once, free /tmp, or ask the user for a restart with a larger --memory"})
	r.victims.mu.Lock()
	defer r.victims.mu.Unlock()
	if r.victims.count++; r.victims.count <= maxVictims {
		r.victims.first = append(r.victims.first, name)
	}
}

func (r *run) outOfMemory(names string) string {
	return fmt.Sprintf("out of memory: the kernel killed %s; the box's limit is %s", names, words.Size(r.Spec.Memory))
}

// reportVictims comes after the box has ended.
func (r *run) reportVictims() {
	if r.victims.count == 0 {
		return
	}
	names := words.Some(r.victims.first)
	if more := r.victims.count - maxVictims; more > 0 {
		names += fmt.Sprintf(" and %d more", more)
	}
	r.repairs = append(r.repairs, hint.Errorf("%s", r.outOfMemory(names)).Hint("run fewer jobs at once, or give it more: --memory %s", words.Size(2*r.Spec.Memory)))
}
