// Package bwrap runs the command line of bubblewrap 0.12.0, with its defaults,
// exit statuses and error lines. Those defaults are weaker than an nsbox.Spec's.
package bwrap

import (
	"fmt"
	"os"

	"github.com/nsbox/nsbox/nsbox/bwrap/internal/options"
)

const version = "bubblewrap 0.12.0"

// Main runs bubblewrap's command line and returns the exit status. Args is the
// whole argument list, the program's name first.
//
// Main takes over the process: it closes inherited descriptors and resets
// signals. The caller should exit as soon as it returns.
func Main(args []string) int {
	plan, err := options.Parse(args[1:], os.Environ(), consume)
	for _, warning := range plan.Warnings {
		report(levelWarning, warning.LevelPrefix, warning.Text)
	}
	status := 0
	switch {
	case err != nil:
	case plan.Help:
		fmt.Print(options.Usage(args[0]))
	case plan.Version:
		fmt.Println(version)
	case len(plan.Command) == 0:
		fmt.Fprint(os.Stderr, options.Usage(args[0]))
		return 1
	default:
		status, err = run(plan, args)
	}
	if err != nil {
		report(levelError, plan.LevelPrefix, describe(err))
		return 1
	}
	return status
}
