package jsonc

import (
	"bytes"
	"slices"
)

// Value says where a value lies in a document, so that it can be replaced in place.
type Value struct {
	Start, End int

	// Members holds those of an object that were asked for. It is nil for anything else.
	Members map[string]*Value
	Empty   bool // the object has no member at all
}

// Locate finds the document's value, and what lies on the given paths of keys, in one
// pass. Of two members with one name the later counts. It returns nil if data is malformed.
func Locate(data []byte, paths [][]string) *Value {
	r := reader{data: data, at: len(data) - len(bytes.TrimPrefix(data, []byte("\ufeff")))}
	v := r.locate(paths, 0)
	if r.next() != 0 || r.at < len(data) {
		return nil
	}
	return v
}

func (r *reader) locate(paths [][]string, depth int) *Value {
	isObject := r.next() == '{'
	v := &Value{Start: r.at}
	var ok bool
	if isObject {
		v.Members, v.Empty = map[string]*Value{}, true
		ok = r.items('}', func(int) bool { return r.locateMember(v, paths, depth) })
	} else {
		ok = r.value(nil, 0, depth, false)
	}
	if !ok {
		return nil
	}
	v.End = r.at
	return v
}

func (r *reader) locateMember(object *Value, paths [][]string, depth int) bool {
	quoted := r.name()
	if quoted == nil {
		return false
	}
	object.Empty = false
	name := unquote(quoted)
	beneath := Beneath(paths, name)
	if beneath == nil {
		return r.value(nil, 0, depth+1, false)
	}
	object.Members[name] = r.locate(slices.DeleteFunc(beneath, func(p []string) bool { return len(p) == 0 }), depth+1)
	return object.Members[name] != nil
}

// Beneath returns the rest of each path that starts with key. No path may be empty.
func Beneath(paths [][]string, key string) (rests [][]string) {
	for _, path := range paths {
		if path[0] == key {
			rests = append(rests, path[1:])
		}
	}
	return rests
}
