package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

func allow(call *invocation) error {
	ctx, running, words := context.Background(), call.running(), call.request.Args
	hasOptions := slices.ContainsFunc(call.request.Options, func(o session.Option) bool { return o.Name != "fork" })
	modes := slices.DeleteFunc([]string{"list", "yes", "revoke"}, func(name string) bool { return !call.on(name) })
	switch {
	case len(modes) > 1, len(modes) == 1 && hasOptions, call.on("list") && len(words) > 0:
		return hint.Errorf("allow does one thing at a time").Hint("give --list, or --yes or --revoke with IDs, or options that widen the box")
	case call.on("json") && !call.on("list"):
		return hint.Errorf("allow prints JSON only for its list").Hint("nsbox allow --list --json")
	case call.on("list"):
		all, err := running.Requests()
		if err != nil {
			return err
		}
		return show(call, all, requestsText)
	case len(modes) == 1 && len(words) == 0:
		return hint.Errorf("--%s needs the IDs of requests", modes[0]).Hint("nsbox allow --list shows them")
	case call.on("yes"):
		return running.Accept(ctx, words...)
	case call.on("revoke"):
		return running.Revoke(ctx, words...)
	case len(words) == 0 && !hasOptions:
		return running.Review(ctx, true, func(event, question string) (bool, error) {
			printRequest("", event)
			return ask(escape.Text(question))
		})
	}
	for _, word := range words {
		if err := notAHost(word); err != nil {
			return err
		}
	}
	return running.Allow(ctx, call.on("save"))
}

// notAHost refuses a path, a port or the ID of a request, which people give to nsbox allow in place of a host.
func notAHost(word string) error {
	_, notPort := strconv.ParseUint(word, 10, 16)
	switch {
	case strings.HasPrefix(word, "/"), strings.HasPrefix(word, "~"), strings.HasPrefix(word, "./"), strings.HasPrefix(word, ".."):
		return hint.Errorf("%q is a path, not a host", word).Hint("put --ro or --rw before it")
	case len(word) == 12 && strings.Trim(word, "0123456789abcdef") == "":
		return hint.Errorf("%s is the ID of a request, not a host", word).Hint("put --yes before it")
	case notPort == nil:
		return hint.Errorf("%s is a port, not a host", word).Hint("put --host-port before it to reach yours, or --publish to show the box's")
	}
	return nil
}

func requestsText(all []session.AccessRequest) string {
	if len(all) == 0 {
		return "Nothing waits, and no answer is saved.\n"
	}
	rows := [][]string{{"ID", "STATE", "KIND", "SUBJECT", "WHY"}}
	for _, r := range all {
		if r.Text == "" {
			r.Text = "saved as --" + r.Option
		}
		if r.Credential && r.State != "allowed" {
			r.Text += " (may give the box a credential)"
		}
		if r.Everywhere {
			r.Text += " (for all projects)"
		}
		rows = append(rows, []string{r.ID, r.State, r.Kind, r.Subject, r.Text})
	}
	return tableText(rows)
}

// printRequest shows a request's line, and then its change. The margin keeps a line
// of the box's from passing for one of nsbox's.
func printRequest(margin, text string) {
	for line := range strings.Lines(text) {
		fmt.Fprintln(os.Stderr, margin+escape.Content(strings.TrimSuffix(line, "\n")))
		margin = "  | "
	}
}

// canAsk reports whether a person is there to answer. A job in the background would stop at its first read.
func canAsk() bool {
	foreground, err := unix.IoctlGetInt(int(os.Stdin.Fd()), unix.TIOCGPGRP)
	return err == nil && foreground == unix.Getpgrp() && isTerminal(os.Stdout) && isTerminal(os.Stderr)
}

// askAtOnce shows requests on one screen, and reads one line that answers them all.
func askAtOnce(list []session.AccessRequest) (yes []bool, err error) {
	if !canAsk() { // the user may have sent the job to the background since its start
		return nil, errors.New("there is no terminal to ask on")
	}
	heading, verb := "nsbox: this box does without these, unless you allow them for good:", "Allow"
	if list[0].IsChange {
		heading, verb = "nsbox: these changes would run outside the box, so they are held until you accept them:", "Accept"
	}
	fmt.Fprintln(os.Stderr, heading)
	marked := 0
	for i, r := range list {
		margin := fmt.Sprintf("%3d. ", i+1)
		if r.Credential {
			margin, marked = fmt.Sprintf("*%2d. ", i+1), marked+1
		}
		printRequest(margin, strings.TrimSpace(withTilde(escape.Text(r.Text))+"\n"+r.Detail))
	}
	if slices.ContainsFunc(list, func(r session.AccessRequest) bool { return r.Kind == "held" }) { // this is not true of git's settings, which never reach the project
		fmt.Fprintln(os.Stderr, "What you edited or pulled meanwhile is listed too. All that you do not accept is taken out of the project, and kept.")
	}
	choices := "Numbers, y for all"
	if marked == len(list) {
		choices = "Numbers"
	} else if marked > 0 {
		choices = "Numbers, y for all but *"
	}
	if marked > 0 {
		first := 1 + slices.IndexFunc(list, func(r session.AccessRequest) bool { return r.Credential })
		fmt.Fprintf(os.Stderr, "* may give the box a credential, so only its number allows it: \"%d\", or \"y %[1]d\".\n", first)
	}
	for {
		line, err := readFreshLine(verb + " which? " + choices + ", n for none, Enter for later: ")
		if err != nil || strings.TrimSpace(line) == "" {
			return nil, cmp.Or(err, errors.New("the user will decide later"))
		}
		if yes, ok := parseChoice(line, list); ok {
			return yes, nil
		}
	}
}

// withTilde shortens the paths of the home in a line.
func withTilde(line string) string {
	if home := strings.TrimRight(os.Getenv("HOME"), "/"); home != "" {
		return strings.ReplaceAll(" "+line, " "+home+"/", " ~/")[1:]
	}
	return line
}

// parseChoice reads an answer such as "y", "none", "1, 3" or "y 2". Only its number allows
// a request for a credential, so that a user who reads nothing hands over none.
func parseChoice(line string, list []session.AccessRequest) (yes []bool, ok bool) {
	yes = make([]bool, len(list))
	words := strings.Fields(strings.ReplaceAll(strings.ToLower(line), ",", " "))
	if len(words) == 1 && slices.Contains([]string{"n", "no", "none"}, words[0]) {
		return yes, true
	}
	for _, word := range words {
		if slices.Contains([]string{"y", "yes", "a", "all"}, word) {
			for i, r := range list {
				yes[i] = yes[i] || !r.Credential
			}
		} else if n, err := strconv.Atoi(word); err == nil && n >= 1 && n <= len(list) {
			yes[n-1] = true
		} else {
			return nil, false
		}
	}
	return yes, slices.Contains(yes, true) // a y that allows nothing must not count as a no
}
