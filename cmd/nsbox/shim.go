package main

import (
	"fmt"
	"os"
	"slices"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
	"github.com/nsbox/nsbox/session/escape"
)

// shim writes or removes shims, and says whether the remaining ones work.
func shim(call *invocation) error {
	shims, err := command.OpenShims()
	if err != nil {
		return err
	}
	agents := call.request.Args
	if call.on("remove") {
		err = shims.Remove(agents)
	} else if len(agents) > 0 {
		err = shims.Add(agents)
	}
	switch checks := shims.Checks(); {
	case err != nil:
		return err
	case len(checks) == 0 && call.on("remove"):
		return printText("No shim is left. In a shell that is open, run: hash -r\n")
	case len(checks) == 0:
		return printText("There is no shim. To make plain claude start a box, run: nsbox shim claude\n")
	case len(agents) == 0 || call.on("remove"):
		return printText(checksText(checks))
	}
	// The line is alone on standard output, so that it can be appended to a file.
	printNotice(hint.Errorf("the shims are in %s; run this line, and end your shell's start-up file with it:", shims.Dir))
	return printText(escape.Text(shims.PathLine()) + "\n")
}

// throughShim is what a shim's script calls.
func throughShim(agent string, args []string) error {
	call := &invocation{request: session.Request{Profile: agent, Agent: true, Args: args}}
	unboxed, err := command.ThroughShim(agent, args)
	if err != nil {
		return err
	}
	if unboxed == nil {
		return startAgent(call)
	}
	if unboxed.Asked {
		printNotice(fmt.Errorf("%s runs with no box this time", agent))
	}
	argv := unboxed.Command
	if cover := unboxed.Cover; cover != "" {
		// The cover is read-only, so that a write to the project fails rather than gets lost.
		argv = slices.Concat([]string{"/proc/self/exe", "bwrap", "--dev-bind", "/", "/", "--tmpfs", cover, "--dir", unboxed.Dir, "--remount-ro", cover, "--chdir", unboxed.Dir, "--"}, argv)
	}
	if err = os.Chdir(unboxed.Dir); err == nil {
		err = syscall.Exec(argv[0], argv, unboxed.Env)
	}
	return fmt.Errorf("cannot start %s: %w", argv[0], err)
}
