package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// followSettings finds what the user's settings name, and brings the programs.
func (p *planner) followSettings() error {
	realHome := p.Real(p.Home)
	p.named = follow.Host{
		Home: realHome, BoxHome: p.Layout.Home.Target, Project: p.Project.Path, Dir: p.Spec.Dir,
		Getenv: p.Host.Getenv, Flag: p.flagValues,
		Moved: func(entry string) string {
			return cmp.Or(p.Profile.SettingsPath(p.Host.Getenv, entry), filepath.Join(realHome, entry))
		},
		Writable: slices.Concat(p.homeWritable(), p.Writable), Logins: p.logins(),
		Private: p.private, Digests: filepath.Dir(p.Layout.Home.Source),
	}.Search(append(p.Profile.Follow(), p.settingsRule()))
	p.Digests = p.named.Save

	for _, u := range p.named.Unread {
		p.differ(u.Guard, hint.Errorf("cannot tell what %q names, so that may be missing in the box: %w", u.Path, u.Err).Hint("correct the file"))
	}
	brought := map[string]error{}
	for _, need := range p.named.Needs {
		if need.Program == "" {
			continue
		}
		err, done := brought[need.Program]
		if !done {
			err = p.bringProgram(need.Program)
			brought[need.Program] = err
		}
		// What is missing on the host too is no difference.
		if missing, ok := errors.AsType[*toolchain.MissingError](err); ok && missing.Refused != "" && p.resolver.Writable(p.Real(missing.Refused)) == "" {
			p.differ(need.Guard, hint.Errorf("%s runs %q, which lies in a private folder", need.By, missing.Refused).Hint("move it"))
		}
	}
	return nil
}

// logins returns the host's files that take changes back from a box. A key that a box
// has put there could be the name of any variable.
func (p *planner) logins() map[string][][]string {
	members := map[string][][]string{}
	for _, c := range p.HomePlan.Copies {
		if c.Kind == home.Login {
			members[c.Source] = c.Return
		}
	}
	return members
}

func (p *planner) bringProgram(name string) (err error) {
	if p.Allowlist.Value && !filepath.IsAbs(name) {
		_, err = p.tools.Allow(name)
	} else {
		_, err = p.tools.Find(name)
	}
	return err
}

// showNamed mounts what the settings name, where the box will look for it.
func (p *planner) showNamed() {
	for i := range p.named.Needs {
		need := &p.named.Needs[i]
		if need.Path == "" {
			continue
		}
		if need.Beside != "" {
			script, _ := p.Layout.Reach(need.Beside)
			need.Target = filepath.Join(script, "..", need.Target)
		}
		end, shown := p.Layout.Reach(need.Target)
		if !shown {
			need.Judge()
		}
		origin := layout.By("named by " + need.By)
		coversCopy := slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return hostpath.Overlap(end, c.Target) })
		switch {
		case p.Layout.InHostFolder(end) && !shown:
			need.Refused = cmp.Or(need.Refused, "its place lies in another folder of the host's")
		case need.Text != "" && (need.Refused == "" || !shown):
			p.Layout.Add(origin, mounts.File(end, need.Text))
		case shown || p.isCopy(end):
			need.Refused = ""
		case need.Refused != "":
		case coversCopy || hostpath.Within(end, p.Layout.Home.Target):
			need.Refused = "it would cover the box's own files"
		default:
			p.Layout.Add(origin, mounts.Mount{Source: need.Real, Target: end, NoFollow: true})
		}
		need.Target = end
	}
}

func (p *planner) isCopy(target string) bool {
	return slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return c.Target == target })
}

// sayNamed notes what the finished box lacks of what the settings name.
func (p *planner) sayNamed() {
	// Guards come first, since each thing is said once.
	slices.SortStableFunc(p.named.Needs, func(a, b follow.Need) int { return cmp.Compare(rank(a), rank(b)) })
	said := map[string]bool{}
	for _, need := range p.named.Needs {
		var message hint.Message
		switch {
		case said[need.Path+need.Variable]:
		case need.Variable != "" && p.Env.Find(need.Variable) == nil:
			message = hint.Errorf("%s has $%s, which the box does not get", need.By, need.Variable).Hint("add --env %s", need.Variable)
		case need.Path == "":
		case p.Layout.Hides(need.Target) && need.Guard:
			message = hint.Errorf("%s names %q, which is hidden", need.By, need.Path).Hint("do not hide it")
		case need.Refused == "" || p.Layout.Hides(need.Target):
		case need.Text != "":
			message = hint.Errorf("the box has %q without its credentials", need.Path).Hint("%s", p.optionFor(need))
		default:
			message = hint.Errorf("%s names %q, which the box lacks: %s", need.By, need.Path, need.Refused).Hint("%s", p.optionFor(need))
		}
		if message.Cause != nil {
			said[need.Path+need.Variable] = true
			p.differ(need.Guard, message)
		}
	}
}

func rank(need follow.Need) int {
	if need.Guard {
		return 0
	}
	return 1
}

func (p *planner) optionFor(need follow.Need) string {
	if need.Option == "" {
		return "if the box needs it, keep a copy in a folder of its own"
	}
	path := need.Path
	if p.Real(need.Target) != p.Real(need.Path) {
		path += ":" + need.Target
	}
	return fmt.Sprintf("if the box should have it, add %s %s", need.Option, hostpath.Quote(path))
}
