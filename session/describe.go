package session

import (
	"context"
	"os"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/explain"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// Policy is what a session would do, with secrets masked.
type Policy struct {
	Profile  string     `json:"profile"`
	Project  string     `json:"project"` // empty for a call that needs no project, such as --version
	Dir      string     `json:"dir"`
	Command  []string   `json:"command"`
	Settings []Setting  `json:"settings"`
	Mounts   []PathRule `json:"mounts"` // in the order in which they are applied
	Copies   []PathRule `json:"copies"` // the files that are copied into the sandbox home
	Env      []Setting  `json:"env"`
	Notes    []string   `json:"notes"`
}

// Setting is an option or a variable of a box. Its Origin is the file and line, or the flag, that set it.
type Setting struct {
	Name   string `json:"name"`
	Value  string `json:"value"`
	Origin string `json:"origin"`
}

// PathRule says what a box has at a path.
type PathRule struct {
	// Kind is ro, rw, tmpfs, ro-tmpfs, proc, dev, link, dir, file, hidden or
	// pinned; for a copy it is seed, fresh or login.
	Kind   string `json:"kind"`
	Target string `json:"target"`
	Source string `json:"source,omitempty"`
	Origin string `json:"origin"`
}

// Describe returns what [Run] would do, and changes nothing.
func Describe(request Request) (*Policy, error) {
	p, err := request.plan()
	if err != nil {
		return nil, err
	}
	policy := &Policy{
		Profile: p.Profile.Name, Project: p.Project.Path, Dir: p.Spec.Dir, Command: p.ShownCommand(),
		Copies: []PathRule{}, Notes: []string{},
	}
	for _, rule := range p.Rules {
		policy.Settings = append(policy.Settings, Setting(rule))
	}
	for _, note := range p.Notes {
		policy.Notes = append(policy.Notes, hint.Line(note))
	}
	if p.Spec.Hostname != "" {
		policy.Settings = append(policy.Settings, Setting{"hostname", p.Spec.Hostname, p.ByProfile()})
	}
	for _, e := range p.Tree {
		if _, err := os.Stat(e.Source); e.Optional && safefs.Missing(err) && e.Target != guest.Channel {
			continue // the engine skips an optional mount whose source is missing
		}
		policy.Mounts = append(policy.Mounts, PathRule{e.KindName(), e.Target, e.Source, e.Origin.Text})
	}
	for _, c := range p.HomePlan.Copies {
		policy.Copies = append(policy.Copies, PathRule{string(c.Kind), c.Target, c.Source, p.ByProfile()})
	}
	for _, v := range p.Env.Variables {
		policy.Env = append(policy.Env, Setting{v.Name, v.Shown(), v.Origin})
	}
	for _, r := range p.Requests {
		policy.Notes = append(policy.Notes, "a start would ask: "+r.Text)
	}
	if p.Refusal != nil {
		policy.Notes = append(policy.Notes, hint.Line(p.Refusal))
	}
	if p.Spec.Network.Mode == nsbox.NetHost && !nsbox.Supported().Scopes {
		policy.Notes = append(policy.Notes, explain.NoScopes)
	}
	if p.Spec.NoNesting && !nsbox.Supported().LaterSockets {
		policy.Notes = append(policy.Notes, explain.NoLaterSockets)
	}
	return policy, nil
}

// Answer says what a box has of a path, a program, a variable or a host.
type Answer struct {
	Kind    string `json:"kind"` // "path", "program", "variable" or "host"
	Subject string `json:"subject"`
	Verdict string `json:"verdict"`          // in words, such as "not visible"
	Rule    string `json:"rule"`             // what decided that
	Change  string `json:"change,omitempty"` // the option that would change it
}

// Why says what the box that [Run] would build has of each subject. A subject that could be several things, such as a
// file and a program, gets an answer for each.
func Why(request Request, subjects ...string) (all []Answer, err error) {
	if err := finishKilledSessions(request); err != nil {
		return nil, err
	}
	p, err := request.plan()
	if err != nil {
		return nil, err
	}
	for _, subject := range subjects {
		answers, err := explain.Why(p, subject)
		if err != nil {
			return nil, err
		}
		for _, a := range answers {
			all = append(all, Answer(a))
		}
	}
	running, _ := boxes.List(p.State) // a failure costs only the notices
	for _, box := range boxes.Around(running, p.Project.Path) {
		request.notify(askRunningBox(box, subjects))
	}
	return all, nil
}

// askRunningBox returns a notice that says how to ask a running box, which has options and grants of its own.
func askRunningBox(box boxes.Box, subjects []string) error {
	command := "nsbox exec --box " + box.ID + " /.nsbox/bin/nsbox why --"
	for _, subject := range subjects {
		command += " " + hostpath.Quote(subject)
	}
	return hint.Errorf("this is about a new box, not the running %s (%s)", box.ID, box.Profile).Hint("ask that one: %s", command)
}

// Check is one thing that [Doctor] looked at.
type Check struct {
	Name   string `json:"name"`
	Status string `json:"status"` // "on", "unavailable", "ok", "absent", "warning" or "failed"
	Detail string `json:"detail"`
	Hint   string `json:"hint,omitempty"` // what the user can do about it

	// Agent is the agent that the check is about, if any. Topic is then empty for its install, or else "CA files", "login",
	// "chats" or "home". The topic of a shim is "shim".
	Agent string `json:"-"`
	Topic string `json:"-"`
}

// Doctor starts real boxes to see which protections this host has, and looks at
// each agent. It reports whether a box works.
func Doctor(ctx context.Context, request Request) (checks []Check, works bool) {
	_ = finishKilledSessions(request) // an interrupt ends only its question
	found, works := explain.Doctor(ctx, request.host(), request.wish())
	for _, c := range found {
		checks = append(checks, Check(c))
	}
	return checks, works
}
