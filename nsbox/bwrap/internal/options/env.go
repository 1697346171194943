package options

import (
	"slices"
	"strings"
)

// Env is an environment that keeps its order, as libc's does.
type Env struct {
	entries []string // empty where a variable was unset
	index   map[string]int
}

func newEnv(entries []string) Env {
	e := Env{slices.Clone(entries), make(map[string]int, len(entries))}
	for i, entry := range entries {
		name, _, _ := strings.Cut(entry, "=")
		e.index[name] = i
	}
	return e
}

func validName(name string) bool { return name != "" && !strings.Contains(name, "=") }

// Get returns the value of a variable.
func (e *Env) Get(name string) (value string, ok bool) {
	if i, ok := e.index[name]; ok {
		return strings.CutPrefix(e.entries[i], name+"=")
	}
	return "", false
}

// Set gives a variable a value, in its old place if it has one.
func (e *Env) Set(name, value string) {
	if _, ok := e.index[name]; !ok {
		e.index[name] = len(e.entries)
		e.entries = append(e.entries, "")
	}
	e.entries[e.index[name]] = name + "=" + value
}

func (e *Env) unset(name string) {
	if i, ok := e.index[name]; ok {
		e.entries[i] = ""
		delete(e.index, name)
	}
}

// List returns the entries, as "NAME=value".
func (e *Env) List() []string {
	return slices.DeleteFunc(slices.Clone(e.entries), func(entry string) bool { return entry == "" })
}
