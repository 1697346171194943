package plan

import (
	"cmp"
	"slices"
	"strings"
)

// gitSettings is the variable whose settings outrank every file of git's.
const gitSettings = "GIT_CONFIG_PARAMETERS"

// Environment is a box's variables, in the order in which they were first set.
type Environment struct {
	Variables []Variable
	Unloaded  []string // the names in the agent's env file that are no keys, and so stay out

	index      map[string]int
	files      []envFile         // those that were read
	bySettings map[string]string // what the agent's own settings will set
}

// Variable is one variable of a box.
type Variable struct {
	Name, Value string
	Origin      string
	Plain       bool // it is known to be no secret
	Explicit    bool // the user named it

	untrusted bool // its value is from the project's config, or from a file that a box can write
}

// Find returns the variable of that name, or nil.
func (e *Environment) Find(name string) *Variable {
	if i, ok := e.index[name]; ok {
		return &e.Variables[i]
	}
	return nil
}

func (e *Environment) has(name string) bool { return e.Find(name) != nil }

func (e *Environment) isExplicit(name string) bool { return e.has(name) && e.Find(name).Explicit }

// forAgent returns the value that the agent will have for a variable.
func (e *Environment) forAgent(name string) string {
	if v := e.Find(name); v != nil {
		return cmp.Or(e.bySettings[name], v.Value)
	}
	return e.bySettings[name]
}

// anyIsOn reports whether the agent will take one of these variables for true.
func (e *Environment) anyIsOn(names []string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		return !slices.Contains([]string{"", "0", "false", "no", "off"}, strings.ToLower(e.forAgent(name)))
	})
}

func (e *Environment) set(v Variable) {
	if old := e.Find(v.Name); old != nil {
		*old = v
		return
	}
	e.index[v.Name] = len(e.Variables)
	e.Variables = append(e.Variables, v)
}

// setAll sets each NAME=VALUE, with the other fields of like.
func (e *Environment) setAll(like Variable, entries ...string) {
	for _, entry := range entries {
		var ok bool
		if like.Name, like.Value, ok = strings.Cut(entry, "="); ok && like.Name != "" {
			e.set(like)
		}
	}
}

// pass is [Environment.setAll], and also takes NAME and PREFIX_* from the caller's variables.
func (e *Environment) pass(like Variable, environ []string, entries ...string) {
	for _, entry := range entries {
		if strings.Contains(entry, "=") {
			e.setAll(like, entry)
			continue
		}
		prefix, wild := strings.CutSuffix(entry, "*")
		if !wild {
			prefix += "="
		}
		for _, variable := range environ {
			if strings.HasPrefix(variable, prefix) {
				e.setAll(like, variable)
			}
		}
	}
}

// passUnlessSet is [Environment.pass] for the caller's variables that the box does not have yet.
func (e *Environment) passUnlessSet(origin string, environ, names []string) {
	unset := slices.DeleteFunc(slices.Clone(environ), func(entry string) bool {
		name, _, _ := strings.Cut(entry, "=")
		return e.has(name)
	})
	e.pass(Variable{Origin: origin}, unset, names...)
}

// add applies what a feature asks of the variables.
func (e *Environment) add(a additions) {
	if len(a.withheld) > 0 {
		all := e.Variables
		e.Variables, e.index = nil, map[string]int{}
		for _, v := range all {
			if !slices.Contains(a.withheld, v.Name) {
				e.set(v)
			}
		}
	}
	for _, v := range a.variables {
		e.set(v)
	}
	for _, text := range a.gitConfig {
		if v := e.Find(gitSettings); v != nil && v.Value != "" {
			v.Value += " " + text
		} else {
			e.set(Variable{Name: gitSettings, Value: text, Origin: byNsbox, Plain: true})
		}
	}
}

func (e *Environment) list() []string {
	list := make([]string, len(e.Variables))
	for i, v := range e.Variables {
		list[i] = v.Name + "=" + v.Value
	}
	return list
}
