package session

import (
	"context"

	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// steps returns what readies the box, in order. The steps complete spec with what a
// plan cannot know: callbacks, and the ports of their own servers.
//
// Their clean-ups run in reverse, so those that protect the host come last here.
func (s *Session) steps(p *plan.Plan, spec *nsbox.Spec) []step {
	live, log := s.live, s.log
	claims := &claims{live: live}
	missing := &missingKeys{live: live, log: log}
	chats := &chatCopy{live: live, log: log, offerResume: s.caller.ownsProcess()}
	recorder := &recorder{plan: p, log: log, stores: stores{p.Inputs, s.caller.Progress}, interruptibly: s.interruptibly}
	network := &network{live: live, log: log, inbox: s.inbox, missing: missing}
	covers := &covers{live: live, log: log, inbox: s.inbox}
	guard := &guard{live: live, log: log, inbox: s.inbox, covers: covers}
	holder := &holder{live: live, inbox: s.inbox, interruptibly: s.interruptibly}
	grants := &grants{live: live, log: log, inbox: s.inbox, claims: claims, holder: holder, network: network, covers: covers, guard: guard}
	victims := &victims{limit: p.Spec.Memory, log: log}
	recorder.passed = guard.passed

	spec.Network.OnEvent = network.onEvent
	spec.KillFirst, spec.OnOutOfMemory = true, victims.add
	suspension := suspension{live: live, log: log, holder: holder, guard: guard, covers: covers, grants: grants, ownsProcess: s.caller.ownsProcess()}
	spec.PauseWithCaller, spec.OnSuspend, spec.OnResume = true, suspension.begin, func() { suspension.end(s.ctx) }

	return []step{
		chats.sayHowToResume,
		makeMissingConfig(p),
		recordProjectVariable(p),
		serveControl(controller{live: live, grants: grants, network: network, guard: guard, covers: covers}, log),
		suspension.watchShortStops,
		claims.register,
		serveChannel(live, log, &recorder.turns, missing, covers),
		serveKeys(live, log, spec),
		makeHome(p, log),
		recorder.reportFork,
		recorder.takeSnapshots,
		missing.report,
		network.report,
		holder.start,
		chats.copy,
		syncLogins(p, log),
		guard.start,
		covers.start,
		(&newSecrets{covers: covers, holder: holder}).start,
		victims.report,
	}
}

// interruptibly lets a signal end a long piece of a clean-up.
func (s *Session) interruptibly(ctx context.Context, work func(context.Context) error) error {
	s.log.Flush() // the user should not wait for what is known already
	return interruptibly(ctx, s.signals, endingSignals[1:], work)
}
