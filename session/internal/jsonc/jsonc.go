// Package jsonc reads JSON as people write it in settings: with a byte-order
// mark, comments and trailing commas.
package jsonc

import (
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"slices"
	"sync/atomic"

	"github.com/tailscale/hujson"
)

// maxContainers bounds the objects and lists of a document, and so its depth. The parser
// recurses, and Go cannot recover when a stack overflows.
const maxContainers = 500_000

// maxDepth bounds what callers have to walk.
const maxDepth = 200

// Value is a value in a document.
type Value struct {
	Name  string // that it has in its object
	Text  []byte // as it is written, with any comments in it; empty if the document has no value
	Start int    // the offset of Text in the document

	standard []byte  // Text with spaces in place of comments and trailing commas
	members  []Value // once they were asked for
}

// Parse checks a document. One without any value is empty, and no error. A history can make
// settings megabytes long, so only the objects and lists that a caller enters are taken apart.
func Parse(data []byte) (Value, error) {
	if bytes.Count(data, []byte("{"))+bytes.Count(data, []byte("[")) > maxContainers {
		return Value{}, fmt.Errorf("it has more than %d objects and lists", maxContainers)
	}
	standard, err := standardize(data)
	if standard == nil {
		return Value{}, err
	}
	root, depth := Value{Text: data, standard: standard}.next(0)
	if depth > maxDepth {
		return Value{}, fmt.Errorf("it is nested over %d deep", maxDepth)
	}
	return root, nil
}

// lastLarge is the hash of the latest large document that was standard JSON. A start reads such a one twice.
var lastLarge atomic.Value

// standardize returns data as standard JSON with the same offsets, or nil if it has no value.
func standardize(data []byte) ([]byte, error) {
	if len(data) < 64<<10 {
		if json.Valid(data) {
			return data, nil
		}
	} else if sum := sha256.Sum256(data); lastLarge.Load() == sum || json.Valid(data) {
		lastLarge.Store(sum)
		return data, nil
	}
	// Spaces replace a byte-order mark, and a line end closes a last comment.
	data = slices.Concat(data, []byte("\n"))
	if bytes.HasPrefix(data, []byte("\ufeff")) {
		copy(data, "   ")
	}
	standard, err := hujson.Standardize(data)
	if err == nil {
		return standard, nil
	} else if _, blank := hujson.Parse(append(data, '0')); blank == nil {
		return nil, nil
	}
	// The parser's message may quote a secret.
	var line int
	_, _ = fmt.Sscanf(err.Error(), "hujson: line %d", &line)
	return nil, fmt.Errorf("line %d is not valid JSON", line)
}

// between is what stands between the names and values of standard JSON.
const between = " \t\r\n,:"

// next returns the first name or value in v from an offset on, and how deep that is nested. It is empty if there is none.
// It checks nothing, since [Parse] has checked the whole document.
func (v Value) next(offset int) (_ Value, deepest int) {
	text := v.standard
	start := len(text) - len(bytes.TrimLeft(text[offset:], between))
	end := start
	for depth := 0; depth > 0 || end == start && bytes.ContainsAny(text[end:end+1], `"{[`); end++ {
		switch text[end] {
		case '"':
			for end++; text[end] != '"'; end++ {
				if text[end] == '\\' {
					end++
				}
			}
		case '{', '[':
			depth++
			deepest = max(deepest, depth)
		case '}', ']':
			depth--
		}
	}
	for isLiteral := end == start; isLiteral && end < len(text) && !bytes.ContainsAny(text[end:end+1], between+"]}"); {
		end++
	}
	return Value{Text: v.Text[start:end:end], Start: v.Start + start, standard: text[start:end]}, deepest
}

// Members returns the members of an object or the items of a list, in their order.
func (v *Value) Members() []Value {
	if v.members != nil || !v.IsContainer() {
		return v.members
	}
	after := func(member Value) Value {
		next, _ := v.next(member.Start - v.Start + len(member.Text))
		return next
	}
	for m, _ := v.next(1); m.Kind() != 0; m = after(m) {
		if name := m; v.Kind() == '{' {
			m = after(name)
			m.Name = name.String()
		}
		v.members = append(v.members, m)
	}
	return v.members
}

// Kind returns the value's first byte, such as '{', '[' or '"', or 0 if there is no value.
func (v Value) Kind() byte {
	if len(v.Text) == 0 {
		return 0
	}
	return v.Text[0]
}

// IsContainer reports whether v is an object or a list.
func (v Value) IsContainer() bool { return v.Kind() == '{' || v.Kind() == '[' }

// String returns the text of a string, and any other value as it is written.
func (v Value) String() string {
	if v.Kind() == '"' && bytes.IndexByte(v.Text, '\\') < 0 {
		return string(v.Text[1 : len(v.Text)-1])
	}
	return hujson.Literal(v.Text).String()
}

// Member returns a member of an object, or nil. Of two with one name the later counts.
func (v *Value) Member(name string) *Value {
	for i := len(v.Members()) - 1; i >= 0 && v.Kind() == '{'; i-- {
		if v.members[i].Name == name {
			return &v.members[i]
		}
	}
	return nil
}

// Plain returns data as standard JSON without spaces, or nil if it is malformed.
func Plain(data []byte) []byte {
	var plain bytes.Buffer
	if root, err := Parse(data); err != nil || json.Compact(&plain, root.standard) != nil {
		return nil
	}
	return plain.Bytes()
}

// Walk calls visit for each string, number and literal, with the keys that lead
// to it. The items of a list have the list's keys, and their index; other values
// have the index 0. Walk passes over a member if enter returns false for it.
func Walk(data []byte, enter func(keys []string) bool, visit func(keys []string, index int, text string)) error {
	var walk func(v Value, keys []string, index int)
	walk = func(v Value, keys []string, index int) {
		if !v.IsContainer() {
			visit(keys, index, v.String())
		}
		for i, m := range v.Members() {
			if v.Kind() == '[' {
				walk(m, keys, i)
			} else if inner := append(keys, m.Name); enter(inner) { //nolint:gocritic // siblings reuse the array
				walk(m, inner, 0)
			}
		}
	}
	root, err := Parse(data)
	if err == nil && root.Kind() != 0 {
		walk(root, nil, 0)
	}
	return err
}
