// Package render writes diffs and plans as text.
package render

import (
	"bufio"
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/command"
	"github.com/nsbox/nsbox/session/escape"
)

// A Style says how text is written. The zero value is safe on a terminal.
type Style struct {
	Color bool
	// Raw is for git apply: control characters in a file stay, and binary files are written out. Names are still quoted.
	Raw bool
}

// A color is the number in a terminal's escape sequence.
type color string

const plain, bold, red, green, yellow, cyan color = "", "1", "31", "32", "33", "36"

// A printer writes about one folder of a diff. An error of its writer shows at Flush.
type printer struct {
	*bufio.Writer
	Style
	diff *session.Diff
}

// differs reports whether the folder itself has a difference. Its parts do not count.
func differs(d *session.Diff) bool {
	return d.Counts != session.Counts{} || len(d.Risky)+len(d.Lost)+len(d.Changes) > 0
}

// newPrinter starts the text about one of the folders of a diff. A folder outside the project gets a heading.
func newPrinter(w io.Writer, style Style, project, folder *session.Diff) printer {
	p := printer{bufio.NewWriter(w), style, folder}
	if folder != project {
		fmt.Fprintf(p, "# in %q:\n", folder.Path)
	}
	return p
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
			line += "\r" // it cannot hide anything just before the newline
		}
	}
	p.line(lineColors[line[0]], line)
}

var lineColors = map[byte]color{'+': green, '-': red, '@': cyan}

// footer lists the folded files, the moved refs and what is lost. A plan moves each ref back, so it lists them reversed.
func (p printer) footer(reversed bool) {
	p.folded()
	for _, repo := range p.diff.Repositories {
		heading := quote(repo.Path) + ":"
		if repo.Files == 1 {
			heading += " 1 file differs"
		} else if repo.Files > 1 {
			heading += fmt.Sprintf(" %d files differ", repo.Files)
		}
		p.line(bold, heading)
		for _, ref := range repo.Refs {
			if reversed {
				ref.Old, ref.New = ref.New, ref.Old
			}
			p.line(plain, fmt.Sprintf("  %s: %s -> %s", quote(ref.Name), shortRef(ref.Old), shortRef(ref.New))+remark(author(ref.Since, ref.User)))
		}
	}
	for _, lost := range p.diff.Lost {
		p.line(yellow, fmt.Sprintf("%s: gone or changed, and not in the snapshot (%s)", quote(lost.Path), lost.Reason))
	}
}

// folded writes one line for all the files that git ignores. It names each by the first element of its path.
func (p printer) folded() {
	var names []string
	for _, change := range p.diff.Folded {
		name := change.Path
		if top, _, deeper := strings.Cut(name, "/"); deeper {
			name = top + "/"
		}
		names = append(names, quote(name))
	}
	if len(names) > 0 {
		p.line(yellow, fmt.Sprintf("# %s that git ignores, in %s; name a path to see it", command.Plural(len(names), "file"), command.First(10, slices.Compact(names))))
	}
}

// label returns the path of a change as lists show it.
func label(change session.Change) string {
	text := quote(change.Path)
	if change.From != "" {
		text = quote(change.From) + " -> " + text
	}
	if entry := cmp.Or(change.New, change.Old); entry != nil && entry.Type == "folder" {
		text += "/"
	}
	text += remark(change.LeftOut)
	if change.Risky {
		text += remark("can run commands")
	}
	return text + remark(author(change.Since, change.User))
}

// author says who made a change, unless it was the agent.
func author(since, user bool) string {
	if since {
		return "changed since the session ended"
	} else if user {
		return "changed by you"
	}
	return ""
}

// remark puts text in brackets, unless it is empty.
func remark(text string) string {
	if text == "" {
		return ""
	}
	return " (" + text + ")"
}

// shortRef abbreviates an object's ID. Any other value is the name of a ref.
func shortRef(value string) string {
	if len(value) >= 40 && strings.Trim(value, "0123456789abcdef") == "" {
		return value[:12]
	}
	return quote(cmp.Or(value, "(none)"))
}

// quote puts a name in quotes, as git does, if it has a character that needs an escape.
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
