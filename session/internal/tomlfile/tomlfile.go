// Package tomlfile reads TOML as a flat series of keys with their lines.
//
// It uses go-toml's parser without its decoder, which matches keys in any case
// and spends a start's time on reflection.
package tomlfile

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/pelletier/go-toml/v2/unstable"

	"github.com/nsbox/nsbox/mounts/hint"
)

const (
	// MaxSize is the size of the largest document that Parse accepts.
	MaxSize = 1 << 20

	maxDepth = 8 // parts of a key, with those of its table
)

// Field is a key with its value, or a table's header.
type Field struct {
	Key    []string // the table's name, then the key's
	Line   int
	Values []string // numbers and booleans as text
	List   bool     // the value is an array
	Table  bool     // a header: there is no value
}

// Errorf returns an error that starts with the field's line.
func (f Field) Errorf(format string, args ...any) hint.Message {
	return hint.Errorf("line %d: %w", f.Line, fmt.Errorf(format, args...))
}

// One returns the value of a field that may not be a list.
func (f Field) One() (string, error) {
	if f.List || f.Table {
		return "", f.Errorf("%q takes one value", f.Key[len(f.Key)-1]).Hint("write it as key = value, without brackets")
	}
	return f.Values[0], nil
}

// Parse returns the fields of a document in order. Inline tables come as
// dotted keys would.
func Parse(data []byte) ([]Field, error) {
	if len(data) > MaxSize {
		return nil, TooLarge()
	}
	if bytes.IndexByte(data, 0) >= 0 {
		return nil, hint.Errorf("the file is UTF-16 or binary").Hint("save it as UTF-8")
	}
	data = bytes.TrimPrefix(data, []byte("\ufeff"))
	guess := min(bytes.Count(data, []byte("\n")), 32)
	r := reader{data: data, text: string(data), line: 1, fields: make([]Field, 0, guess), seen: map[string]int{}}
	var p unstable.Parser
	var table []string
	for p.Reset(r.data); p.NextExpression(); {
		node := p.Expression()
		if node.Kind == unstable.KeyValue {
			if err := r.keyValue(table, node); err != nil {
				return nil, err
			}
			continue
		}
		f, err := r.field(nil, node)
		if err != nil {
			return nil, err
		}
		if node.Kind == unstable.ArrayTable {
			return nil, f.Errorf("no setting is an array of tables").Hint("use single brackets")
		}
		table, f.Table = f.Key, true
		r.fields = append(r.fields, f)
	}
	if syntax, ok := errors.AsType[*unstable.ParserError](p.Error()); ok {
		return nil, syntaxError(data, syntax)
	}
	return r.fields, p.Error()
}

type reader struct {
	data         []byte
	text         string // a copy of data, of which keys and values are parts
	offset, line int    // how far lines have been counted
	fields       []Field
	seen         map[string]int // the line of each key
}

// field reads the key of node, and refuses one that came before.
func (r *reader) field(table []string, node *unstable.Node) (Field, error) {
	f := Field{Key: slices.Clip(table)}
	for parts := node.Key(); parts.Next(); {
		part := parts.Node()
		offset := max(int(part.Raw.Offset), r.offset)
		r.line += bytes.Count(r.data[r.offset:offset], []byte("\n"))
		r.offset, f.Line = offset, r.line
		if f.Key = append(f.Key, r.content(part)); len(f.Key) > maxDepth || len(part.Data) > 255 {
			return f, f.Errorf("the key has over %d parts, or one of over 255 bytes", maxDepth)
		}
	}
	id := strings.Join(f.Key, "\x00")
	if line, ok := r.seen[id]; ok {
		return f, f.Errorf("%q is already set on line %d", strings.Join(f.Key, "."), line).Hint("keep one; several values go in a list")
	}
	r.seen[id] = f.Line
	return f, nil
}

func (r *reader) keyValue(table []string, node *unstable.Node) error {
	f, err := r.field(table, node)
	if err != nil {
		return err
	}
	switch value := node.Value(); value.Kind {
	case unstable.InlineTable:
		f.Table = true
		r.fields = append(r.fields, f)
		for items := value.Children(); items.Next() && err == nil; {
			err = r.keyValue(f.Key, items.Node())
		}
		return err
	case unstable.Array:
		count := 0
		for items := value.Children(); items.Next(); {
			count++
		}
		f.List, f.Values = true, make([]string, 0, count)
		for items := value.Children(); items.Next() && err == nil; {
			err = r.add(&f, items.Node())
		}
	default:
		err = r.add(&f, value)
	}
	r.fields = append(r.fields, f)
	return err
}

// content returns the text of a node. To spare a start many small allocations, it returns a part
// of r.text where it can. The parser returns a part of r.data unless the text has escapes.
func (r *reader) content(node *unstable.Node) string {
	start := cap(r.data) - cap(node.Data)
	if end := start + len(node.Data); start >= 0 && end <= len(r.text) && r.text[start:end] == string(node.Data) {
		return r.text[start:end]
	}
	return string(node.Data)
}

func (r *reader) add(f *Field, node *unstable.Node) error {
	text := r.content(node)
	switch node.Kind {
	case unstable.Array, unstable.InlineTable:
		return f.Errorf("a list holds only text and numbers").Hint("remove the inner brackets")
	case unstable.Integer:
		text = strings.ReplaceAll(text, "_", "")
	}
	if strings.Contains(text, "\x00") {
		return f.Errorf("the value holds a NUL character")
	}
	f.Values = append(f.Values, text)
	return nil
}
