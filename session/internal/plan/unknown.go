package plan

import (
	"path/filepath"
	"slices"
	"strings"
	"unicode"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// No profile can list all that an agent reads, so the words in an unknown name tell how much it may matter.
var (
	// A file or a variable with one of guardWords may hold a rule, an opt-out or a server. No box
	// starts without it until the user has said yes or no.
	guardWords = strings.Fields("deny disable disabled endpoint endpoints managed permission permissions policies policy privacy telemetry")
	// A variable with one of ruleWords names a file of rules, and one with one of inputWords another file
	// that the agent only reads. Any other file may be a log, with the prompts of all projects.
	ruleWords  = strings.Fields("config deny hooks permission permissions policies policy rules settings")
	inputWords = strings.Fields("approvals certificate md trusted")
)

func hasWord(name string, lists ...[]string) bool {
	parts := strings.FieldsFunc(strings.ToLower(name), func(r rune) bool { return !unicode.IsLetter(r) })
	all := slices.Concat(lists...)
	return slices.ContainsFunc(parts, func(part string) bool { return slices.Contains(all, part) })
}

// mayGuard reports whether a path may hold a rule, by its own name or by that of its variable.
func mayGuard(agent *profile.Profile, need *follow.Need) bool {
	if name, ok := strings.CutPrefix(need.By, "$"); ok {
		return agent.Owns(name) && hasWord(name, ruleWords)
	}
	return need.Unknown && hasWord(filepath.Base(need.Path), guardWords)
}

// sortVariables goes through the agent's own variables. The rule passes the known settings that hold
// no secret and those that the user has allowed, and follows their paths. The rest are requests.
func sortVariables(agent *profile.Profile, environ []string, r *reporter) (pass follow.Rule, unknown []requests.Request) {
	pass = follow.Rule{Name: "the agent's variables", In: []string{follow.Environment}}
	for _, entry := range environ {
		name, value, _ := strings.Cut(entry, "=")
		if value == "" || !agent.Owns(name) {
			continue
		}
		request := requests.New(requests.Request{
			Kind: requests.Kind(config.Env.Name), Subject: name, Option: config.Env.Name, Value: name, Everywhere: true,
			Text: agent.Name + " may read $" + name,
		})
		harmless := secret.Harmless(name, value) || !secret.Named(name) && secret.HarmlessText(value)
		if harmless && agent.IsSetting(name) || r.answerTo(request) == requests.Allowed {
			kind := follow.Data
			if hasWord(name, ruleWords, inputWords) {
				kind = follow.Files
			}
			pass.Patterns = append(pass.Patterns, follow.Pattern{Kind: kind, Keys: []string{name}})
		} else {
			unknown = append(unknown, request)
		}
	}
	return pass, unknown
}

// askForVariables makes the requests of [sortVariables], but for the variables that an option or a setting has brought.
func askForVariables(in *Inputs, unknown []requests.Request, env *Environment, r *reporter) {
	for _, request := range unknown {
		name := request.Subject
		if env.has(name) || in.Call.NoProject || r.ask(request) != requests.Waiting {
			continue
		}
		message := hint.Errorf("%s may read $%s, which the box does not get", in.Profile.Name, name).
			Hint("to decide once, run nsbox allow; for one start, add --env %s", name)
		isKey := secret.NamesKey(name) || strings.HasSuffix(name, "_HEADERS") // without it, a call only fails
		if !isKey && (in.Profile.IsSetting(name) || hasWord(name, guardWords, ruleWords)) {
			r.differ(true, message)
		} else {
			r.differQuietly(message)
		}
	}
}
