package plan

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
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
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// followSettings finds what the user's settings name, and brings the programs among that. It also
// returns the requests for those of the agent's variables that it has not followed.
func followSettings(in *Inputs, s *site, programs Programs, r *reporter) (follow.Result, []requests.Request) {
	agent, realHome := in.Profile, in.Real(in.Home)
	ofManagers := follow.Rule{Name: "package managers", Pairs: true, In: strings.Fields(toolchain.SystemSettings)}
	for key := range strings.FieldsSeq(toolchain.FileSettings) {
		ofManagers.Patterns = append(ofManagers.Patterns, follow.Pattern{Kind: follow.Files, Keys: []string{key}})
	}
	logins := map[string][][]string{}
	for _, c := range s.home.Copies {
		switch c.Kind {
		case home.Settings:
			ofManagers.In = append(ofManagers.In, c.Source)
		case home.Login: // it takes changes back from a box, and a key that a box has put there could name any variable
			logins[c.Source] = c.Return
		}
	}
	ofVariables, unknown := sortVariables(agent, in.Host.Env, r)
	named := follow.Host{
		Agent: agent.Name, User: in.Account.Name, Folders: agent.Folders(), Asked: agent.Asked, Wanted: wantedPaths(in, s),
		Home: realHome, BoxHome: s.home.target, Project: in.Project.Path, Dir: s.workDir(),
		Getenv: in.Host.Getenv,
		Flag:   func(name string) []string { return in.Request.flagValues(agent, name) },
		Moved: func(entry string) string {
			return cmp.Or(agent.SettingsPath(in.Host.Getenv, entry), filepath.Join(realHome, entry))
		},
		Writable: slices.Concat(s.home.writable, s.writable), Logins: logins,
		Private: s.private, Digests: filepath.Dir(s.home.source),
	}.Search(append(agent.Follow(), ofManagers, ofVariables))

	for _, u := range named.Unread {
		r.differ(u.Guard, hint.Errorf("cannot tell what %q names, so that may be missing in the box: %w", u.Path, u.Err).Hint("correct the file"))
	}
	brought := map[string]error{"": nil}
	for _, need := range named.Needs {
		err, done := brought[need.Program]
		if !done && filepath.IsAbs(need.Program) {
			err = programs.tools.ShowNamed(need.Program)
		} else if !done {
			err = programs.bring(need.Program)
		}
		brought[need.Program] = err
		// What is missing on the host too is no difference.
		if missing, ok := errors.AsType[*toolchain.MissingError](err); ok && missing.Refused != "" && !in.boxWrites(in.Real(missing.Refused)) {
			r.differ(need.Guard, hint.Errorf("%s runs %q, which lies in a private folder", need.By, missing.Refused).Hint("move it"))
		}
	}
	return named, unknown
}

// showNeeds mounts what the settings name, where the box will look for it, or asks for it. It returns
// the needs, each with its place in the box and with the reason why it is not there, if it is not.
func showNeeds(in *Inputs, sandbox sandboxHome, partials []toolchain.Partial, needs []follow.Need, l *layout.Layout, r *reporter) []follow.Need {
	for _, folder := range partials {
		if l.InHostFolder(folder.Dir) { // the user shows a folder around it
			l.Add(layout.By(folder.Reason), mounts.Mount{Source: folder.Dir, Target: folder.Dir, NoFollow: true})
		} else if folder.Ask {
			needs = append(needs, follow.Need{
				By: "a program (" + folder.Reason + ")", Path: folder.Dir, Target: folder.Dir, Real: folder.Dir,
				Refused: "it may hold more than programs", Option: "--ro", Ask: true, Own: true,
			})
		}
	}
	questions := pathQuestions{r: r, silent: in.Call.NoProject, asked: map[requests.State][]string{}}
	questions.askAboutUnknown(in.Profile, needs, &l.View)
	for i := range needs {
		need := &needs[i]
		if need.Path == "" {
			continue
		}
		if need.Beside != "" {
			script, _ := l.Reach(need.Beside)
			need.Target = filepath.Join(script, "..", need.Target)
		}
		end, shown := l.Reach(need.Target)
		if !shown {
			need.Guard = need.Guard || mayGuard(in.Profile, need)
			need.Judge()
		}
		need.Target = end
		origin := layout.By("named by " + need.By)
		switch {
		case l.InHostFolder(end) && !shown:
			need.Ask, need.Refused = false, cmp.Or(need.Refused, "its place lies in another folder of the host's")
		case need.Text != "" && (need.Refused == "" && !need.Filtered || !shown):
			l.Add(origin, mounts.File(end, need.Text))
		case shown || slices.ContainsFunc(sandbox.Copies, func(c home.Copy) bool { return c.Target == end }):
			need.Refused = ""
		case need.Refused != "" && !need.Ask:
		case hostpath.Within(end, sandbox.target) || slices.ContainsFunc(sandbox.Copies, func(c home.Copy) bool { return hostpath.Overlap(end, c.Target) }):
			need.Ask, need.Refused = false, "it would cover the box's own files"
		case questions.allow(need):
			need.Refused = ""
			l.Add(origin, mounts.Mount{Source: need.Real, Target: end, NoFollow: true})
		}
	}
	return needs
}

// pathQuestions asks for the paths that may not be shown unasked, in as few questions as it can.
type pathQuestions struct {
	r       *reporter
	silent  bool                        // a call such as --version asks nothing
	asked   map[requests.State][]string // the targets so far, by their answers
	grouped map[*follow.Need]bool       // the needs that share one question, and whether the answer is yes
}

// allow reports whether a need may be shown, and asks the user if it has to. The question
// has the real path, so a link that is turned to another folder asks again.
func (q *pathQuestions) allow(need *follow.Need) bool {
	if allowed, isGrouped := q.grouped[need]; isGrouped || !need.Ask {
		return allowed || !isGrouped
	}
	// In an option, a colon would start the target.
	if strings.Contains(need.Real+need.Target, ":") || !need.Own && len(q.asked[requests.Waiting]) >= maxSaid {
		need.Ask = false
		return false
	}
	request := requestFor(need, need.Target)
	answer := q.r.answerTo(request)
	if need.Unknown && answer == requests.Denied {
		need.Guard = false // only the user knows what it is for
	}
	// One question covers what lies in its folder. So does a no, unless no box starts without that part.
	covered := hostpath.WithinAny(q.asked[requests.Waiting], need.Target) || !need.Guard && hostpath.WithinAny(q.asked[requests.Denied], need.Target)
	if !covered && !q.silent {
		q.r.ask(request)
		q.asked[answer] = append(q.asked[answer], need.Target)
	}
	// A project's yes comes as a saved --ro instead, which passes all the checks of that option.
	return answer == requests.Allowed && need.Own
}

// maxUnknown is how many unknown files in the agent's folders are asked about one by one.
const maxUnknown = 5

// askAboutUnknown makes one request of the unknown files, if so many lack an answer that they would
// crowd out the other questions. A file that may hold a rule keeps a question of its own.
func (q *pathQuestions) askAboutUnknown(agent *profile.Profile, needs []follow.Need, l *layout.View) {
	var unknown []*follow.Need
	var names, paths []string
	bySetting := map[string]bool{}
	for _, need := range needs {
		bySetting[need.Path] = bySetting[need.Path] || !need.Unknown
	}
	for i := range needs {
		need := &needs[i]
		if bySetting[need.Path] || !need.Ask || !need.Own || need.Guard || mayGuard(agent, need) {
			continue
		}
		if end, shown := l.Reach(need.Target); !shown && q.r.answerTo(requestFor(need, end)) == requests.Waiting {
			// A link can lead anywhere, so each is shown by its real path.
			unknown, paths = append(unknown, need), append(paths, need.Real)
			names = append(names, strings.TrimPrefix(need.Real, filepath.Dir(unknown[0].Path)+"/"))
		}
	}
	if len(unknown) <= maxUnknown || q.silent {
		return
	}
	// The answer is about just these files, so a new one asks again.
	folder, sum := filepath.Dir(unknown[0].Path), sha256.Sum256([]byte(strings.Join(paths, "\x00")))
	answer := q.r.ask(requests.New(requests.Request{
		Kind: requests.Path, Subject: fmt.Sprintf("%d unknown files in %s", len(unknown), folder), Value: hex.EncodeToString(sum[:]),
		Everywhere: true, Detail: strings.Join(names, ", "),
		Text: fmt.Sprintf("%s may read these %d files and folders, in %s unless a path says otherwise", agent.Name, len(unknown), folder),
	}))
	q.grouped = map[*follow.Need]bool{}
	for _, need := range unknown {
		q.grouped[need] = answer == requests.Allowed
	}
}

func requestFor(need *follow.Need, target string) requests.Request {
	return requests.New(requests.Request{
		Kind: requests.Path, Subject: need.Real, Option: config.RO.Name, Value: showAt(need.Real, target).Value, Everywhere: need.Own,
		Text: fmt.Sprintf("%s %s %s", need.By, verb(*need, "seems to need"), need.Real),
	})
}

func verb(need follow.Need, ifNamed string) string {
	if need.Unknown {
		return "may read"
	}
	return ifNamed
}

// checkNeeds reports what the finished box lacks of what the settings name.
func checkNeeds(in *Inputs, needs []follow.Need, l *layout.View, env *Environment, r *reporter) {
	said := map[string]bool{}
	for _, guards := range []bool{true, false} { // guards come first, since each thing is said once
		for _, need := range needs {
			switch {
			case need.Guard != guards || said[need.Path+need.Variable]:
				continue
			case need.Variable != "" && !env.has(need.Variable):
				r.differ(need.Guard, hint.Errorf("%s has $%s, which the box does not get", need.By, need.Variable).Hint("add --env %s", need.Variable))
			case need.Path != "" && need.Guard && l.Hides(need.Target):
				r.differ(true, hint.Errorf("%s names %q, which is hidden", need.By, need.Path).Hint("do not hide it"))
			case need.Path == "" || need.Refused == "" || l.Hides(need.Target):
				continue
			default:
				reportRefused(in, need, r)
			}
			said[need.Path+need.Variable] = true
		}
	}
}

// reportRefused tells of a named path that the box lacks, with the option that mounts it where the box looks for it.
func reportRefused(in *Inputs, need follow.Need, r *reporter) {
	value := need.Path
	if in.Real(need.Target) != in.Real(need.Path) {
		value += ":" + need.Target
	}
	message := hint.Errorf("%s %s %q, which the box lacks: %s", need.By, verb(need, "names"), need.Path, need.Refused)
	switch {
	case need.Option == "":
		message.Fix = "if the box needs it, keep a copy in a folder of its own"
	case need.Ask:
		message = message.Hint("to decide once, run nsbox allow; for one start, add %s %s", need.Option, hostpath.Quote(value))
	default:
		message = message.Hint("if the box should have it, add %s %s", need.Option, hostpath.Quote(value))
	}
	switch {
	case need.Ask && !need.Guard:
		r.differQuietly(message)
	case need.Text != "":
		r.askForCredentials(in.Call, fmt.Sprintf("the box has %q without its credentials", need.Path), Option{config.RO.Name, value})
	default:
		r.differ(need.Guard, message)
	}
}
