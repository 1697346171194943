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
	File   *File
	Preset string
	Key    string
	Value  string // text is quoted, so it is safe on a terminal
	Effect string
}

func (w Widening) String() string {
	return fullKey(w.Preset, w.Key) + " = " + w.Value + ": " + w.Effect
}

// Widenings lists the values in s, a project's settings, that give more than both the user's
// settings and a trusted version, which may be nil. If the answer would depend on the profile
// or on flags, the value counts as widening.
func (s Settings) Widenings(user, trusted Settings) (all []Widening) {
	for _, spec := range Table {
		if _, given := s[spec.Name]; given {
			all = append(all, spec.widenings(s, user, trusted)...)
		}
	}
	return all
}

// changesMeaning reports whether a trusted value of an option may give more in s than it did
// in the trusted version, because the values around it have changed.
func (s Settings) changesMeaning(name string, trusted Settings) bool {
	switch name {
	case Hide.Name, Reveal.Name, Env.Name, EnvFile.Name: // the last match wins, so the order matters
		now, then := s[name].texts, trusted[name].texts
		return !slices.Equal(alsoIn(now, then), alsoIn(then, now))
	case RW.Name: // a path under ro may have protected a part of it
		return len(alsoIn(trusted[RO.Name].texts, s[RO.Name].texts)) < len(trusted[RO.Name].texts)
	}
	return false
}

// alsoIn returns the elements of list that other has too, in list's order.
func alsoIn(list, other []string) []string {
	sorted := slices.Sorted(slices.Values(other))
	return slices.DeleteFunc(slices.Clone(list), func(text string) bool {
		_, found := slices.BinarySearch(sorted, text)
		return !found
	})
}

// narrows reports whether a value is stricter than the one beneath it.
func (o *Option[T]) narrows(text string, beneath Settings) bool {
	own := o.Last(Layers{{Settings: beneath}}).Value
	value, err := o.parse(text)
	if o.stricter != nil {
		return err == nil && o.stricter(value, own)
	}
	return err == nil && o.widens(own, value) && !o.widens(value, own)
}

func (o *Option[T]) listWidenings(project, user, trusted Settings) (all []Widening) {
	own := o.Last(Layers{{Settings: user}}).Value
	if project.changesMeaning(o.Name, trusted) {
		trusted = nil
	}
	accepted, isAccepted := o.In(&Layer{Settings: trusted}), map[T]bool{}
	for _, value := range accepted {
		isAccepted[value] = true
	}
	for _, value := range o.In(&Layer{Settings: project}) {
		belowAccepted := o.Shape != List && len(accepted) > 0 && !o.widens(value, accepted[0])
		if !o.widens(value, own) || isAccepted[value] || belowAccepted {
			continue
		}
		shown := fmt.Sprint(value)
		if reflect.TypeFor[T]().Kind() == reflect.String {
			shown = strconv.Quote(shown)
		}
		all = append(all, Widening{Key: o.Name, Value: shown, Effect: o.effect})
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

func lowers[T int64 | float64](project, user T) bool { return raises(user, project) }

// raisesCgroupLimit is also true if the project sets a limit and the user sets none. A limit
// moves the box out of the user's cgroup, and so lifts whatever limits that cgroup has.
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
