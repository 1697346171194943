package jsonc

import "bytes"

// Member is a member of an object, or an item of a list, which has no name.
type Member struct {
	Name  string
	Value []byte // a part of the document, with any comments in it
}

// Split returns the first byte of a value and, for an object or a list, its members
// in their order. If one of those is malformed, the byte is 0.
func Split(data []byte) (kind byte, members []Member) {
	r := reader{data: bytes.TrimPrefix(data, []byte("\ufeff"))}
	closing := map[byte]byte{'{': '}', '[': ']'}
	if kind = r.next(); closing[kind] == 0 {
		return kind, nil
	}
	ok := r.items(closing[kind], func(int) bool {
		var m Member
		if kind == '{' {
			name := r.name()
			if name == nil {
				return false
			}
			m.Name = unquote(name)
		}
		r.next()
		start := r.at
		if !r.value(nil, 0, 0, false) {
			return false
		}
		m.Value = r.data[start:r.at]
		members = append(members, m)
		return true
	})
	if !ok || r.next() != 0 || r.at < len(r.data) {
		return 0, nil
	}
	return kind, members
}
