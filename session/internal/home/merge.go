package home

import (
	"bytes"
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/jsonc"
)

// maxNesting is how deep a merge goes. What lies deeper is one value.
const maxNesting = 8

// members is a JSON object of any shape.
type members = map[string]any

// parseMembers returns nil unless data is a JSON object, with or without comments.
func parseMembers(data []byte) (m members) {
	plain := jsonc.Plain(data)
	decoder := json.NewDecoder(bytes.NewReader(plain))
	decoder.UseNumber() // a float would round a long number
	if !json.Valid(plain) || decoder.Decode(&m) != nil {
		return nil
	}
	return m
}

// encodeLike writes m with the opening comments of old, and indented if that is.
func encodeLike(old []byte, m members) []byte {
	var out bytes.Buffer
	for line := range bytes.Lines(old) {
		if !bytes.HasPrefix(line, []byte("//")) || !bytes.HasSuffix(line, []byte("\n")) {
			break
		}
		out.Write(line)
	}
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if bytes.Contains(old, []byte("\n ")) {
		encoder.SetIndent("", "  ")
	}
	_ = encoder.Encode(m) // what was decoded can be encoded
	if bytes.HasSuffix(old, []byte("\n")) {
		return out.Bytes()
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n"))
}

// merge joins what the host and a box have each done to a login file.
type merge struct {
	Entry
	boxIsNewer bool

	held     []string // members whose change in the box may not go back
	conflict bool     // both sides changed a member, so one change is dropped
}

// object returns what the host and the box should have of an object, given what
// both last had. Its plain members go back together or not at all, since a token
// is only good beside its own expiry and its own server.
func (m *merge) object(path []string, base, host, box members) (toHost, toBox members) {
	toHost, toBox = members{}, members{}
	maps.Copy(toHost, host)
	maps.Copy(toBox, host)
	heldBefore := len(m.held)
	var changed []string
	allowed, conflict := true, false
	for _, name := range namesIn(base, box) {
		at := append(slices.Clip(path), name)
		switch {
		case same(box, base, name) || same(box, host, name):
		case len(at) < maxNesting && areObjects(name, base, host, box):
			inner := func(side members) members { object, _ := side[name].(members); return object }
			forHost, forBox := m.object(at, inner(base), inner(host), inner(box))
			setObject(toHost, name, forHost, host, box)
			setObject(toBox, name, forBox, host, box)
		default:
			changed = append(changed, name)
			conflict = conflict || !same(host, base, name)
			if !m.mayReturn(at, box[name]) {
				allowed, m.held = false, append(m.held, strings.Join(at, "."))
			}
		}
	}
	m.conflict = m.conflict || conflict
	boxWins := allowed && m.boxIsNewer
	if conflict && !boxWins {
		return toHost, toBox
	}
	for _, name := range changed {
		take(toBox, box, name)
		if allowed {
			take(toHost, box, name)
		}
	}
	if host == nil && len(m.held) > heldBefore {
		return nil, toBox // the agent could not use a part of a new login
	}
	return toHost, toBox
}

// mayReturn applies [Entry.Return] to the box's value of a member.
func (m *merge) mayReturn(path []string, value any) bool {
	if len(m.Return) == 0 {
		return true
	}
	named := slices.ContainsFunc(m.Return, func(pattern []string) bool {
		return slices.EqualFunc(pattern, path, func(want, name string) bool { return want == "*" || want == name })
	})
	items, isList := value.([]any)
	if !isList {
		items = []any{value}
	}
	return named && !slices.ContainsFunc(items, func(item any) bool { return !inert(path[len(path)-1], item) })
}

// inert reports whether a value can be neither a command nor a server's address.
// Agents run a key that starts with "!", expand $(...) and backticks, and take
// their server from a token that holds a URL or "proxy-ep=HOST".
func inert(name string, value any) bool {
	switch value := value.(type) {
	case members, []any:
		return false
	case string:
		command := strings.HasPrefix(strings.TrimSpace(value), "!") || strings.ContainsAny(value, "$`\n")
		isScope := name == "scope" || name == "scopes" // OAuth's scopes may be URLs, which nothing connects to
		address := strings.Contains(value, "://") && !isScope || strings.Contains(value, "proxy-ep=")
		return !command && !address
	}
	return true
}

func namesIn(a, b members) []string {
	names := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(names)
	return slices.Compact(names)
}

func same(a, b members, name string) bool { return reflect.DeepEqual(a[name], b[name]) }

// areObjects reports whether the member is an object on each side that has it.
func areObjects(name string, sides ...members) bool {
	return !slices.ContainsFunc(sides, func(side members) bool {
		_, isObject := side[name].(members)
		return !isObject && side[name] != nil
	})
}

// take gives to the member as from has it, or lacks it.
func take(to, from members, name string) {
	if value, ok := from[name]; ok {
		to[name] = value
	} else {
		delete(to, name)
	}
}

// setObject leaves an empty object out, unless both sides have the member.
func setObject(to members, name string, object, host, box members) {
	if len(object) > 0 || host[name] != nil && box[name] != nil {
		to[name] = object
	} else {
		delete(to, name)
	}
}
