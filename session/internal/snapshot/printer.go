package snapshot

import (
	"bufio"
	"cmp"
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// A Style says how text is written. The zero value is safe on a terminal.
type Style struct {
	Color bool
	Raw   bool // leave control characters in files' lines, for a program to read; names are quoted all the same
}

const plain, bold, red, green, yellow, cyan = "", "1", "31", "32", "33", "36"

// A printer's errors show at Flush.
type printer struct {
	*bufio.Writer
	Style
}

func (p printer) line(color, text string) {
	if p.Color && color != plain {
		text = "\x1b[" + color + "m" + text + "\x1b[m"
	}
	fmt.Fprintln(p, text)
}

// content writes one line of a hunk.
func (p printer) content(line string) {
	line = strings.TrimSuffix(line, "\n")
	if !p.Raw {
		text, crlf := strings.CutSuffix(line, "\r")
		if line = escape(text); crlf {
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

func (p printer) footer(d *Diff) {
	for _, repo := range d.Repositories {
		p.line(bold, fmt.Sprintf("%s: %d %s", quote(repo.Path), repo.Files, plural(repo.Files, "file differs", "files differ")))
		for _, ref := range repo.Refs {
			p.line(plain, fmt.Sprintf("  %s: %s -> %s", quote(ref.Name), shortRef(ref.Old), shortRef(ref.New)))
		}
	}
	for _, lost := range d.Lost {
		p.line(yellow, fmt.Sprintf("%s: gone or changed, and not in the snapshot (%s)", quote(lost.Path), lost.Reason))
	}
}

// label is the path as lists show it.
func (ch *Change) label() string {
	text := quote(ch.Path)
	if cmp.Or(ch.now, ch.old).isDir() {
		text += "/"
	}
	if ch.LeftOut != 0 {
		text += " (" + ch.LeftOut.String() + ")"
	}
	if ch.Risky {
		text += " (can run commands)"
	}
	return text
}

func colorOf(s Status) string {
	switch s {
	case Added:
		return green
	case Deleted:
		return red
	}
	return plain
}

func plural(n int, one, many string) string {
	if n == 1 {
		return one
	}
	return many
}

func shortRef(value string) string {
	if isObjectID(value) {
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

// escape spells out what a terminal would obey, and the marks that reorder text.
func escape(text string) string {
	var b strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if r != '\t' && unicode.IsControl(r) || unicode.Is(unicode.Bidi_Control, r) || r == utf8.RuneError && size == 1 {
			b.WriteString(strings.Trim(strconv.Quote(text[:size]), `"`))
		} else {
			b.WriteString(text[:size])
		}
		text = text[size:]
	}
	return b.String()
}
