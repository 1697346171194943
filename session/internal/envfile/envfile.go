// Package envfile finds, parses and masks files of NAME=VALUE lines. Nothing is
// expanded, and no error repeats text from a file, since any part of it may be a secret.
package envfile

import (
	"fmt"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// MaxSize is the size of the largest file that Parse accepts.
const MaxSize = 1 << 20

// Var is one assignment.
type Var struct {
	Name, Value string
	Line        int
}

// Parse returns the assignments in order. Where a name repeats, the last one
// is meant to win.
func Parse(data []byte) ([]Var, error) {
	if len(data) > MaxSize {
		return nil, hint.Errorf("the file is larger than 1 MiB").Hint("an env file holds only NAME=VALUE lines")
	}
	text := strings.TrimPrefix(string(data), "\ufeff")
	if strings.Contains(text, "\x00") || strings.HasPrefix(text, "\xff\xfe") || strings.HasPrefix(text, "\xfe\xff") {
		return nil, hint.Errorf("the file is UTF-16 or binary").Hint("save it as UTF-8")
	}
	text = plainText(data)

	var vars []Var
	for line := 1; text != ""; {
		first, rest, _ := strings.Cut(text, "\n")
		if first = strings.TrimSpace(first); first != "" && first[0] != '#' {
			v := Var{Line: line}
			var err error
			if v.Name, v.Value, rest, err = assignment(text); err != nil {
				return nil, fmt.Errorf("line %d: %w", line, err)
			}
			vars = append(vars, v)
		}
		line += strings.Count(text[:len(text)-len(rest)], "\n")
		text = rest
	}
	return vars, nil
}

// blanks includes the no-break space that comes with text copied from a web page.
const blanks = " \t\u00a0"

// assignment reads the assignment that text starts with, and returns the text
// after its last line.
func assignment(text string) (name, value, rest string, err error) {
	line, _, _ := strings.Cut(text, "\n")
	_, name, ok := leftSide(line)
	if !ok || !ValidName(name) {
		return "", "", "", hint.Errorf("not an assignment").Hint("write NAME=VALUE, with letters, digits and _ in NAME")
	}
	value, rest, err = rightSide(text[strings.IndexByte(text, '=')+1:])
	return name, value, rest, err
}

// leftSide returns the name that a line assigns to, and "export " if that comes first.
func leftSide(line string) (prefix, name string, ok bool) {
	left, _, ok := strings.Cut(line, "=")
	words := strings.Fields(left)
	if len(words) == 2 && words[0] == "export" {
		prefix, words = "export ", words[1:]
	}
	if !ok || len(words) != 1 {
		return "", "", false
	}
	return prefix, words[0], true
}

// rightSide reads the value in the text after an equals sign.
func rightSide(text string) (value, rest string, err error) {
	right, rest, _ := strings.Cut(text, "\n")
	switch value = strings.TrimLeft(right, blanks); {
	case strings.HasPrefix(value, `"`), strings.HasPrefix(value, "'"):
		return quoted(text[len(right)-len(value):])
	case strings.HasPrefix(value, "“"), strings.HasPrefix(value, "‘"):
		return "", "", hint.Errorf("the value starts with a typographic quote").Hint("use straight quotes")
	}
	for i := 1; i < len(right); i++ {
		if right[i] == '#' && (right[i-1] == ' ' || right[i-1] == '\t') {
			right = right[:i]
			break
		}
	}
	return strings.Trim(right, blanks), rest, nil
}

// quoted reads the quoted value that text starts with; it may span lines.
// Between double quotes, \" and \\ stand for their second character.
func quoted(text string) (value, rest string, err error) {
	var b strings.Builder
	quote := text[0]
	for i := 1; i < len(text); i++ {
		switch c := text[i]; {
		case c == quote:
			tail, rest, _ := strings.Cut(text[i+1:], "\n")
			if tail = strings.TrimSpace(tail); tail != "" && tail[0] != '#' {
				return "", "", hint.Errorf("text follows the closing quote").Hint("put the whole value in one pair of quotes")
			}
			return b.String(), rest, nil
		case c == '\\' && quote == '"' && i+1 < len(text) && (text[i+1] == '"' || text[i+1] == '\\'):
			i++
		}
		b.WriteByte(text[i])
	}
	return "", "", hint.Errorf("the quote is never closed").Hint("end the value with the quote that starts it")
}

// ValidName reports whether a shell would accept name as a variable's.
func ValidName(name string) bool {
	for i, c := range []byte(name) {
		letter := c == '_' || 'a' <= c && c <= 'z' || 'A' <= c && c <= 'Z'
		if !letter && (i == 0 || c < '0' || c > '9') {
			return false
		}
	}
	return name != ""
}
