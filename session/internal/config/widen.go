package config

import (
	"fmt"
	"reflect"
	"slices"
	"strconv"
	"strings"
)

// Widening is a setting of a project that gives the box more than the user's
// config does, or takes a protection from the user.
type Widening struct {
	Key    string
	Value  string // text is quoted, so it is safe on a terminal
	Effect string
}

func (w Widening) String() string { return w.Key + " = " + w.Value + ": " + w.Effect }

// Widenings lists what s, a project's settings, widens over user's. Where that
// depends on the profile or on flags, the setting counts as widening.
func (s Settings) Widenings(user Settings) (all []Widening) {
	for _, spec := range Table {
		// An implied value is left out, since the option that implies it is listed.
		if given, ok := s[spec.Name]; ok && !given.implied {
			all = append(all, spec.widenings(s, user)...)
		}
	}
	return all
}

func (o *Option[T]) listWidenings(project, user Settings) (all []Widening) {
	own := o.Last(Layers{{Settings: user}}).Value
	for _, value := range o.In(&Layer{Settings: project}) {
		if !o.widens(value, own) {
			continue
		}
		shown := fmt.Sprint(value)
		if reflect.TypeFor[T]().Kind() == reflect.String {
			shown = strconv.Quote(shown)
		}
		all = append(all, Widening{o.Name, shown, o.effect})
	}
	return all
}

// These are the rules for [Option.widens].

func always[T comparable](_, _ T) bool { return true }
func never[T comparable](_, _ T) bool  { return false }
func isOn(project, _ bool) bool        { return project }
func turnsOn(project, user bool) bool  { return project && !user }
func turnsOff(project, user bool) bool { return user && !project }
func differs(project, user int64) bool { return project != user }
func publishes(port, _ PortMap) bool   { return port != PortMap{} }

// raises is for a limit where zero means none.
func raises[T ~int64 | float64](project, user T) bool {
	return user != 0 && (project == 0 || project > user)
}

// raisesCgroupLimit is also true for a limit where the user has none. It takes the box
// out of the user's cgroup, and so from under whatever limits that has.
func raisesCgroupLimit[T int64 | float64](project, user T) bool {
	return user == 0 && project != 0 || raises(project, user)
}

func raisesTmpSize(project, user int64) bool {
	if user == 0 { // /tmp still has a limit then: half of the memory
		return project > 1<<30
	}
	return raises(project, user)
}

func looser(strictestFirst ...string) func(project, user string) bool {
	return func(project, user string) bool {
		return slices.Index(strictestFirst, project) > slices.Index(strictestFirst, user)
	}
}

// doesMoreThanHide is true for an exception, and for a pattern that may name a
// file outside the project, such as a company's policy or the agent's settings.
func doesMoreThanHide(pattern, _ string) bool {
	pattern = strings.TrimSpace(pattern)
	isException := strings.HasPrefix(pattern, "!")
	leavesProject := strings.HasPrefix(pattern, "~") || strings.HasPrefix(pattern, "/") || strings.Contains(pattern, "..")
	hasMoreLines := strings.ContainsAny(pattern, "\r\n")
	return isException || leavesProject || hasMoreLines
}
