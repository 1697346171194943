package main

import (
	"cmp"
	"context"
	"errors"
	"os"
	"runtime/debug"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
)

// A subcommand is a word that nsbox knows. Any other word names an agent. The table of options says which
// options each subcommand takes.
type subcommand struct {
	name     string
	operands string // as the help shows them; empty if it takes none
	summary  string
	run      func(*invocation) error
	// wraps is set if the operands are another program's command line. The options of nsbox end where they start.
	wraps bool
}

// commands are in the order of the help, with the daily ones first.
func commands() []subcommand {
	return []subcommand{
		{"run", "[--] [COMMAND...]", "run any command in a box; with none, a shell", start, true},
		{"shim", "[AGENT...]", "make an agent's plain command start a box", shim, false},
		{"allow", "[HOST...]", "widen a box; with nothing, answer the requests that wait", allow, false},
		{"log", "[ID]", "tell how a session began, what happened, and how it ended", printLog, false},
		{"show", "[ID] [PATH...]", "show what the agent changed in a session or turn", showChanges, false},
		{"revert", "[ID] [PATH...]", "take back what the agent changed, and keep all else", revert, false},
		{"ps", "", "list the running boxes", ps, false},
		{"exec", "[--] [COMMAND...]", "run a command in a running box; with none, a shell", execute, true},
		{"stop", "", "end a running box in good order", stop, false},
		{"sessions", "", "list the project's sessions and their turns", sessions, false},
		{"diff", "[PATH...]", "show all that changed since the latest session began", diff, false},
		{"undo", "[PATH...]", "go back to the start of the latest session, undo or revert", undo, false},
		{"forks", "", "list the project's forks", forks, false},
		{"apply", "NAME [PATH...]", "merge a fork's work into the project", apply, false},
		{"drop", "NAME", "delete a fork", drop, false},
		{"gc", "", "drop old snapshots and free their space", collect, false},
		{"why", "PATH|PROGRAM|VARIABLE|HOST...", "say whether the box has it, why, and what changes that", why, false},
		{"doctor", "", "check this machine and the installed agents", doctor, false},
		{"trust", "", "review the project's .nsbox.toml, and let it apply", trust, false},
		{"bwrap", "ARG...", "take bubblewrap's command line", misplacedBwrap, false},
		{"completion", "bash|zsh|fish", "print a completion script", completion, false},
		{"version", "", "print the version", printVersion, false},
		{"help", "[COMMAND]", "print this help", help, false},
	}
}

// findCommand returns the subcommand with that name. It returns false for any other word, such as an agent's name.
func findCommand(name string) (subcommand, bool) {
	for _, c := range commands() {
		if c.name == name {
			return c, true
		}
	}
	return subcommand{}, false
}

// start runs an agent or a command.
func start(call *invocation) error {
	request := call.sessionRequest()
	if !call.on("dry-run") && !call.on("json") {
		return session.Run(context.Background(), request)
	}
	policy, err := session.Describe(request)
	if err != nil {
		return err
	}
	return show(call, policy, policyText)
}

// startAgent starts an agent. It first warns of an option of nsbox's that stands after the agent's name, since the agent
// may ignore it in silence. Options that agents have too, such as --fork, get no warning.
func startAgent(call *invocation) error {
	ours := []string{"--net", "--allow-host", "--host-port", "--ro", "--rw", "--hide", "--reveal", "--nested", "--secret", "--sign", "--clipboard", "--no-snapshot"}
	for _, word := range call.request.Args {
		if word == "--" {
			break
		}
		if name, _, _ := strings.Cut(word, "="); slices.Contains(ours, name) {
			printNotice(hint.Errorf("%s goes to %s, and does not change the box", name, call.request.Profile).
				Hint("put nsbox's options before %s", call.request.Profile))
			break
		}
	}
	return start(call)
}

func why(call *invocation) error {
	request := call.sessionRequest()
	if call.on("trace") {
		return trace(call, request)
	}
	subjects := request.Args
	request.Args = nil
	if len(subjects) == 0 || slices.Contains(subjects, "") {
		return hint.Errorf("why needs something to ask about").Hint("nsbox why ~/.ssh, nsbox why make, or nsbox why --profile claude GH_TOKEN")
	}
	if len(call.given) == 0 && os.Getenv("NSBOX_BOX") != "" {
		// Inside a box, the box's own nsbox answers. If it has none, the exec fails and the answer is about a nested box.
		const own = "/.nsbox/bin/nsbox"
		_ = syscall.Exec(own, append([]string{own, "why", "--"}, subjects...), os.Environ())
	}
	all, err := session.Why(request, subjects...)
	if err != nil {
		return err
	}
	return show(call, all, answersText)
}

// trace runs a command, and lists what it looked for that only the host has. It returns the command's own error.
func trace(call *invocation, request session.Request) error {
	if len(request.Args) == 0 || request.Args[0] == "" {
		return hint.Errorf("--trace needs a command").Hint("nsbox why --trace make test")
	}
	if call.on("json") {
		request.Stdout = os.Stderr
	}
	all, err := session.Trace(context.Background(), request)
	if all == nil {
		return err
	}
	if len(all) == 0 {
		printNotice(errors.New("the command looked for no path or host that only the host has"))
	}
	return cmp.Or(show(call, all, answersText), err)
}

func trust(call *invocation) error {
	err := session.Trust(call.sessionRequest(), func(review session.TrustReview) error {
		if widens := printReview(review); !widens || call.on("yes") {
			return nil
		}
		if !isTerminal(os.Stdin) {
			return hint.Errorf("nothing was trusted, since there is no terminal to ask on").Hint("if you accept the above, add --yes")
		}
		return call.confirm("Trust this file?")
	})
	if err != nil {
		return err
	}
	return printText("Trusted. nsbox asks again only if a change widens the box.\n")
}

func misplacedBwrap(*invocation) error {
	return hint.Errorf("bwrap takes none of nsbox's options").Hint("put bwrap right after nsbox")
}

// version is set when a release is linked.
var version string

func printVersion(*invocation) error {
	if info, ok := debug.ReadBuildInfo(); ok && version == "" {
		version = info.Main.Version
	}
	return printText("nsbox " + version + "\n")
}
