package home

import (
	"encoding/json"
	"maps"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/jsonc"
)

// keepAnswers returns the host's JSON with the answers at the given key paths
// taken over from the box's. A side that is no JSON object gives no answers and
// takes none. The rest of the host's text stays as it is, since the order of some rules matters.
func keepAnswers(host, box []byte, paths [][]string) []byte {
	to, hostErr := jsonc.Parse(host)
	from, boxErr := jsonc.Parse(box)
	if hostErr != nil || boxErr != nil || to.Kind() != '{' {
		return host
	}
	if text := withAnswers(&to, &from, paths); text != nil {
		return slices.Concat(host[:to.Start], text, host[to.Start+len(to.Text):])
	}
	return host
}

// withAnswers returns the text of a value of the host's with the box's answers, or nil if there are none.
// The paths start at that value. If the host lacks it, it is empty.
func withAnswers(host, box *jsonc.Value, paths [][]string) (changed []byte) {
	beneath := map[string][][]string{}
	for _, path := range paths {
		if len(path) == 0 {
			return answer(jsonc.Plain(host.Text), jsonc.Plain(box.Text))
		} else if box.Member(path[0]) != nil {
			beneath[path[0]] = append(beneath[path[0]], path[1:])
		}
	}
	text, isEmpty := host.Text, len(host.Members()) == 0
	if host.Kind() == 0 {
		text = []byte("{}")
	} else if host.Kind() != '{' {
		return nil
	}
	// Edits go from the end to the start, so that the offsets stay right. Of two members with one name the later counts.
	for _, m := range slices.Backward(host.Members()) {
		if paths, ok := beneath[m.Name]; ok {
			if value, at := withAnswers(&m, box.Member(m.Name), paths), m.Start-host.Start; value != nil {
				changed = slices.Concat(text[:at], value, text[at+len(m.Text):])
				text = changed
			}
			delete(beneath, m.Name)
		}
	}
	for _, key := range slices.Backward(slices.Sorted(maps.Keys(beneath))) {
		if value := withAnswers(&jsonc.Value{}, box.Member(key), beneath[key]); value != nil {
			name, _ := json.Marshal(key) // a string cannot fail
			if !isEmpty {
				value = append(value, ',')
			}
			changed = slices.Concat([]byte("{"), name, []byte(":"), value, text[1:])
			text, isEmpty = changed, false
		}
	}
	return changed
}

// answer returns the value that replaces the host's, or nil. The box's wins only if the host's is
// missing, false or empty. Two lists of strings are joined.
func answer(host, box []byte) []byte {
	if s := string(host); s == "" || s == "null" || s == "false" || s == "{}" || s == "[]" {
		return box
	}
	var hostList, boxList []string
	if json.Unmarshal(host, &hostList) != nil || json.Unmarshal(box, &boxList) != nil {
		return nil
	}
	slices.Sort(hostList)
	hostList = slices.Compact(hostList)
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(hostList, boxList))))
	if data, err := json.Marshal(both); err == nil && len(both) > len(hostList) {
		return data
	}
	return nil
}

// keepTables returns the host's TOML, followed by the box's tables of the form
// [parent."name"] at the given paths, where the host's has no such name.
func keepTables(host, box []byte, paths [][]string) []byte {
	for _, path := range paths {
		parent, name := strings.Join(path[:len(path)-1], "."), path[len(path)-1]
		header := "\n[" + parent + "." + strconv.Quote(name) + "]\n"
		_, body, found := strings.Cut("\n"+string(box), header)
		// A table may not be defined twice, nor added to an inline one.
		text := "\n" + string(host)
		defined := strings.Contains(text, strconv.Quote(name)) || strings.Contains(text, "'"+name+"'")
		inline := strings.Contains(text, "\n"+parent)
		if found && !defined && !inline {
			body, _, _ = strings.Cut("\n"+body, "\n[")
			host = slices.Concat(host, []byte(header), []byte(body[min(1, len(body)):]))
		}
	}
	return host
}
