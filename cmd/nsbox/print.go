package main

import (
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

// show prints a result as text, or as JSON if that was asked for.
func show[T any](call *invocation, result T, text func(T) string) error {
	if call.on("json") {
		return escape.JSON(os.Stdout, result)
	}
	return printText(text(result))
}

func printText(text string) error {
	_, err := os.Stdout.WriteString(text)
	return err
}

// tableText lines up the cells of the rows, and escapes each.
func tableText(rows [][]string) string {
	var out strings.Builder
	table := tabwriter.NewWriter(&out, 0, 0, 2, ' ', 0)
	for _, row := range rows {
		for i, cell := range row {
			row[i] = escape.Text(cell)
		}
		fmt.Fprintln(table, strings.Join(row, "\t"))
	}
	_ = table.Flush() // a Builder cannot fail
	return out.String()
}

func policyText(p *session.Policy) string {
	var out strings.Builder
	line := func(kind, value, origin string) {
		if origin != "" {
			value = fmt.Sprintf("%-52s  # %s", value, origin)
		}
		fmt.Fprintf(&out, "%-12s%s\n", kind, escape.Text(value))
	}
	words := make([]string, len(p.Command))
	for i, word := range p.Command {
		words[i] = word
		if word == "" || strings.ContainsAny(word, " \"'\\") {
			words[i] = strconv.Quote(word)
		}
	}
	line("command", strings.Join(words, " "), "")
	line("profile", p.Profile, "")
	line("project", p.Project, "")
	line("dir", p.Dir, "")
	for _, s := range p.Settings {
		line(s.Name, s.Value, s.Origin)
	}
	for _, m := range append(p.Mounts, p.Copies...) {
		switch {
		case m.Kind == "link":
			m.Target += " -> " + m.Source
		case m.Source != "" && m.Source != m.Target:
			m.Target += " <- " + m.Source
		}
		line(m.Kind, m.Target, m.Origin)
	}
	for _, v := range p.Env {
		line("env", v.Name+"="+v.Value, v.Origin)
	}
	for _, note := range p.Notes {
		line("note", note, "")
	}
	return out.String()
}

func answersText(answers []session.Answer) (text string) {
	for _, a := range answers {
		text += fmt.Sprintf("%s %s: %s\n  rule:   %s\n", a.Kind, escape.Text(a.Subject), escape.Text(a.Verdict), escape.Text(a.Rule))
		if a.Change != "" {
			text += "  change: " + escape.Text(a.Change) + "\n"
		}
	}
	return text
}

// printReview shows configs with nothing in them that could act on a terminal, and reports whether there is anything to accept.
func printReview(review session.TrustReview) (widens bool) {
	list := func(heading string, lines []string) {
		fmt.Println(heading)
		for _, line := range lines {
			fmt.Printf("  %s\n", escape.Text(line))
			widens = true
		}
	}
	for _, file := range review.Files {
		fmt.Printf("%s:\n", escape.Text(file.Path))
		for line := range strings.Lines(strings.TrimPrefix(file.Content, "\ufeff")) {
			fmt.Printf("  | %s\n", escape.Text(strings.ReplaceAll(strings.TrimRight(line, "\r\n"), "\t", "    ")))
		}
		switch {
		case len(file.Widenings) > 0 && file.WasTrusted:
			list("Beyond what you have trusted, it widens the box:", file.Widenings)
		case len(file.Widenings) > 0:
			list("It widens the box:", file.Widenings)
		case file.WasTrusted:
			fmt.Println("Already trusted: it adds nothing that widens the box.")
		default:
			fmt.Println("It adds nothing that widens the box.")
		}
	}
	if len(review.Lifted) > 0 {
		list("These restrictions are gone from the config, and would end:", review.Lifted)
	}
	return widens
}
