package plan

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// A file or a variable with one of these words in its name may hold a rule, an opt-out
// or a server. No box starts without it until the user has said yes or no.
var (
	guardWords         = strings.Fields("deny disable disabled endpoint endpoints managed permission permissions policies policy privacy telemetry")
	guardVariableWords = slices.Concat(guardWords, ruleWords)
)

// A variable with one of these words names a file of rules, or another that the agent only reads.
// Any other file may be a log, with the prompts of all projects.
var (
	ruleWords  = strings.Fields("config deny hooks permission permissions policies policy rules settings")
	inputWords = slices.Concat(ruleWords, strings.Fields("approvals certificate md trusted"))
)

func hasWord(name string, words []string) bool {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(words, part) })
}

// mayGuard reports whether a path is an unknown one of that sort, or the value of such a variable.
func (p *planner) mayGuard(need follow.Need) bool {
	if name, ok := strings.CutPrefix(need.By, "$"); ok {
		return p.Profile.Owns(name) && hasWord(name, ruleWords)
	}
	return need.Unknown && hasWord(filepath.Base(need.Path), guardWords)
}

// maxStrays is how many unknown files are asked about one by one.
const maxStrays = 5

// askForStrays makes one request of the unknown files, if so many lack an answer that they would
// crowd out the other questions. It returns whether each is allowed. One that may be a rule is asked by itself.
func (p *planner) askForStrays() (allowed map[*follow.Need]bool) {
	var strays []*follow.Need
	var names, paths []string
	named := map[string]bool{} // a setting brings these, or has its own question
	for _, need := range p.named.Needs {
		named[need.Path] = named[need.Path] || !need.Unknown
	}
	for i := range p.named.Needs {
		need := &p.named.Needs[i]
		if named[need.Path] || !need.Ask || !need.Own || need.Guard || p.mayGuard(*need) {
			continue
		}
		if end, shown := p.Layout.Reach(need.Target); !shown && p.answerTo(requestFor(need, end)) == requests.Waiting {
			// A link can lead anywhere, so each is shown by its real path.
			strays, paths = append(strays, need), append(paths, need.Real)
			names = append(names, strings.TrimPrefix(need.Real, filepath.Dir(strays[0].Path)+"/"))
		}
	}
	if len(strays) <= maxStrays || p.Call.NoProject {
		return nil
	}
	// The answer is about just these files, so a new one asks again.
	folder, sum := filepath.Dir(strays[0].Path), sha256.Sum256([]byte(strings.Join(paths, "\x00")))
	answer := p.ask(requests.New(requests.Request{
		Kind: requests.Path, Subject: fmt.Sprintf("%d unknown files in %s", len(strays), folder), Value: hex.EncodeToString(sum[:]),
		Everywhere: true, Detail: strings.Join(names, ", "),
		Text: fmt.Sprintf("%s may read these %d files and folders, in %s unless a path says otherwise", p.Profile.Name, len(strays), folder),
	}))
	allowed = map[*follow.Need]bool{}
	for _, need := range strays {
		allowed[need] = answer == requests.Allowed
	}
	return allowed
}

// sortVariables goes through the agent's own variables. The rule passes the known settings that hold
// no secret and those that the user has allowed, and follows their paths. The rest are requests.
func (p *planner) sortVariables() (pass follow.Rule, waiting []requests.Request) {
	pass = follow.Rule{Name: "the agent's variables", In: []string{follow.Environment}}
	for _, entry := range p.Host.Env {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || !p.Profile.Owns(name) {
			continue
		}
		request := requests.New(requests.Request{
			Kind: requests.Kind(config.Env.Name), Subject: name, Option: config.Env.Name, Value: name, Everywhere: true,
			Text: p.Profile.Name + " may read $" + name,
		})
		harmless := secret.Harmless(name, value) || !secret.Named(name) && secret.HarmlessText(value)
		if harmless && p.Profile.IsSetting(name) || p.answerTo(request) == requests.Allowed {
			kind := follow.Data
			if hasWord(name, inputWords) {
				kind = follow.Files
			}
			pass.Patterns = append(pass.Patterns, follow.Pattern{Kind: kind, Keys: []string{name}})
		} else {
			waiting = append(waiting, request)
		}
	}
	return pass, waiting
}

// askForVariables asks for those that no option or setting has brought since.
func (p *planner) askForVariables() {
	_, waiting := p.sortVariables()
	for _, r := range waiting {
		if p.Env.Find(r.Subject) != nil || p.Call.NoProject || p.ask(r) != requests.Waiting {
			continue
		}
		isKey := secret.NamesKey(r.Subject) || strings.HasSuffix(r.Subject, "_HEADERS") // without it, a call only fails
		guard := !isKey && (p.Profile.IsSetting(r.Subject) || hasWord(r.Subject, guardVariableWords))
		p.Differences = append(p.Differences, Difference{Unsafe: guard, Asked: !guard, Message: hint.Errorf(
			"%s may read $%s, which the box does not get", p.Profile.Name, r.Subject).Hint("to decide once, run nsbox allow; for one start, add --env %s", r.Subject)})
	}
}
