// Package config has the table of options. It reads them from the user's config
// and the project's .nsbox.toml, says what the project's file would widen, and
// records which files the user trusts.
package config

// Shape says what an option takes.
type Shape uint8

// The shapes of an option.
const (
	Switch Shape = iota + 1 // true or false
	Single                  // one value; a later one replaces it
	List                    // each value adds to the others
)

// Scope says where an option can be given.
type Scope uint8

// The scopes of an option.
const (
	Anywhere    Scope = iota // in a config file, as a flag, or in a request
	OneRun                   // as a flag or in a request
	CommandLine              // as a flag, which the nsbox command reads itself
)

// Spec is the part of an option that does not depend on the type of its value.
type Spec struct {
	Name        string
	Shape       Shape
	Scope       Scope
	Placeholder string // stands for the value in the help; completion offers the words of a|b
	Commands    string // the commands that have it as a flag, separated by spaces
	Help        string
	Manual      string // sentences that the man page adds to Help

	sensitive bool       // the value may be a key, so no error repeats it
	alone     string     // a value that cannot share a list with others
	negates   string     // the switch that this one is another spelling of
	implies   assignment // applies unless the same layer sets that option
}

type assignment struct{ name, value string }

// Option is an entry of the table, with values of type T.
type Option[T comparable] struct {
	Spec
	parse func(string) (T, error) // its error is the hint, and says what a good value is
	unset T                       // the value if no layer has one

	// widens reports whether a project's value needs the user's trust, given
	// the user's own. Effect tells the user why.
	widens func(project, user T) bool
	effect string
}

// Entry is an option of any type.
type Entry interface {
	Describe() *Spec
	Check(text string) error
	widenings(project, user Settings) []Widening
}

// Table holds every option, in the order of table.go.
var Table = make([]Entry, 0, 64)

func add[T comparable](spec Spec, o Option[T]) *Option[T] {
	o.Spec = spec
	Table = append(Table, &o)
	return &o
}

// Describe returns s, for [Entry].
func (s *Spec) Describe() *Spec { return s }

func (s *Spec) is(value string) assignment { return assignment{s.Name, value} }

// Check returns nil for a good value, or else says what one is.
func (o *Option[T]) Check(text string) error {
	_, err := o.parse(text)
	return err
}

// find returns the option called name, or nil if its scope is narrower than scope.
func find(name string, scope Scope) Entry {
	for _, entry := range Table {
		if spec := entry.Describe(); spec.Name == name && spec.Scope <= scope {
			return entry
		}
	}
	return nil
}

// keys returns the names that a config file can have.
func keys() (names []string) {
	for _, entry := range Table {
		if spec := entry.Describe(); spec.Scope == Anywhere {
			names = append(names, spec.Name)
		}
	}
	return names
}
