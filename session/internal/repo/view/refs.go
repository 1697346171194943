package view

import (
	"maps"
	"path"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// refValues holds the value of each ref: an object name, or "ref: " and another ref.
type refValues = map[string]string

// refCache keeps the packed refs and the tables that were read last, since git moves many refs in a row.
type refCache struct {
	packedStamp stamp
	packed      refValues
	tables      map[string]refValues // by path
}

// watchRefs calls change, which replaces or removes the real file at a place, and reports the refs that this moves.
func (v *View) watchRefs(p place, change func() error) error {
	var read func() []refValues
	switch {
	case p.isLock:
	case p.content == headText, p.content == refText && strings.HasPrefix(p.name, "refs/"):
		read = func() []refValues { return []refValues{{p.name: v.looseOrPacked(p)}} }
	case p.content == packedRefs:
		read = func() []refValues { return []refValues{v.packedRefs(p.gitDir)} }
	case p.content == tableList:
		read = func() []refValues { return v.tables(p.path) }
	}
	if read == nil {
		return change()
	}
	before := read()
	if err := change(); err != nil {
		return err
	}
	after := read()
	for _, name := range namesThatMayDiffer(before, after) {
		from, to := valueIn(before, name), valueIn(after, name)
		isShadowed := func() bool { return p.content == packedRefs && v.real.has(path.Join(p.gitDir, name), unix.S_IFREG) }
		if from != to && (name == "HEAD" || strings.HasPrefix(name, "refs/")) && !isShadowed() {
			v.RefMoved(v.onHost(p.gitDir), name, from, to)
		}
	}
	return nil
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

func (v *View) looseOrPacked(p place) string {
	text, err := v.real.read(p.path, maxPath)
	if err != nil {
		return v.packedRefs(p.gitDir)[p.name]
	}
	switch value := refs.ParseLoose(string(text)); {
	case value == refs.Broken:
		return ""
	case refs.IsObjectID(value):
		return value
	default:
		return "ref: " + value
	}
}

func (v *View) packedRefs(gitDir string) refValues {
	file := path.Join(gitDir, "packed-refs")
	st, err := v.real.stat(file)
	if err != nil {
		return nil
	}
	if v.refs.packedStamp != stampOf(&st) {
		text, _ := v.real.read(file, maxData) // git cannot use it either
		v.refs.packed, _ = refs.ParsePacked(string(text))
		v.refs.packedStamp = stampOf(&st)
	}
	return v.refs.packed
}

// tables returns the refs in each table of a list, oldest first. A table never changes.
func (v *View) tables(list string) (stack []refValues) {
	const maxTables = 256
	names, _ := v.real.read(list, maxText) // a new repository has none
	known, room := v.refs.tables, maxData
	v.refs.tables = map[string]refValues{}
	for name := range strings.FieldsSeq(string(names)) {
		file := path.Join(path.Dir(list), path.Base(name))
		table, ok := known[file]
		if !ok {
			data, _ := v.real.read(file, maxData)
			table = parseTable(data, room)
		}
		if room -= len(table) * maxRefCost; len(stack) == maxTables {
			break
		}
		v.refs.tables[file], stack = table, append(stack, table)
	}
	return stack
}
