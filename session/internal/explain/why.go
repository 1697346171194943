// Package explain says why a box has a thing or lacks it, why a start failed, and what this machine supports.
package explain

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/plan"
)

// Answer says what a box has of a path, a program, a variable or a host.
type Answer struct {
	Kind    string `json:"kind"` // one of those four words
	Subject string `json:"subject"`
	Verdict string `json:"verdict"`
	Rule    string `json:"rule"`             // what decided
	Change  string `json:"change,omitempty"` // the option that changes it
}

// String returns the answer as the lines that nsbox why prints inside a box.
func (a Answer) String() string {
	text := fmt.Sprintf("%s %s: %s\n  rule:   %s\n", a.Kind, escape.Text(a.Subject), escape.Text(a.Verdict), escape.Text(a.Rule))
	if a.Change != "" {
		text += "  change: " + escape.Text(a.Change) + "\n"
	}
	return text
}

// box is a plan that is being explained.
type box struct{ *plan.Plan }

// Why returns an answer for each thing that the subject could be: a path, a program, a variable or a host.
func Why(planned *plan.Plan, subject string) ([]Answer, error) {
	p := box{planned}
	if answer, ok := p.whyNesting(subject); ok {
		return []Answer{answer}, nil
	}
	if _, rest, isURL := strings.Cut(subject, "://"); isURL {
		rest, _, _ = strings.Cut(rest, "/")
		return []Answer{p.whyHost(rest[strings.LastIndexByte(rest, '@')+1:])}, nil
	}
	name, isVariable := strings.CutPrefix(subject, "$")
	if isVariable {
		return []Answer{p.whyVariable(name)}, nil
	}
	path, err := p.Absolute(subject, p.Cwd)
	if err != nil {
		return nil, err
	}
	if strings.Contains(subject, "/") || subject == "~" || strings.HasPrefix(subject, ".") {
		return []Answer{p.whyPath(path)}, nil
	}

	var answers []Answer
	if _, err := os.Lstat(path); err == nil {
		answers = append(answers, p.whyPath(path))
	}
	if program, installed := p.whyProgram(subject); installed {
		answers = append(answers, program)
	}
	_, isSet := p.Host.LookupEnv(subject)
	isKnown := isSet || p.Env.Find(subject) != nil || slices.Contains(p.Env.Unloaded, subject)
	looksLikeOne := envfile.ValidName(subject) && subject == strings.ToUpper(subject)
	if isKnown || looksLikeOne && len(answers) == 0 {
		answers = append(answers, p.whyVariable(subject))
	}
	if len(answers) > 0 {
		return answers, nil
	}
	named := subject == "localhost" || slices.Contains(p.Spec.Network.Allow, subject)
	if guest.IsFileName(subject) && !named {
		return []Answer{p.whyPath(path)}, nil
	}
	if _, _, err := allowlist.SplitHost(subject); err == nil && (strings.ContainsAny(subject, ".:") || named) {
		return []Answer{p.whyHost(subject)}, nil
	}
	program, _ := p.whyProgram(subject)
	return []Answer{program}, nil
}

func (p box) whyVariable(name string) Answer {
	a := Answer{Kind: "variable", Subject: name, Verdict: "not set in the box"}
	_, onHost := p.Host.LookupEnv(name)
	switch v := p.Env.Find(name); {
	case v != nil:
		a.Verdict, a.Rule, a.Change = "set to "+v.Shown(), v.Origin, "--env "+hostpath.Quote(name+"=VALUE")
	case slices.Contains(p.Env.Unloaded, name):
		a.Rule, a.Change = "only keys load from "+p.Profile.EnvFile+" unasked", p.AgentFileOption()
	case onHost && p.Spec.Network.Mode.Relayed() && allowlist.IsProxyVariable(name):
		a.Rule, a.Change = "nsbox uses the proxy for the box", "--net host"
	case onHost:
		a.Rule, a.Change = "only listed variables pass", "--env "+hostpath.Quote(name)
	default:
		a.Rule, a.Change = "it is not set outside either", "--env "+hostpath.Quote(name+"=VALUE")
	}
	return a
}

func (p box) whyHost(subject string) Answer {
	mode := config.Net.Last(p.Layers)
	a := Answer{Kind: "host", Subject: subject, Verdict: "not reachable", Rule: fmt.Sprintf("net %s (%s)", mode.Value, mode.Origin)}
	host, port, err := allowlist.SplitHost(subject)
	if err != nil {
		a.Rule = err.Error()
		return a
	}
	n := p.Spec.Network
	local, withNetwork := isLoopback(host), ""
	if n.Mode == nsbox.NetNone {
		withNetwork = "--net allow "
	}
	hosts, _ := allowlist.ParseHosts(n.Allow) // the plan has checked them
	rule, allowed := hosts.Match(host, port)
	switch {
	case n.Mode == nsbox.NetHost:
		a.Verdict, a.Change = "reachable", "--net public"
	case local && slices.Contains(n.HostPorts, port):
		a.Verdict, a.Rule = "reachable", p.originOf("host-port", fmt.Sprint(port))
	case n.Mode == nsbox.NetPublic && !local && (!allowed || rule.Wildcard):
		return whyPublic(a, host, port)
	case allowed:
		a.Verdict = "reachable on port " + strings.ReplaceAll(strings.Trim(fmt.Sprint(hosts.Ports(host)), "[]"), " ", ", ")
		a.Rule = p.originOf("allow-host", rule.Entry)
	case local && port == 0:
		a.Change = withNetwork + "--host-port PORT"
	case local:
		a.Change = fmt.Sprint(withNetwork, "--host-port ", port)
	default:
		a.Change = "--allow-host " + hostpath.Quote(allowlist.HostEntry(host, port))
	}
	return a
}

func (p box) originOf(name, value string) string {
	for _, s := range p.Rules {
		if s.Name == name && strings.TrimSpace(s.Value) == value {
			return fmt.Sprintf("%s %s (%s)", name, value, s.Origin)
		}
	}
	return name + " " + value
}
