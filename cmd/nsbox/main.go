// Command nsbox runs a coding agent, or any command, so that it sees one
// project and the tools it needs, and nothing else of the user's.
package main

import (
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/nsbox/bwrap"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
)

func main() {
	if len(os.Args) == 0 {
		os.Exit(statusFailed)
	}
	name, args := filepath.Base(os.Args[0]), os.Args[1:]
	switch {
	case name == "bwrap":
		os.Exit(bwrap.Main(os.Args))
	case name != "nsbox":
		// Under an agent's name, every argument is the agent's.
		if agent, ok := command.AgentCalled(name); ok {
			exit(start(&invocation{request: session.Request{Profile: agent, Agent: true, Args: args}}))
		}
	}
	if len(args) > 0 && args[0] == "bwrap" {
		os.Exit(bwrap.Main(args))
	}
	if len(args) > 1 && args[0] == "--shim" { // the scripts of nsbox shim have this spelling
		exit(throughShim(args[1], args[2:]))
	}
	call, err := parse(args)
	if err == nil {
		err = call.command.run(call)
	}
	exit(err)
}
