package gitguard

import (
	"errors"
	"slices"
	"strings"
)

// setting is one assignment in a git config file.
type setting struct {
	key        string // section.name or section.Subsection.name
	value      string
	bare       bool // written without "=", which means true
	start, end int  // its bytes in the file, with the line end
}

func (a setting) same(b setting) bool {
	return a.key == b.key && a.value == b.value && a.bare == b.bare
}

// parts splits a key as git does, at its first and last dots.
func (a setting) parts() (section, sub, name string, hasSub bool) {
	first, last := strings.IndexByte(a.key, '.'), strings.LastIndexByte(a.key, '.')
	switch {
	case first < 0:
		return "", "", a.key, false
	case first == last:
		return a.key[:first], "", a.key[last+1:], false
	}
	return a.key[:first], a.key[first+1 : last], a.key[last+1:], true
}

func lastValue(settings []setting, key string) string {
	for _, s := range slices.Backward(settings) {
		if s.key == key {
			return s.value
		}
	}
	return ""
}

var errConfig = errors.New("not a valid git config file")

// Each key repeats its section, so together these bound memory.
const (
	maxSection  = 1024
	maxSettings = 50_000
)

// parseConfig reads git's config syntax. Whatever it accepts, git must read the
// same way. It refuses NUL, where git would cut a key short.
func parseConfig(text string) ([]setting, error) {
	if strings.IndexByte(text, 0) >= 0 {
		return nil, errConfig
	}
	r := configReader{text: text}
	if strings.HasPrefix(text, "\ufeff") {
		r.pos = len("\ufeff")
	}
	var settings []setting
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
			s := setting{start: start}
			ok = r.assignment(section, &s) && len(settings) < maxSettings
			settings = append(settings, s)
		default:
			ok = false
		}
		if !ok {
			return nil, errConfig
		}
	}
	return settings, nil
}

type configReader struct {
	text string
	pos  int
}

// next returns a newline for CRLF, and at the end of the text.
func (r *configReader) next() byte {
	if r.pos == len(r.text) {
		return '\n'
	}
	if strings.HasPrefix(r.text[r.pos:], "\r\n") {
		r.pos++
	}
	r.pos++
	return r.text[r.pos-1]
}

func (r *configReader) skipLine() {
	for r.next() != '\n' {
	}
}

// section reads what follows "[", and returns it with a final dot.
func (r *configReader) section() (string, bool) {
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

func (r *configReader) assignment(section string, s *setting) (ok bool) {
	for r.pos < len(r.text) && isKeyChar(r.text[r.pos]) {
		r.pos++
	}
	s.key = section + strings.ToLower(r.text[s.start:r.pos])
	c := r.next()
	for c == ' ' || c == '\t' {
		c = r.next()
	}
	if c == '=' {
		s.value, ok = r.value()
	} else {
		s.bare, ok = true, c == '\n'
	}
	s.end = r.pos
	return ok
}

func (r *configReader) value() (string, bool) {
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
