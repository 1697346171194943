package session

import (
	"slices"
	"strings"
)

// environment is a box's variables, in the order in which they were first set.
type environment struct {
	variables []variable
	index     map[string]int

	files    []envFile
	unloaded []string // names in the agent's env file that are no keys
	keyFiles []string // real paths of the files that hold a --secret
}

type variable struct {
	name, value string
	origin      string
	plain       bool // it is known to be no secret
	explicit    bool // the user named it
}

// envFile is a file that was read, with the variables in it.
type envFile struct {
	real  string
	names []string
}

func (e *environment) set(v variable) {
	if old := e.find(v.name); old != nil {
		*old = v
		return
	}
	if e.index == nil {
		e.index = make(map[string]int, 32)
	}
	e.index[v.name] = len(e.variables)
	e.variables = append(e.variables, v)
}

// setAll sets each NAME=VALUE, with the other fields of like.
func (e *environment) setAll(entries []string, like variable) {
	for _, entry := range entries {
		var ok bool
		if like.name, like.value, ok = strings.Cut(entry, "="); ok && like.name != "" {
			e.set(like)
		}
	}
}

func (e *environment) find(name string) *variable {
	if i, ok := e.index[name]; ok {
		return &e.variables[i]
	}
	return nil
}

func (e *environment) remove(unwanted func(variable) bool) {
	kept := slices.DeleteFunc(e.variables, unwanted)
	e.variables, e.index = nil, nil
	for _, v := range kept {
		e.set(v)
	}
}

func (e *environment) list() []string {
	list := make([]string, len(e.variables))
	for i, v := range e.variables {
		list[i] = v.name + "=" + v.value
	}
	return list
}
