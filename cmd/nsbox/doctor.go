package main

import (
	"context"
	"fmt"
	"os"
	"slices"
	"strings"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
	"github.com/nsbox/nsbox/session/escape"
)

func doctor(call *invocation) error {
	if call.on("fix") {
		if err := fixHost(call); err != nil {
			return err
		}
	}
	checks, works := session.Doctor(context.Background(), call.sessionRequest())
	if shims, err := command.OpenShims(); err == nil { // a check of the config has named any error
		checks = append(checks, shims.Checks()...)
	}
	err := show(call, checks, checksText)
	if err == nil && !works {
		err = hint.Errorf("no box can be built on this machine").Hint("the line that starts with \"failed\" has the cause and the fix")
	}
	return err
}

// fixHost returns nil only if it finds nothing to change. After a change it runs nsbox doctor again in place of this
// process, since AppArmor attaches a profile only at exec.
func fixHost(call *invocation) error {
	repair, err := command.FindRepair(context.Background())
	if err != nil {
		return err
	}
	if repair == nil {
		notice := hint.Errorf("--fix found no setting of this machine to change")
		if os.Geteuid() == 0 && os.Getenv("SUDO_USER") != "" {
			notice = hint.Errorf("%w for root", notice).Hint("run it without sudo, as the user who starts boxes")
		}
		printNotice(notice)
		return nil
	}
	printNotice(hint.Errorf("%s", repair.Cause).Hint("these commands change that, now and at every boot:\n\n%s\n\n%s", repair.Script, repair.Effect))
	if !call.on("yes") && !isTerminal(os.Stdin) {
		return hint.Errorf("nothing was changed, since there is no terminal to ask on").Hint("if you accept the above, add --yes")
	}
	if err := call.confirm("Run them?"); err != nil {
		return err
	}
	if err := repair.Apply(context.Background()); err != nil {
		return err
	}
	args := slices.DeleteFunc(slices.Clone(os.Args), func(arg string) bool { return arg == "--" })
	return syscall.Exec("/proc/self/exe", append(args, "--fix=false"), os.Environ())
}

func checksText(checks []session.Check) string {
	var out strings.Builder
	rows, names := foldRoutine(checks)
	for _, c := range withoutRepeats(rows) {
		fmt.Fprintf(&out, "%-12s%-19s %s\n", c.Status, escape.Text(c.Name), escape.Text(c.Detail))
		if c.Hint != "" {
			fmt.Fprintf(&out, "%12shint: %s\n", "", escape.Lines(c.Hint))
		}
	}
	for _, status := range routine {
		if len(names[status]) > 0 {
			fmt.Fprintf(&out, "%-12s%s\n", status, escape.Text(strings.Join(names[status], ", ")))
		}
	}
	return out.String()
}

// routine are the statuses that ask nothing of the user.
var routine = []string{"on", "ok", "absent"}

// foldRoutine picks the checks that get a row: each problem, and what people come to look up. That is the box, git, the
// configs, the project, each installed agent with its login, and the shims. It returns the names of the others, by status.
func foldRoutine(checks []session.Check) (rows []session.Check, names map[string][]string) {
	names = map[string][]string{}
	for _, c := range checks {
		wanted := c.Agent != "" || c.Topic == "shim" || slices.Contains([]string{"box", "git", "config", "project"}, c.Name)
		switch {
		case !slices.Contains(routine, c.Status):
			rows = append(rows, c)
		case c.Status == "absent" || !wanted:
			names[c.Status] = append(names[c.Status], c.Name)
		case c.Topic == "" || c.Topic == "shim":
			rows = append(rows, c)
		case c.Topic == "login":
			if row := slices.IndexFunc(rows, func(r session.Check) bool { return r.Agent == c.Agent && r.Topic == "" }); row >= 0 {
				rows[row].Detail += "; login: " + c.Detail
			}
		}
	}
	return rows, names
}

// withoutRepeats merges the rows that differ only in the agent.
func withoutRepeats(checks []session.Check) (rows []session.Check) {
	first, others := map[session.Check]int{}, map[int][]string{}
	for _, c := range checks {
		shared := c
		shared.Name, shared.Agent = "", ""
		if row, seen := first[shared]; seen && c.Agent != "" && c.Topic != "" {
			others[row] = append(others[row], c.Agent)
			continue
		}
		first[shared] = len(rows)
		rows = append(rows, c)
	}
	for row, agents := range others {
		rows[row].Detail += " (the same for " + strings.Join(agents, ", ") + ")"
	}
	return rows
}
