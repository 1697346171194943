package main

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/nsbox/nsbox/session/command"
)

var update = flag.Bool("update", false, "write the man page")

// TestManPageIsCurrent also generates the sections COMMANDS and OPTIONS, for go generate.
func TestManPageIsCurrent(t *testing.T) {
	const path = "../../docs/nsbox.1"
	page, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	head, rest, _ := strings.Cut(string(page), ".SH COMMANDS\n")
	_, tail, found := strings.Cut(rest, ".SH EXIT STATUS\n")
	if !found {
		t.Fatal("the page lacks COMMANDS or EXIT STATUS")
	}
	want := head + commandSection() + optionSection() + ".SH EXIT STATUS\n" + tail
	if *update {
		if err := os.WriteFile(path, []byte(want), 0o644); err != nil {
			t.Fatal(err)
		}
	} else if string(page) != want {
		t.Error("docs/nsbox.1 is out of date; run: go generate ./cmd/nsbox")
	}
}

func commandSection() string {
	section := ".SH COMMANDS\n" + `.\" go generate ./cmd/nsbox writes this section and the next.` + "\n"
	for _, c := range commands() {
		section += paragraph(c.name, c.operands, c.summary)
	}
	return section
}

func optionSection() string {
	section := ".SH OPTIONS\nAn option that takes a path, a name, a host or a port can be repeated.\nA switch is turned off with\n.BR =false .\n"
	for _, o := range command.Flags() {
		section += paragraph("--"+o.Name, o.Placeholder, o.Help)
		if o.Manual != "" {
			section += roff(o.Manual) + "\n"
		}
		if !takes("run", o) {
			section += "For " + strings.Join(o.Commands, ", ") + ".\n"
		}
	}
	return section
}

func paragraph(name, operands, summary string) string {
	operands = regexp.MustCompile("[A-Z]+").ReplaceAllStringFunc(roff(operands), func(word string) string {
		return `\fI` + strings.ToLower(word) + `\fR`
	})
	tag := strings.TrimSpace(fmt.Sprintf(`\fB%s\fR %s`, roff(name), operands))
	return fmt.Sprintf(".TP\n%s\n%s.\n", tag, roff(strings.ToUpper(summary[:1])+summary[1:]))
}

func roff(text string) string {
	text = strings.NewReplacer(`\`, `\e`, "-", `\-`).Replace(text)
	if slices.Contains([]string{".", "'"}, text[:min(1, len(text))]) { // it would start a request
		return `\&` + text
	}
	return text
}
