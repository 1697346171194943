package command

import (
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
)

// Flag describes an option of the nsbox command.
type Flag struct {
	Name        string
	Placeholder string   // stands for the value in the help; it is empty for a switch, and a|b for a choice
	Help        string   // one line
	Manual      string   // further sentences, if any
	Commands    []string // the commands that take the flag; an agent takes the flags of run

	// Check is nil if the flag is to be passed on as an option of the session. Otherwise the
	// flag is for the command itself, and Check says what is wrong with a value.
	Check func(value string) error
}

// Flags returns the options of the nsbox command, in the order of its help.
func Flags() []Flag {
	flags := make([]Flag, 0, len(config.Table))
	for _, spec := range config.Table {
		flag := Flag{spec.Name, spec.Placeholder, spec.Help, spec.Manual, strings.Fields(spec.Commands), nil}
		if spec.Scope == config.CommandLine {
			flag.Check = spec.Check
		}
		if len(flag.Commands) > 0 {
			flags = append(flags, flag)
		}
	}
	return flags
}
