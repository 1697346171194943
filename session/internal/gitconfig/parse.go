// Package gitconfig reads and writes the syntax of git's config files.
package gitconfig

import (
	"errors"
	"slices"
	"strings"
)

// Setting is one assignment in a git config file.
type Setting struct {
	Key        string // section.name or section.Subsection.name
	Value      string
	Bare       bool // written without "=", which means true
	Start, End int  // its bytes in the file, with the line end
}

// Same reports whether two settings give one key the same value.
func (a Setting) Same(b Setting) bool {
	return a.Key == b.Key && a.Value == b.Value && a.Bare == b.Bare
}

// Parts splits a key as git does, at its first and last dots.
func (a Setting) Parts() (section, sub, name string, hasSub bool) {
	first, last := strings.IndexByte(a.Key, '.'), strings.LastIndexByte(a.Key, '.')
	switch {
	case first < 0:
		return "", "", a.Key, false
	case first == last:
		return a.Key[:first], "", a.Key[last+1:], false
	}
	return a.Key[:first], a.Key[first+1 : last], a.Key[last+1:], true
}

// Last returns the value that git would use for key, or "".
func Last(settings []Setting, key string) string {
	for _, s := range slices.Backward(settings) {
		if s.Key == key {
			return s.Value
		}
	}
	return ""
}

// ErrSyntax reports a file that git would refuse, or that is past a limit.
var ErrSyntax = errors.New("not a valid git config file")

// MaxIncludeDepth is git's own limit on nested includes.
const MaxIncludeDepth = 10

// Each key repeats its section, so together these bound memory.
const (
	maxSection  = 1024
	maxSettings = 50_000
)

// Parse reads git's config syntax. Whatever it accepts, git must read the
// same way. It refuses NUL, where git would cut a key short.
func Parse(text string) ([]Setting, error) {
	if strings.IndexByte(text, 0) >= 0 {
		return nil, ErrSyntax
	}
	r := reader{text: text}
	if strings.HasPrefix(text, "\ufeff") {
		r.pos = len("\ufeff")
	}
	var settings []Setting
	section := ""
	for r.pos < len(text) {
		start, ok := r.pos, true
		switch c := r.next(); {
		case isSpace(c):
		case c == '#' || c == ';':
			r.skipLine()
		case c == '[':
			section, ok = r.section()
			ok = ok && len(section) <= maxSection
		case isLetter(c):
			s := Setting{Start: start}
			ok = r.assignment(section, &s) && len(settings) < maxSettings
			settings = append(settings, s)
		default:
			ok = false
		}
		if !ok {
			return nil, ErrSyntax
		}
	}
	return settings, nil
}

type reader struct {
	text string
	pos  int
}

// next returns a newline for CRLF, and at the end of the text.
func (r *reader) next() byte {
	if r.pos == len(r.text) {
		return '\n'
	}
	if strings.HasPrefix(r.text[r.pos:], "\r\n") {
		r.pos++
	}
	r.pos++
	return r.text[r.pos-1]
}

func (r *reader) skipLine() {
	for r.next() != '\n' {
	}
}

// section reads what follows "[", and returns it with a final dot.
func (r *reader) section() (string, bool) {
	start := r.pos
	for r.pos < len(r.text) && (isKeyChar(r.text[r.pos]) || r.text[r.pos] == '.') {
		r.pos++
	}
	name := strings.ToLower(r.text[start:r.pos]) + "."
	c := r.next()
	if c == ']' || !isSpace(c) {
		return name, c == ']' && name != "."
	}
	for isSpace(c) && c != '\n' {
		c = r.next()
	}
	if c != '"' {
		return "", false
	}
	var sub []byte
	for c = r.next(); c != '"'; c = r.next() {
		if c == '\\' {
			c = r.next()
		}
		if c == '\n' {
			return "", false
		}
		sub = append(sub, c)
	}
	return name + string(sub) + ".", r.next() == ']'
}

func (r *reader) assignment(section string, s *Setting) (ok bool) {
	for r.pos < len(r.text) && isKeyChar(r.text[r.pos]) {
		r.pos++
	}
	s.Key = section + strings.ToLower(r.text[s.Start:r.pos])
	c := r.next()
	for c == ' ' || c == '\t' {
		c = r.next()
	}
	if c == '=' {
		s.Value, ok = r.value()
	} else {
		s.Bare, ok = true, c == '\n'
	}
	s.End = r.pos
	return ok
}

func (r *reader) value() (string, bool) {
	var value []byte
	quoted, keep := false, 0 // bytes past keep are unquoted spaces
	for {
		switch c := r.next(); {
		case c == '\n':
			return string(value[:keep]), !quoted
		case !quoted && isSpace(c):
			if len(value) > 0 {
				value = append(value, c)
			}
			continue
		case !quoted && (c == '#' || c == ';'):
			r.skipLine()
			return string(value[:keep]), true
		case c == '"':
			quoted = !quoted
		case c == '\\':
			c = r.next()
			if i := strings.IndexByte(`tbn\"`, c); i >= 0 {
				value = append(value, "\t\b\n\\\""[i])
			} else if c != '\n' {
				return "", false
			}
		default:
			value = append(value, c)
		}
		keep = len(value)
	}
}

func isSpace(c byte) bool   { return c == ' ' || c == '\t' || c == '\n' || c == '\r' }
func isLetter(c byte) bool  { return 'a' <= c|0x20 && c|0x20 <= 'z' }
func isKeyChar(c byte) bool { return isLetter(c) || '0' <= c && c <= '9' || c == '-' }

// IsInclude reports whether the setting names another config file.
func (a Setting) IsInclude() bool {
	section, _, name, _ := a.Parts()
	return name == "path" && (section == "include" || section == "includeif")
}
