package main

import (
	"errors"
	"os/exec"
	"slices"
	"strings"

	"github.com/spf13/pflag"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/command"
)

// usageError turns an error of the flag parser into a cause and a fix.
func usageError(err error) error {
	if unknown, ok := errors.AsType[*pflag.NotExistError](err); ok {
		// Only the name is shown, since the value after it may be a key.
		name, dashes := unknown.GetSpecifiedName(), "--"
		if unknown.GetSpecifiedShortnames() != "" {
			dashes = "-"
		}
		fix := "the options of an agent or a command go after its name; nsbox help options lists nsbox's"
		if name == "only" {
			fix = "nsbox revert [ID] takes back what one session did, and keeps all else"
		} else if meant := mistypedOption(strings.ToLower(name)); meant != "" {
			fix = "did you mean --" + meant + "?"
		}
		return hint.Errorf("unknown option %s%s", dashes, name).Hint("%s", fix)
	}
	if invalid, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return hint.Errorf("bad value %q for --%s", invalid.GetValue(), invalid.GetFlag().Name).Hint("%v", invalid.Unwrap())
	}
	if bare, ok := errors.AsType[*pflag.ValueRequiredError](err); ok {
		return hint.Errorf("--%s needs a value", bare.GetFlag().Name).Hint("--%s %s", bare.GetFlag().Name, bare.GetFlag().Usage)
	}
	return hint.Errorf("an option has three dashes, or no name").Hint("nsbox help options lists them")
}

// mistypedOption returns the option that the user may have meant, or "". A name that differs by one typo wins over one
// that only starts alike.
func mistypedOption(typed string) (meant string) {
	for _, o := range command.Flags() {
		switch {
		case len(typed) < 2:
		case typos(typed, o.Name) <= min(1, len(o.Name)-2):
			return o.Name
		case strings.HasPrefix(o.Name, typed) && meant == "", strings.HasPrefix(typed, o.Name) && len(o.Name) > 2:
			meant = o.Name
		}
	}
	return meant
}

// synonyms are what other tools call a command.
var synonyms = map[string]string{
	"status": "ps", "list": "ps", "kill": "stop", "history": "sessions", "resume": "log", "unshim": "shim --remove",
}

// mistypedCommand returns an error that suggests the command most like the word. It returns nil if no command is similar,
// or if an agent's name is as similar.
func mistypedCommand(typed string) error {
	word := strings.ToLower(typed)
	meant, least := "", 3
	for _, c := range commands() {
		// A short name allows fewer typos, or every short word would be like it.
		if n := typos(word, c.name); n < least && n <= min(len(c.name)-2, len(word)-1) {
			meant, least = c.name, n
		}
	}
	if synonym := synonyms[word]; synonym != "" {
		meant, least = synonym, 0
	}
	if meant == "" || slices.ContainsFunc(command.Agents(), func(agent string) bool { return typos(word, agent) <= least }) {
		return nil
	}
	if _, err := exec.LookPath(typed); err == nil && least > 1 {
		return nil // a program's name is more likely meant for nsbox run
	}
	return hint.Errorf("no agent or command is called %q", typed).Hint("did you mean nsbox %s?", meant)
}

// typos counts the letters of typed that are missing, extra, wrong or out of order, up to three.
func typos(typed, word string) int {
	var within func(a, b string, n int) bool
	within = func(a, b string, n int) bool {
		for a != "" && b != "" && a[0] == b[0] {
			a, b = a[1:], b[1:]
		}
		if a == "" || b == "" || n == 0 {
			return len(a)+len(b) <= n
		}
		swapped := len(a) > 1 && len(b) > 1 && a[0] == b[1] && a[1] == b[0]
		return within(a[1:], b, n-1) || within(a, b[1:], n-1) || within(a[1:], b[1:], n-1) || swapped && within(a[2:], b[2:], n-1)
	}
	n := 0
	for n < 3 && !within(typed, word, n) {
		n++
	}
	return n
}
