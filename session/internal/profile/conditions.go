package profile

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// Test asks something about one of the agent's settings files.
type Test struct {
	// File is ~/PATH, /PATH, ./PATH in the project, or a variable as $NAME. In it
	// {FLAG} is the value of that flag. A variable or a flag may hold JSON in place of a path.
	File       string
	Conditions []Condition
}

// Condition is written MEMBER, !MEMBER, MEMBER=VALUE or MEMBER!=VALUE. An empty MEMBER is the whole file.
type Condition struct {
	Keys            []string
	value           string
	compares, isNot bool
}

// Holds reports whether the condition is true, given the values at and beneath its member.
// MEMBER!=VALUE is false if the member has no value.
func (c Condition) Holds(values []string) bool {
	if c.compares {
		return slices.ContainsFunc(values, func(value string) bool { return (value == c.value) != c.isNot })
	}
	return (len(values) > 0) != c.isNot
}

// Place returns t.File for these arguments, or "" if they lack the flag that it names.
func (p *Profile) Place(t Test, args []string) string {
	before, rest, found := strings.Cut(t.File, "{")
	if !found {
		return t.File
	}
	name, after, _ := strings.Cut(rest, "}")
	if value := p.scan(args).value(name); value != "" {
		return before + value + after
	}
	return ""
}

// addTest replaces an earlier test of the same file, so that an empty list drops it.
func addTest(tests *[]Test, f tomlfile.Field) error {
	table, file := strings.Join(f.Key[:len(f.Key)-1], "."), f.Key[len(f.Key)-1]
	if !f.List {
		return f.Errorf("bad value for %s", table).Hint("give a file and a list: %s.\"~/.tool/settings.json\" = [\"mode!=auto\"]", table)
	}
	t := Test{File: file}
	for _, text := range f.Values {
		member, value, compares := strings.Cut(text, "=")
		bare := strings.Trim(member, "!")
		t.Conditions = append(t.Conditions, Condition{strings.FieldsFunc(bare, func(r rune) bool { return r == '.' }), value, compares, bare != member})
	}
	*tests = slices.DeleteFunc(*tests, func(old Test) bool { return old.File == t.File })
	if len(t.Conditions) > 0 {
		*tests = append(*tests, t)
	}
	return nil
}
