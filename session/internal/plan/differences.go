package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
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
	p.checkProviders()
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
