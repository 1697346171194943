package plan

import (
	"fmt"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/mounts/secret"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// maxSaid keeps a project's settings from flooding the terminal.
const maxSaid = 10

// Report is what a plan has to tell the user, and to ask.
type Report struct {
	Notes    []hint.Message     // to be shown before the start
	Rules    []Rule             // the options in force, but for mounts and variables
	Requests []requests.Request // what the box lacks and the user has not answered yet

	// Differences are among the Notes too, but for one that is the Refusal: the reason
	// why this box, which can be described, may not start.
	Differences []Difference
	Refusal     error
}

// Rule is an option in force, and where it came from.
type Rule struct{ Name, Value, Origin string }

// Difference is a part of the user's set-up that the box lacks.
type Difference struct {
	hint.Message
	Unsafe bool // a safety measure is off, or the agent cannot reach the chosen provider
	Asked  bool // it is a request, so a start makes no note of it
}

// reporter collects the [Report] while the steps run, and knows the user's saved answers.
type reporter struct {
	made    Report
	answers func() []requests.Request
}

func newReporter(in *Inputs) *reporter {
	r := &reporter{}
	r.answers = sync.OnceValue(func() []requests.Request {
		all, err := in.RequestStore().All()
		if err != nil {
			r.note(hint.Of(err)) // without its answers, the box is only narrower
		}
		return all
	})
	return r
}

// rule records an option that is in force.
func (r *reporter) rule(name string, value any, origin string) {
	r.made.Rules = append(r.made.Rules, Rule{name, fmt.Sprint(value), origin})
}

// choose returns the value of an option, and records it as a rule.
func choose[T comparable](r *reporter, layers config.Layers, option *config.Option[T], fallback T) T {
	choice := option.LastOr(layers, fallback)
	r.rule(option.Name, choice.Value, choice.Origin)
	return choice.Value
}

func (r *reporter) note(notes ...hint.Message) { r.made.Notes = append(r.made.Notes, notes...) }

// differ records what the box lacks of the user's set-up. An unsafe difference stops the start.
func (r *reporter) differ(unsafe bool, message hint.Message) {
	if !slices.ContainsFunc(r.made.Differences, func(d Difference) bool { return d.Error() == message.Error() }) {
		r.made.Differences = append(r.made.Differences, Difference{Message: message, Unsafe: unsafe})
	}
}

// differQuietly records a difference that only doctor lists, because a request tells of it.
func (r *reporter) differQuietly(message hint.Message) {
	r.made.Differences = append(r.made.Differences, Difference{Message: message, Asked: true})
}

// ask returns the user's answer to a request, and lists the request if there is none yet.
// The step that asks widens the box only for [requests.Allowed].
func (r *reporter) ask(request requests.Request) requests.State {
	answer := r.answerTo(request)
	if answer == requests.Waiting && !slices.ContainsFunc(r.made.Requests, sameID(request)) {
		r.made.Requests = append(r.made.Requests, request)
	}
	return answer
}

// answerTo is [reporter.ask] for a request that may turn out not to be needed.
func (r *reporter) answerTo(request requests.Request) requests.State {
	saved := r.answers()
	if at := slices.IndexFunc(saved, sameID(request)); at >= 0 && saved[at].State != requests.Waiting {
		return saved[at].State
	}
	// An agent with its own home path gets a folder at another place, and so by another request. A no still holds.
	if request.Kind == requests.Path && slices.ContainsFunc(saved, func(old requests.Request) bool {
		return old.Everywhere && old.State == requests.Denied && old.Option == request.Option && old.Subject == request.Subject
	}) {
		return requests.Denied
	}
	return requests.Waiting
}

func sameID(a requests.Request) func(requests.Request) bool {
	return func(b requests.Request) bool { return a.ID == b.ID }
}

// askForCredentials requests the options that would bring what a filter has withheld. Only the
// first start that asks also explains it.
func (r *reporter) askForCredentials(call profile.Call, text string, options ...Option) {
	if call.NoProject {
		return
	}
	isNew := false
	var flags []string
	for _, o := range options {
		request := requests.ForOption(o.Name, o.Value, text)
		request.Credential = true
		r.ask(request)
		isNew = isNew || !slices.ContainsFunc(r.answers(), sameID(request))
		flags = append(flags, "--"+o.Name+" "+hostpath.Quote(o.Value))
	}
	if message := hint.Errorf("%s", text).Hint("if the work needs that, add %s", strings.Join(flags, " ")); isNew {
		r.differ(false, message)
	} else {
		r.differQuietly(message)
	}
}

// finish returns the report. It marks the requests that may give a credential, and turns
// each difference into a note, or into the refusal.
func (r *reporter) finish(in *Inputs, programs Programs) Report {
	for i, request := range r.made.Requests {
		r.made.Requests[i].Credential = request.Credential || !isHarmless(in, programs, request)
	}
	mayStart := config.AllowMissing.Last(in.Layers).Value || in.Call.NoProject
	said := 0
	for _, d := range r.made.Differences {
		switch {
		case d.Asked:
		case d.Unsafe && !mayStart && r.made.Refusal == nil:
			r.made.Refusal = hint.Errorf("not starting: %w", d.Cause).Hint("to start without it, add --%s; or %s", config.AllowMissing.Name, d.Fix)
		case d.Unsafe || said < maxSaid:
			r.note(d.Message)
			said++
		case said == maxSaid:
			r.note(hint.Errorf("the box lacks more of your set-up").Hint("nsbox doctor lists it all"))
			said++
		}
	}
	return r.made
}

// isHarmless reports whether a yes is known to give the box no credential.
func isHarmless(in *Inputs, programs Programs, request requests.Request) bool {
	switch request.Option {
	case config.AllowHost.Name, config.HostPort.Name, config.Nested.Name:
		return true
	case config.Env.Name: // a pattern has no value, and would also pass what is exported later
		value, isSet := in.Host.LookupEnv(request.Value)
		return isSet && secret.HarmlessVariable(request.Value, value)
	case config.RO.Name:
		source, _, _ := strings.Cut(request.Value, ":")
		return filepath.IsAbs(source) && !programs.tools.HoldsCredentials(in.Real(source)) && follow.IsPlainText(in.Real(source))
	}
	return false
}
