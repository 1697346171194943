package guest

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/escape"
)

// BoxVariable holds a box's ID in that box.
const BoxVariable = "NSBOX_BOX"

// The box's program is the supervisor's own executable, which may be another Go
// tool's. Like the engine's init, it never reaches that tool's main.
func init() {
	maybe := len(os.Args) > 0 && (strings.HasPrefix(os.Args[0], BinDir) || isPaste(os.Args[0]) || os.Getenv(BoxVariable) != "")
	if !maybe {
		return
	}
	// The user's alias for "nsbox claude" comes into the box with the shell's start-up files.
	if len(os.Args) > 1 && filepath.Base(os.Args[0]) == "nsbox" {
		if agent, err := os.Readlink(AgentDir + "/" + os.Args[1]); err == nil {
			_ = syscall.Exec(agent, append([]string{agent}, os.Args[2:]...), os.Environ()) // the usual refusal follows a failure
		}
	}
	if self, _ := os.Executable(); self != Program {
		return
	}
	if err := run(os.Args[0], os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "nsbox:", escape.Error(err))
		os.Exit(125)
	}
	os.Exit(0)
}

func isPaste(name string) bool {
	return filepath.Base(name) == "xclip" || filepath.Base(name) == "wl-paste"
}

func run(name string, args []string) error {
	switch {
	case name == GitSigner:
		return signForGit(args)
	case isPaste(name):
		return paste(filepath.Base(name), args, os.Stdout)
	case len(args) == 2 && args[0] == "credential": // git's last helper for GitHub
		if args[1] != "get" {
			return nil
		}
		return notice(WhyToken, "")
	case len(args) == 2 && args[0] == "refused": // git's only helper where nsbox adds the token
		if args[1] != "get" {
			return nil
		}
		fmt.Println("quit=1") // or git would ask for a name and a password
		return hint.Errorf("GitHub refused the user's token").
			Hint("ask the user to renew it outside, with gh auth login or in $GH_TOKEN, and to start the box again")
	case len(args) == 3 && args[0] == "connect": // ssh's ProxyCommand, with a service and a port
		return connectSSH(args[1], args[2])
	case len(args) == 2 && args[0] == "ssh":
		return noticeSSH(args[1])
	case len(args) > 1 && args[0] == "hook":
		return hook(args[1:], os.Stdin, os.Stdout)
	case len(args) > 1 && args[0] == "trace":
		return trace(args[1:])
	case len(args) > 1 && args[0] == "why":
		return printWhy(args[1:])
	}
	return hint.Errorf("this is a box, where nsbox only answers: nsbox why PATH|PROGRAM|VARIABLE|HOST").
		Hint("only the user can run its other commands, in a terminal outside; %s has more", Readme)
}

func printWhy(subjects []string) error {
	if len(subjects) > 1 && subjects[0] == "--" {
		subjects = subjects[1:]
	}
	for _, subject := range subjects {
		if subject == "" || strings.HasPrefix(subject, "-") {
			return hint.Errorf("in a box, why takes no options and no empty argument").Hint("nsbox why ../other, or nsbox why example.com")
		}
		answer, err := Why(subject)
		if err != nil {
			return err
		}
		if _, err := fmt.Print(answer); err != nil {
			return err
		}
	}
	return nil
}
