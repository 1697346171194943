package view

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// refValues holds the value of each ref, which is an object name or the name of another ref.
type refValues = map[string]string

// A refWatcher finds out which refs a change of one file moves. It keeps the packed refs
// and the tables that it read last, since git moves many refs in a row.
type refWatcher struct {
	real *layer

	packedStamp stamp
	packed      refValues
	known       map[string]refValues // the tables, by path
}

// read returns the refs that depend on the real file at a place, as a stack in which the last counts most.
func (w *refWatcher) read(p place) []refValues {
	switch {
	case p.use.Class != repo.Ref || p.isLock:
		return nil
	case p.name == "packed-refs":
		return []refValues{w.packedRefs(p.gitDir)}
	case p.name == "reftable/tables.list":
		return w.tables(p.path)
	}
	text, err := w.real.read(p.path, maxPath)
	if err != nil {
		return []refValues{{p.name: w.packedRefs(p.gitDir)[p.name]}}
	} else if value := refs.ParseLoose(string(text)); value != refs.Broken {
		return []refValues{{p.name: value}}
	}
	return nil
}

func (w *refWatcher) packedRefs(gitDir string) refValues {
	file := path.Join(gitDir, "packed-refs")
	st, err := w.real.stat(file)
	if err != nil {
		return nil
	}
	if w.packedStamp != stampOf(&st) {
		text, _ := w.real.read(file, maxData) // a file that cannot be read has no refs for git either
		w.packed, _ = refs.ParsePacked(string(text))
		w.packedStamp = stampOf(&st)
	}
	return w.packed
}

// tables returns the refs in each table of a list, oldest first. A table never changes.
func (w *refWatcher) tables(list string) (stack []refValues) {
	const maxTables = 256
	names, _ := w.real.read(list, maxText) // a new repository has none
	known, room := w.known, maxData
	w.known = map[string]refValues{}
	for name := range strings.FieldsSeq(string(names)) {
		file := path.Join(path.Dir(list), path.Base(name))
		table, ok := known[file]
		if !ok {
			data, _ := w.real.read(file, maxData)
			table = parseTable(data, room)
		}
		if room -= len(table) * maxRefCost; len(stack) == maxTables {
			break
		}
		w.known[file], stack = table, append(stack, table)
	}
	return stack
}

// namesThatMayDiffer passes over the tables that two stacks have in common, which come first.
func namesThatMayDiffer(before, after []refValues) (names []string) {
	for len(before) > 0 && len(after) > 0 && maps.Equal(before[0], after[0]) {
		before, after = before[1:], after[1:]
	}
	for _, table := range slices.Concat(before, after) {
		names = slices.AppendSeq(names, maps.Keys(table))
	}
	slices.Sort(names)
	return slices.Compact(names)
}

// valueIn looks a ref up in a stack of tables, of which the last counts most.
func valueIn(stack []refValues, name string) string {
	for _, table := range slices.Backward(stack) {
		if value, ok := table[name]; ok {
			return value
		}
	}
	return ""
}
