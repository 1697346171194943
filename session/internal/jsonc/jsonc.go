// Package jsonc reads JSON as people write it in settings: with a byte-order
// mark, comments and trailing commas.
package jsonc

import (
	"bytes"
	"encoding/json"
	"fmt"
)

const maxDepth = 200

// Plain returns data as standard JSON, by blanking the comments and trailing
// commas in a copy. What is malformed in another way stays so.
func Plain(data []byte) []byte {
	r := reader{data: bytes.Clone(bytes.TrimPrefix(data, []byte("\ufeff")))}
	comma := -1
	for {
		start := r.at
		c := r.next()
		if gap := r.data[start:r.at]; bytes.IndexByte(gap, '/') >= 0 {
			copy(gap, bytes.Repeat([]byte(" "), len(gap)))
		}
		if comma >= 0 && (c == '}' || c == ']') {
			r.data[comma] = ' '
		}
		comma = -1
		switch c {
		case 0:
			return r.data
		case '"':
			r.text()
			continue
		case ',':
			comma = r.at
		}
		r.at++
	}
}

// Walk calls visit for each string, number and literal, with the keys that lead
// to it. The items of a list have the list's keys, and their index; other values
// have the index 0. Walk passes over a member quickly if enter returns false for
// it. A document without any value is empty, and no error.
func Walk(data []byte, enter func(keys []string) bool, visit func(keys []string, index int, text string)) error {
	r := reader{data: bytes.TrimPrefix(data, []byte("\ufeff")), enter: enter, visit: visit}
	if r.next() != 0 && !r.value(nil, 0, 0, true) || r.next() != 0 || r.at < len(r.data) {
		line := 1 + bytes.Count(r.data[:r.at], []byte("\n"))
		return fmt.Errorf("line %d is not valid JSON, or is nested over %d deep", line, maxDepth)
	}
	return nil
}

type reader struct {
	data  []byte
	at    int
	enter func([]string) bool
	visit func([]string, int, string)
}

// next moves past spaces and comments, and returns the byte there, or 0 at the end.
func (r *reader) next() byte {
	for r.at < len(r.data) {
		switch c := r.data[r.at]; c {
		case ' ', '\t', '\r', '\n':
			r.at++
		case '/':
			if !r.comment() {
				return c
			}
		default:
			return c
		}
	}
	return 0
}

// comment moves past a comment, if one starts here. One that is never closed
// takes the rest.
func (r *reader) comment() bool {
	end := "\n"
	if bytes.HasPrefix(r.data[r.at:], []byte("/*")) {
		end = "*/"
	} else if !bytes.HasPrefix(r.data[r.at:], []byte("//")) {
		return false
	}
	_, rest, _ := bytes.Cut(r.data[r.at+2:], []byte(end))
	r.at = len(r.data) - len(rest)
	return true
}

// text moves past a string, and returns it with its quotes, or nil if it has no end.
func (r *reader) text() []byte {
	start := r.at
	for r.at++; ; {
		n := bytes.IndexByte(r.data[r.at:], '"')
		if n < 0 {
			r.at = len(r.data)
			return nil
		}
		r.at += n + 1
		slashes := 0
		for r.data[r.at-2-slashes] == '\\' {
			slashes++
		}
		if slashes%2 == 0 {
			return r.data[start:r.at]
		}
	}
}

func unquote(quoted []byte) (text string) {
	if bytes.IndexByte(quoted, '\\') < 0 || json.Unmarshal(quoted, &text) != nil {
		return string(quoted[1 : len(quoted)-1])
	}
	return text
}

// value reads one value, and reports whether it is well-formed.
func (r *reader) value(keys []string, index, depth int, wanted bool) bool {
	switch r.next() {
	case '{':
		return depth < maxDepth && r.items('}', func(int) bool { return r.member(keys, depth+1, wanted) })
	case '[':
		return depth < maxDepth && r.items(']', func(i int) bool { return r.value(keys, i, depth+1, wanted) })
	case '"':
		quoted := r.text()
		if quoted != nil && wanted {
			r.visit(keys, index, unquote(quoted))
		}
		return quoted != nil
	}
	start := r.at
	for r.at < len(r.data) && inLiteral(r.data[r.at]) {
		r.at++
	}
	if wanted && r.at > start {
		r.visit(keys, index, string(r.data[start:r.at]))
	}
	return r.at > start
}

func inLiteral(c byte) bool {
	return c >= '0' && c <= '9' || c >= 'a' && c <= 'z' || c == 'E' || c == '.' || c == '-' || c == '+'
}

// items reads what lies between two brackets.
func (r *reader) items(closing byte, item func(index int) bool) bool {
	r.at++
	for i := 0; r.next() != closing; i++ {
		if !item(i) {
			return false
		}
		if c := r.next(); c == ',' {
			r.at++
		} else if c != closing {
			return false
		}
	}
	r.at++
	return true
}

// name moves past a member's name and colon. It returns the name in quotes, or nil.
func (r *reader) name() []byte {
	if r.next() != '"' {
		return nil
	}
	name := r.text()
	if name == nil || r.next() != ':' {
		return nil
	}
	r.at++
	return name
}

func (r *reader) member(keys []string, depth int, wanted bool) bool {
	name := r.name()
	if name == nil {
		return false
	}
	if wanted {
		keys = append(keys, unquote(name))
		wanted = r.enter(keys)
	}
	return r.value(keys, 0, depth, wanted)
}
