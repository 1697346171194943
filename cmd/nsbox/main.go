// Command nsbox runs a coding agent, or any command, so that it sees one
// project and the tools it needs, and nothing else of the user's.
package main

import (
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/nsbox/bwrap"
)

func main() {
	if filepath.Base(os.Args[0]) == "bwrap" {
		os.Exit(bwrap.Main(os.Args))
	}
	if len(os.Args) > 1 && os.Args[1] == "bwrap" {
		os.Exit(bwrap.Main(os.Args[1:]))
	}
	os.Exit(125)
}
