package session

import (
	"fmt"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// masked stands for a value that may be a secret.
const masked = "***"

// Policy is what a session would do, with secrets masked.
type Policy struct {
	Profile  string     `json:"profile"`
	Project  string     `json:"project"` // empty for a call that needs none
	Dir      string     `json:"dir"`
	Command  []string   `json:"command"`
	Settings []Setting  `json:"settings"`
	Mounts   []PathRule `json:"mounts"` // in the order in which they are applied
	Copies   []PathRule `json:"copies"` // into the sandbox home
	Env      []Setting  `json:"env"`
	Notes    []string   `json:"notes"`
}

// Setting is an option or a variable.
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

// rule notes an option. It runs at every start, so it only formats.
func (p *plan) rule(name string, value any, origin string) {
	p.rules = append(p.rules, Setting{name, fmt.Sprint(value), origin})
}

func planOnly(request Request) (*plan, error) {
	in, err := gather(request)
	if err != nil {
		return nil, err
	}
	return newPlan(in)
}

// Describe returns what [Run] would do, and changes nothing.
func Describe(request Request) (*Policy, error) {
	p, err := planOnly(request)
	if err != nil {
		return nil, err
	}
	policy := &Policy{
		Profile: p.profile.Name, Project: p.project.path, Dir: p.spec.Dir, Command: maskArguments(p.command),
		Settings: p.rules, Copies: []PathRule{}, Notes: append([]string{}, p.notes...),
	}
	if p.spec.Hostname != "" {
		policy.Settings = append(policy.Settings, Setting{"hostname", p.spec.Hostname, p.byProfile()})
	}
	for _, e := range p.tree {
		policy.Mounts = append(policy.Mounts, PathRule{kindOf(e), e.Target, e.Source, e.Origin})
	}
	for _, c := range p.homePlan.Copies {
		policy.Copies = append(policy.Copies, PathRule{string(c.Kind), c.Target, c.Source, p.byProfile()})
	}
	for _, v := range p.env.variables {
		policy.Env = append(policy.Env, Setting{v.name, v.shown(), v.origin})
	}
	for _, skip := range p.homePlan.Skipped {
		policy.Notes = append(policy.Notes, fmt.Sprintf("%q is left out: %s", skip.Path, skip.Reason))
	}
	if !nsbox.Supported().Scopes {
		policy.Notes = append(policy.Notes, noScopes)
	}
	return policy, nil
}

const noScopes = "this kernel has no Landlock scopes (Linux 6.12), so with --net host the box reaches the host's abstract sockets"

func kindOf(e layout.Entry) string {
	switch {
	case e.Kind == mounts.KindBind && e.Writable:
		return "rw"
	case e.Kind == mounts.KindTmpfs && !e.Writable:
		return "ro-tmpfs"
	}
	return [...]string{
		mounts.KindBind: "ro", mounts.KindTmpfs: "tmpfs", mounts.KindProc: "proc", mounts.KindDev: "dev", mounts.KindSymlink: "link",
		mounts.KindDir: "dir", mounts.KindFile: "file", mounts.KindHidden: "hidden", mounts.KindPinned: "pinned",
	}[e.Kind]
}

func (v variable) shown() string {
	if !v.plain {
		return masked
	}
	if strings.HasSuffix(strings.ToLower(v.name), "_proxy") {
		return withoutPassword(v.value)
	}
	return v.value
}

// withoutPassword masks the user and the query of a URL, which need not be a valid one.
func withoutPassword(url string) string {
	if at := strings.LastIndexByte(url, '@'); at >= 0 {
		scheme, _, found := strings.Cut(url[:at], "://")
		if url = masked + url[at:]; found {
			url = scheme + "://" + url
		}
	}
	if before, _, found := strings.Cut(url, "?"); found {
		return before + "?" + masked
	}
	return url
}

// secretFlag reports whether the value of a flag, such as --api-key, may be a secret.
func secretFlag(flag string) bool {
	return flag == "-H" || strings.HasPrefix(flag, "--") &&
		slices.ContainsFunc([]string{"key", "token", "secret", "password", "header"}, func(end string) bool { return strings.HasSuffix(flag, end) })
}

func maskArguments(command []string) []string {
	args := slices.Clone(command)
	for i, arg := range command {
		flag, _, joined := strings.Cut(arg, "=")
		switch {
		case !secretFlag(flag):
		case joined:
			args[i] = flag + "=" + masked
		case i+1 < len(args):
			args[i+1] = masked
		}
	}
	return args
}
