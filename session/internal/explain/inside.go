package explain

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// Inside answers a question that a box asks about itself. It goes by the plan
// alone and looks at no file, so the box learns nothing of what the host has.
// For the same reason it names no rule's origin.
func Inside(planned *plan.Plan, question guest.Request) Answer {
	p, subject := box{planned}, question.Text
	a := Answer{Kind: string(question.Op), Subject: subject}
	restart := func(option string) string { return "ask the user to start the box again with " + option }
	switch question.Op {
	case guest.WhyPath:
		return p.pathInside(filepath.Join("/", subject))
	case guest.WhyHost:
		return p.hostInside(subject)
	case guest.WhyVariable:
		name, isSet := strings.CutSuffix(subject, "=")
		a.Subject, a.Verdict, a.Rule = name, "set", "it is in this process's environment"
		if !isSet {
			a.Verdict, a.Rule, a.Change = "not set in the box", "only listed variables pass", restart("--env "+hostpath.Quote(name))
		}
	case guest.WhyProgram:
		switch nesting, nests := p.whyNesting(filepath.Base(subject)); {
		case nests:
			a, a.Change = nesting, restart(nesting.Change)
		case filepath.IsAbs(subject):
			a.Subject, a.Verdict, a.Rule = filepath.Base(subject), "runnable as "+subject, "it is on the box's PATH"
		case p.Allowlist.Value:
			a.Verdict, a.Rule, a.Change = "not runnable", "it is not on the allowlist", restart("--bin "+hostpath.Quote(subject))
		default:
			a.Verdict, a.Rule, a.Change = "not runnable", "it is not on the box's PATH, which follows the user's", "ask the user to install it, outside the box"
		}
	}
	return a
}

func (p box) askFor(arguments string) string {
	return "ask the user to run, outside the box: " + p.AllowCommand(arguments)
}

func (p box) pathInside(path string) Answer {
	a := Answer{Kind: "path", Subject: path, Verdict: "not shown to the box, whether or not the user has it", Rule: "no rule shows it",
		Change: p.askFor("--ro " + hostpath.Quote(path))}
	e := p.Tree.Deciding(path)
	if e == nil {
		return a
	}
	a.Rule = e.KindName() + " " + e.Target
	switch isHosts := e.Kind == mounts.KindBind && !p.Layout.IsHome(e.Mount); {
	case e.Origin.Kind == layout.Secrets:
		a.Verdict, a.Change = maskedVerdict, p.askFor(p.RevealOption(e.Target).String())
	case e.Kind == mounts.KindHidden && e.Origin.Kind != layout.Repository:
		a.Verdict, a.Change = "hidden on purpose", ""
	case e.Origin.Kind != layout.Other || hostpath.Within(guest.Dir, path):
		a.Verdict, a.Change = "read-only on purpose", ""
	case isHosts && e.Writable:
		a.Verdict, a.Change = "writable, and the same as outside", ""
	case isHosts:
		a.Verdict, a.Change = "read-only", p.askFor("--rw "+hostpath.Quote(path))
	case e.Kind == mounts.KindProc:
		a.Verdict, a.Change = "the box has its own "+e.Target, ""
	case e.Writable || e.Kind == mounts.KindDev:
		a.Verdict = "the box has its own " + e.Target + ", and what the user has there is not shown"
	}
	return a
}

func (p box) hostInside(subject string) Answer {
	a := Answer{Kind: "host", Subject: subject, Verdict: "not reachable", Rule: "net " + config.Net.Last(p.Layers).Value}
	host, port, err := allowlist.SplitHost(subject)
	if err != nil {
		a.Rule = err.Error()
		return a
	}
	outside := p.whyHost(subject)
	switch a.Verdict = outside.Verdict; {
	case p.Spec.Network.Mode == nsbox.NetNone:
		a.Change = "ask the user to start the box again with " + outside.Change
	case p.Spec.Network.Mode == nsbox.NetHost || outside.Change == "":
	case isLoopback(host) && port == 0:
		a.Change = p.askFor("--host-port PORT")
	case isLoopback(host):
		a.Change = p.askFor(fmt.Sprint("--host-port ", port))
	default:
		a.Change = p.askFor(hostpath.Quote(allowlist.HostEntry(host, port)))
	}
	return a
}

func isLoopback(host string) bool {
	return host == "localhost" || host == "::1" || strings.HasPrefix(host, "127.")
}
