package plan

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// followSettings finds what the user's settings name, and brings the programs.
func (p *planner) followSettings() error {
	realHome := p.Real(p.Home)
	variables, _ := p.sortVariables()
	p.named = follow.Host{
		Agent: p.Profile.Name, User: p.Account.Name, Folders: p.Profile.Folders(), Asked: p.Profile.Asked, Wanted: p.wanted(),
		Home: realHome, BoxHome: p.Layout.Home.Target, Project: p.Project.Path, Dir: p.Spec.Dir,
		Getenv: p.Host.Getenv, Flag: p.flagValues,
		Moved: func(entry string) string {
			return cmp.Or(p.Profile.SettingsPath(p.Host.Getenv, entry), filepath.Join(realHome, entry))
		},
		Writable: slices.Concat(p.homeWritable(), p.Writable), Logins: p.logins(),
		Private: p.private, Digests: filepath.Dir(p.Layout.Home.Source),
	}.Search(append(p.Profile.Follow(), p.settingsRule(), variables))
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
	switch {
	case filepath.IsAbs(name):
		err = p.tools.ShowNamed(name)
	case p.Allowlist.Value:
		_, err = p.tools.Allow(name)
	default:
		_, err = p.tools.Find(name)
	}
	return err
}

// showNamed mounts what the settings name, where the box will look for it.
func (p *planner) showNamed() {
	for _, folder := range p.tools.Partials() {
		if p.Layout.InHostFolder(folder.Dir) { // the user shows a folder around it
			p.Layout.Add(layout.By(folder.Reason), mounts.Mount{Source: folder.Dir, Target: folder.Dir, NoFollow: true})
		} else if folder.Ask {
			p.named.Needs = append(p.named.Needs, follow.Need{
				By: "a program (" + folder.Reason + ")", Path: folder.Dir, Target: folder.Dir, Real: folder.Dir,
				Refused: "it may hold more than programs", Option: "--ro", Ask: true, Own: true,
			})
		}
	}
	asked := map[requests.State][]string{} // the targets of the requests, by their answers
	straysAllowed := p.askForStrays()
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
			need.Guard = need.Guard || p.mayGuard(*need)
			need.Judge()
		}
		origin := layout.By("named by " + need.By)
		allowed, isStray := straysAllowed[need]
		coversCopy := slices.ContainsFunc(p.HomePlan.Copies, func(c home.Copy) bool { return hostpath.Overlap(end, c.Target) })
		switch {
		case p.Layout.InHostFolder(end) && !shown:
			need.Ask, need.Refused = false, cmp.Or(need.Refused, "its place lies in another folder of the host's")
		case need.Text != "" && (need.Refused == "" && !need.Filtered || !shown):
			p.Layout.Add(origin, mounts.File(end, need.Text))
		case shown || p.isCopy(end):
			need.Refused = ""
		case need.Refused != "" && !need.Ask:
		case coversCopy || hostpath.Within(end, p.Layout.Home.Target):
			need.Ask, need.Refused = false, "it would cover the box's own files"
		case need.Ask && !isStray && !p.mayShow(need, end, asked), isStray && !allowed:
		default:
			need.Refused = ""
			p.Layout.Add(origin, mounts.Mount{Source: need.Real, Target: end, NoFollow: true})
		}
		need.Target = end
	}
}

// mayShow asks the user for a path, and reports whether the answer is yes. The question
// has the real path, so a link that is turned to another folder asks again.
func (p *planner) mayShow(need *follow.Need, target string, asked map[requests.State][]string) bool {
	// In an option, a colon would start the target.
	if strings.Contains(need.Real+target, ":") || !need.Own && len(asked[requests.Waiting]) >= maxSaid {
		need.Ask = false
		return false
	}
	request := requestFor(need, target)
	answer := p.answerTo(request)
	if need.Unknown && answer == requests.Denied {
		need.Guard = false // only the user knows what it is for
	}
	// One question covers what lies in its folder. So does a no, unless no box starts without that part.
	covered := hostpath.WithinAny(asked[requests.Waiting], target) || !need.Guard && hostpath.WithinAny(asked[requests.Denied], target)
	if !covered && !p.Call.NoProject { // a call such as --version asks nothing
		p.ask(request)
		asked[answer] = append(asked[answer], target)
	}
	// A project's yes comes as a saved --ro, with all that guards such an option.
	return answer == requests.Allowed && need.Own
}

func requestFor(need *follow.Need, target string) requests.Request {
	return requests.New(requests.Request{
		Kind: requests.Path, Subject: need.Real, Option: config.RO.Name, Value: showAt(need.Real, target).Value, Everywhere: need.Own,
		Text: fmt.Sprintf("%s %s %s", need.By, verb(*need, "seems to need"), need.Real),
	})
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
		case need.Ask && !need.Guard: // the request tells of it, and after a no there is nothing to say
			said[need.Path] = true
			p.Differences = append(p.Differences, Difference{Message: p.lacks(need), Asked: true})
		case need.Text != "":
			said[need.Path] = true
			p.askOnce(fmt.Sprintf("the box has %q without its credentials", need.Path), Option{config.RO.Name, p.pathFor(need)})
		default:
			message = p.lacks(need)
		}
		if message.Cause != nil {
			said[need.Path+need.Variable] = true
			p.differ(need.Guard, message)
		}
	}
}

func (p *planner) lacks(need follow.Need) hint.Message {
	return hint.Errorf("%s %s %q, which the box lacks: %s", need.By, verb(need, "names"), need.Path, need.Refused).Hint("%s", p.optionFor(need))
}

func verb(need follow.Need, ifNamed string) string {
	if need.Unknown {
		return "may read"
	}
	return ifNamed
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
	if need.Ask {
		return fmt.Sprintf("to decide once, run nsbox allow; for one start, add %s %s", need.Option, hostpath.Quote(p.pathFor(need)))
	}
	return fmt.Sprintf("if the box should have it, add %s %s", need.Option, hostpath.Quote(p.pathFor(need)))
}

// pathFor returns the value of an option that mounts a file where the box looks for it.
func (p *planner) pathFor(need follow.Need) string {
	if p.Real(need.Target) != p.Real(need.Path) {
		return need.Path + ":" + need.Target
	}
	return need.Path
}
