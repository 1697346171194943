package session

import (
	"cmp"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/journal"
	"github.com/nsbox/nsbox/session/internal/netlog"
)

// onNetEvent tells of a taken port at once, since the user's browser would
// reach another server. The rest waits, so as not to garble an agent's screen.
func (r *run) onNetEvent(e nsbox.NetEvent) {
	r.noteRefusal(e)
	if e.Kind == nsbox.NetPublished && r.entry != nil {
		r.entry.MarkNews()
	}
	r.ports.note(e)
	if r.network.Record(e) && e.Kind == nsbox.NetPortTaken {
		r.caller.notify(hint.Errorf("port %d of the box cannot appear on the host: %s", e.Port, e.Reason).
			Hint("%s", r.hintToMove(nsbox.PortMap{Host: cmp.Or(e.HostPort, e.Port), Box: e.Port})))
	}
}

// noteRefusal lets the user answer a refusal while the box runs.
func (r *run) noteRefusal(e nsbox.NetEvent) {
	switch {
	case e.Kind != nsbox.NetRefused || r.isQuiet(e):
	case e.Rule == "":
		r.journal.Add(journal.Event{Kind: journal.Refused, Text: "refused " + netlog.Address(e) + ": " + e.Reason})
	default:
		option, value := netlog.Grant(e)
		r.journal.Add(journal.Event{Kind: journal.Refused, Text: "refused " + netlog.Address(e), Option: option, Value: value, Waiting: true})
	}
}

func (r *run) reportNetwork() {
	notify := r.caller.notify
	var refused, options []string
	for _, e := range r.network.Problems {
		switch {
		case r.isQuiet(e):
		case e.Kind == nsbox.NetRefused && r.nowAllows(netlog.Grant(e)):
		case e.Kind == nsbox.NetLimit:
			notify(hint.Errorf("the network refused the box: %s", e.Reason))
		case e.Kind == nsbox.NetFailed && e.Host == "" && e.Port == 0:
			notify(hint.Errorf("%s", e.Reason))
		case e.Kind == nsbox.NetFailed:
			notify(hint.Errorf("cannot reach %s: %s", netlog.Address(e), e.Reason))
		case e.Kind == nsbox.NetRefused && e.Rule == "":
			notify(hint.Errorf("refused %s: %s", netlog.Address(e), e.Reason))
		case e.Kind == nsbox.NetRefused:
			option, value := netlog.Grant(e)
			refused, options = append(refused, netlog.Address(e)), append(options, "--"+option+" "+hostpath.Quote(value))
		}
	}
	if r.network.Dropped > 0 {
		notify(hint.Errorf("%d more refusals are not listed", r.network.Dropped).Hint("see %s", hostpath.Quote(r.network.Path)))
	}
	if len(refused) > 0 {
		notify(hint.Errorf("refused %s", strings.Join(refused, ", ")).Hint("allow what you trust: %s", strings.Join(options, " ")))
	}
	if r.network.Err != nil {
		notify(hint.Errorf("the log of connections is incomplete: %w", r.network.Err))
	}
}

// isQuiet reports whether e is the refusal of a host that the agent does without. The log
// still has it. If a command names that host, the work needs it. An SSH alias has
// a hint of its own.
func (r *run) isQuiet(e nsbox.NetEvent) bool {
	hosts, _ := allowlist.ParseHosts(r.Profile.QuietHosts) // loading the profile has checked them
	_, listed := hosts.Match(e.Host, e.Port)
	return e.Kind == nsbox.NetRefused && (listed && !e.Named || e.Rule != "" && r.missing.isAlias(e.Host))
}
