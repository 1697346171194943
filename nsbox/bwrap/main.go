// Package bwrap runs bubblewrap's command line.
package bwrap

import (
	"fmt"
	"os"
)

// Main runs bubblewrap's command line and returns the exit status. Args is the
// whole argument list, the program's name first.
func Main(args []string) int {
	fmt.Fprintln(os.Stderr, "bwrap: this build cannot run bubblewrap's command line")
	return 1
}
