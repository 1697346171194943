package plan

import (
	"slices"
	"strings"
)

// Environment is a box's variables, in the order in which they were first set.
type Environment struct {
	Variables []Variable
	index     map[string]int

	files    []envFile
	Unloaded []string // names in the agent's env file that are no keys
	keyFiles []string // real paths of the files that hold a --secret
}

// Variable is one variable of a box.
type Variable struct {
	Name, Value string
	Origin      string
	Plain       bool // it is known to be no secret
	Explicit    bool // the user named it
}

// envFile is a file that was read, with the variables in it.
type envFile struct {
	real  string
	names []string
}

func (e *Environment) set(v Variable) {
	if old := e.Find(v.Name); old != nil {
		*old = v
		return
	}
	if e.index == nil {
		e.index = make(map[string]int, 32)
	}
	e.index[v.Name] = len(e.Variables)
	e.Variables = append(e.Variables, v)
}

// setAll sets each NAME=VALUE, with the other fields of like.
func (e *Environment) setAll(entries []string, like Variable) {
	for _, entry := range entries {
		var ok bool
		if like.Name, like.Value, ok = strings.Cut(entry, "="); ok && like.Name != "" {
			e.set(like)
		}
	}
}

// Find returns the variable of that name, or nil.
func (e *Environment) Find(name string) *Variable {
	if i, ok := e.index[name]; ok {
		return &e.Variables[i]
	}
	return nil
}

func (e *Environment) remove(unwanted func(Variable) bool) {
	kept := slices.DeleteFunc(e.Variables, unwanted)
	e.Variables, e.index = nil, nil
	for _, v := range kept {
		e.set(v)
	}
}

func (e *Environment) list() []string {
	list := make([]string, len(e.Variables))
	for i, v := range e.Variables {
		list[i] = v.Name + "=" + v.Value
	}
	return list
}
