package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// maxSaid keeps a project's settings from flooding the terminal.
const maxSaid = 10

// Difference is a part of the user's set-up that the box lacks.
type Difference struct {
	hint.Message
	Unsafe bool // a safety measure is off, or the agent cannot reach the chosen provider
	Asked  bool // it is a request, so a start makes no note of it
}

func (p *planner) differ(unsafe bool, message hint.Message) {
	if !slices.ContainsFunc(p.Differences, func(d Difference) bool { return d.Cause.Error() == message.Cause.Error() }) {
		p.Differences = append(p.Differences, Difference{Message: message, Unsafe: unsafe})
	}
}

// sayDifferences is the last step. It notes each difference, or refuses the start.
func (p *planner) sayDifferences() error {
	p.sayNamed()
	p.checkRootPolicy()
	p.checkServerPolicy()
	p.checkProviders()
	p.sayUnsharedChats()
	for _, t := range p.typedInVain {
		if _, shown := p.Layout.Reach(t.path); !shown {
			p.differ(false, hint.Errorf("%q (%s) stays out of the box: %s", t.path, t.flag, t.why).
				Hint("if you mean it, add --%s %s", t.option, hostpath.Quote(t.path)))
		}
	}
	for _, skip := range p.HomePlan.Skipped {
		if skip.Kind != home.Settings { // those are said only in a project that uses them
			p.differ(false, hint.Errorf("%q is left out: %s", skip.Path, skip.Reason).Hint("if the box needs it, put a copy in its place"))
		}
	}
	for _, e := range p.Tree {
		ofManager := func(m toolchain.Manager) bool {
			return slices.Contains(strings.Fields(m.System), filepath.Base(e.Target))
		}
		if e.Origin.Text == toolchain.Filtered && hostpath.Within("/etc", e.Target) && !slices.ContainsFunc(toolchain.Managers, ofManager) {
			p.differ(false, hint.Errorf("the box has %q without its credentials", e.Target).Hint("if the box should have them, add --ro %s", hostpath.Quote(e.Target)))
		}
	}

	mayStart := config.AllowMissing.Last(p.Layers).Value || p.Call.NoProject
	said := 0
	for _, d := range p.Differences {
		switch {
		case d.Asked:
		case d.Unsafe && !mayStart && p.Refusal == nil:
			p.Refusal = hint.Errorf("not starting: %w", d.Cause).Hint("to start without it, add --%s; or %s", config.AllowMissing.Name, d.Fix)
		case d.Unsafe || said < maxSaid:
			p.note(d.Message)
			said++
		case said == maxSaid:
			p.note(hint.Errorf("the box lacks more of your set-up").Hint("nsbox doctor lists it all"))
			said++
		}
	}
	return nil
}

// checkServerPolicy looks for a company's rules that the agent fetches only from its usual server,
// and so skips behind --secret. The agent's last copy of them tells, on the host or in the box.
func (p *planner) checkServerPolicy() {
	at := slices.IndexFunc(p.Spec.Network.Secrets, func(s nsbox.Secret) bool {
		return slices.Contains(p.Profile.Secrets, profile.Secret{Key: s.Name, BaseURL: s.URLVar, Upstream: strings.TrimSuffix(s.Upstream, "/")})
	})
	if at < 0 {
		return
	}
	for _, test := range p.Profile.ServerPolicy {
		for _, place := range []string{test.File, p.Layout.Home.Source + strings.TrimPrefix(test.File, "~")} {
			if name, data := p.readSettings(place); slices.ContainsFunc(test.Conditions, func(c profile.Condition) bool { return holds(c, name, data) }) {
				p.differ(true, hint.Errorf("with --secret, %s would skip your company's settings, of which %q is a copy", p.Profile.Name, name).
					Hint("leave out --secret %s", p.Spec.Network.Secrets[at].Name))
				return
			}
		}
	}
}

// sayUnsharedChats speaks up before an agent starts an empty chat in place of the one that it cannot find.
func (p *planner) sayUnsharedChats() {
	chats := p.Profile.Chats
	resumes := slices.ContainsFunc(p.Request.Args, func(arg string) bool { return slices.Contains(chats.ResumedBy, arg) })
	onHost := cmp.Or(p.Profile.HostPath(p.Host.Getenv, chats.Unshared), filepath.Join(p.Home, chats.Unshared))
	if p.Request.Agent && resumes && unix.Access(onHost, unix.F_OK) == nil {
		p.differ(false, hint.Errorf("%s can resume only the chats of this project's boxes, since %q has those of all your projects", p.Profile.Name, onHost).
			Hint("resume a chat from outside there, or have it write down what the box needs"))
	}
}

// checkRootPolicy looks for policy that the agent obeys only if root owns it. In
// the box of any other user, root's files belong to nobody.
func (p *planner) checkRootPolicy() {
	for _, path := range p.Profile.RootPolicy {
		if name, ok := strings.CutPrefix(path, "$"); ok {
			path = p.Host.Getenv(name)
		}
		var st unix.Stat_t
		if p.Account.UID == 0 || unix.Stat(path, &st) != nil || st.Uid != 0 {
			continue
		}
		if entries, err := os.ReadDir(path); err != nil || len(entries) > 0 {
			p.differ(true, hint.Errorf("%s would ignore the policy %q, since root does not own it in a box", p.Profile.Name, path).
				Hint("ask whoever set the policy"))
		}
	}
}
