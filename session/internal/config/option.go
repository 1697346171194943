// Package config has the table of options. It reads them from the machine's and the user's
// config and the project's .nsbox.toml, says what the project's file would widen, and records
// which versions of it the user trusts and which restrictions it has set.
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
	implies   assignment // a value for another option, unless the same layer sets that one

	// The function add derives these from the Option.
	Check      func(text string) error // its error says what a good value is
	widenings  func(project, user, trusted Settings) []Widening
	isStricter func(text string, beneath Settings) bool
}

type assignment struct{ name, value string }

// Option is an entry of the table, with values of type T.
type Option[T comparable] struct {
	Spec
	parse func(string) (T, error) // its error is the hint, and says what a good value is
	unset T                       // the value if no layer has one

	// widens reports whether a project's value needs the user's trust, given the
	// user's own value. The text in effect tells the user why.
	widens func(project, user T) bool
	effect string

	// stricter reports whether a project's value is a restriction. Only an option whose
	// value can narrow the box and still need trust has it. The others derive it from widens.
	stricter func(project, user T) bool
}

// Table holds every option, in the order of table.go.
var Table = make([]*Spec, 0, 64)

func add[T comparable](spec Spec, o Option[T]) *Option[T] {
	o.Spec = spec
	o.Check = func(text string) error {
		_, err := o.parse(text)
		return err
	}
	if o.widens != nil {
		o.widenings, o.isStricter = o.listWidenings, o.narrows
	}
	Table = append(Table, &o.Spec)
	return &o
}

// addFlag adds a switch that only the nsbox command reads.
func addFlag(name, commands, help string) *Option[bool] {
	return add(Spec{Name: name, Shape: Switch, Scope: CommandLine, Commands: commands, Help: help}, Option[bool]{parse: parseFlagBool})
}

// find returns the option called name, or nil if there is none that can be given in that scope.
func find(name string, scope Scope) *Spec {
	for _, spec := range Table {
		if spec.Name == name && spec.Scope <= scope {
			return spec
		}
	}
	return nil
}

// keys returns the names that a config file can have.
func keys() (names []string) {
	for _, spec := range Table {
		if spec.Scope == Anywhere {
			names = append(names, spec.Name)
		}
	}
	return names
}
