// Package render writes comparisons as text that is safe on a terminal.
package render

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nsbox/nsbox/session/escape"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/words"
)

// A Style says how text is written. The zero value is safe on a terminal.
type Style struct {
	Color bool
	Raw   bool // leave control characters in files' lines, for a program to read; names are quoted all the same
}

// A color is the number in a terminal's escape sequence.
type color string

const plain, bold, red, green, yellow, cyan color = "", "1", "31", "32", "33", "36"

// A printer's errors show at Flush.
type printer struct {
	*bufio.Writer
	Style
}

func (p printer) line(c color, text string) {
	if p.Color && c != plain {
		text = "\x1b[" + string(c) + "m" + text + "\x1b[m"
	}
	fmt.Fprintln(p, text)
}

// content writes one line of a hunk.
func (p printer) content(line string) {
	line = strings.TrimSuffix(line, "\n")
	if !p.Raw {
		text, crlf := strings.CutSuffix(line, "\r")
		line = escape.Content(text)
		if crlf {
			line += "\r" // harmless just before the newline
		}
	}
	color := plain
	switch line[0] {
	case '+':
		color = green
	case '-':
		color = red
	case '@':
		color = cyan
	}
	p.line(color, line)
}

// footer lists the moved refs and what is lost. For an undo, the refs move the other way.
func (p printer) footer(d *compare.Report, forUndo bool) {
	for _, repo := range d.Repositories {
		verb := " differ"
		if repo.Files == 1 {
			verb = " differs"
		}
		if repo.Files == 0 {
			p.line(bold, quote(repo.Path)+":")
		} else {
			p.line(bold, quote(repo.Path)+": "+words.Plural(repo.Files, "file")+verb)
		}
		for _, ref := range repo.Refs {
			if forUndo {
				ref.Old, ref.New = ref.New, ref.Old
			}
			p.line(plain, fmt.Sprintf("  %s: %s -> %s", quote(ref.Name), shortRef(ref.Old), shortRef(ref.New))+since(ref.Since))
		}
	}
	for _, lost := range d.Lost {
		p.line(yellow, fmt.Sprintf("%s: gone or changed, and not in the snapshot (%s)", quote(lost.Path), lost.Reason))
	}
}

// label is the path as lists show it.
func label(ch compare.Change) string {
	text := quote(ch.Path)
	if cmp.Or(ch.After, ch.Before).IsDir() {
		text += "/"
	}
	if ch.LeftOut != 0 {
		text += " (" + ch.LeftOut.String() + ")"
	}
	if ch.Risky {
		text += " (can run commands)"
	}
	return text + since(ch.Since)
}

func since(changed bool) string {
	if !changed {
		return ""
	}
	return " (" + string(compare.ChangedSince) + ")"
}

func shortRef(value string) string {
	if refs.IsObjectID(value) {
		return value[:12]
	}
	return quote(cmp.Or(value, "(none)"))
}

// quote puts a name in quotes if it would not show as it is.
func quote(name string) string {
	if len(strconv.Quote(name)) == len(name)+2 {
		return name
	}
	var b strings.Builder
	for len(name) > 0 {
		_, size := utf8.DecodeRuneInString(name)
		if text := strconv.Quote(name[:size]); len(text) <= 4 || len(text) == size+2 {
			b.WriteString(text[1 : len(text)-1])
		} else { // git and patch know no \x or \u
			for _, c := range []byte(name[:size]) {
				fmt.Fprintf(&b, `\%03o`, c)
			}
		}
		name = name[size:]
	}
	return `"` + b.String() + `"`
}

// Stat writes a line for each changed file, the moved refs, and the totals.
func Stat(ctx context.Context, w io.Writer, d *compare.Report, style Style) error {
	countErr := d.CountLines(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p := printer{bufio.NewWriter(w), style}
	colors := map[compare.Status]color{compare.Added: green, compare.Deleted: red}
	insertions, deletions := 0, 0
	for _, ch := range d.Changes {
		size := fmt.Sprintf("+%d -%d", ch.Insertions, ch.Deletions)
		if ch.Binary {
			size = "binary"
		}
		p.line(colors[ch.Status], fmt.Sprintf("%-7s %12s  %s", ch.Status, size, label(ch)))
		insertions, deletions = insertions+ch.Insertions, deletions+ch.Deletions
	}
	p.footer(d, false)
	if len(d.Changes) > 0 {
		p.line(bold, fmt.Sprintf("%d changed, %d added, %d deleted; +%d -%d lines", d.Changed, d.Added, d.Deleted, insertions, deletions))
	}
	return cmp.Or(p.Flush(), countErr)
}

// Verbs say what is done to a path that changes, and to one that the project lacks.
type Verbs struct{ Change, Add string }

// List writes a line for each thing that an undo or a merge will do, and for each that it cannot.
func List(w io.Writer, d *compare.Report, style Style, verbs Verbs) error {
	out := printer{bufio.NewWriter(w), style}
	for _, ch := range d.Changes {
		verb, color := verbs.Change, plain
		switch {
		case ch.StaysPut():
			verb, color = "leave", yellow
		case ch.Status == compare.Added:
			verb, color = "remove", red
		case ch.Status == compare.Deleted:
			verb, color = verbs.Add, green
		}
		out.line(color, fmt.Sprintf("%-7s  %s", verb, label(ch)))
	}
	for _, kept := range d.Kept() {
		out.line(yellow, fmt.Sprintf("%-7s  %s (%s)", "keep", quote(kept.Path), kept.Reason))
	}
	out.footer(d, true)
	return out.Flush()
}
