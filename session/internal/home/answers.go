package home

import (
	"bytes"
	"encoding/json"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/jsonc"
)

type object = map[string]json.RawMessage

// keepAnswers returns the host's JSON with the answers at the given key paths
// taken over from the box's. A side that is no JSON object gives no answers and
// takes none.
func keepAnswers(host, box []byte, paths [][]string) []byte {
	var to, from object
	if json.Unmarshal(jsonc.Plain(box), &from) != nil || json.Unmarshal(jsonc.Plain(host), &to) != nil || to == nil {
		return host
	}
	changed := false
	for i, path := range paths {
		key := path[0]
		if from[key] == nil || slices.ContainsFunc(paths[:i], func(p []string) bool { return p[0] == key }) {
			continue
		}
		var merged []byte
		if len(path) == 1 {
			merged = answer(to[key], from[key])
		} else {
			merged = keepBeneath(to[key], from[key], key, paths)
		}
		if !bytes.Equal(merged, to[key]) {
			to[key], changed = merged, true
		}
	}
	if data, err := json.Marshal(to); changed && err == nil {
		return data
	}
	return host
}

// keepBeneath handles all the paths that start with key, in one parse.
func keepBeneath(host, box []byte, key string, paths [][]string) []byte {
	var rests [][]string
	for _, path := range paths {
		if len(path) > 1 && path[0] == key {
			rests = append(rests, path[1:])
		}
	}
	if host != nil {
		return keepAnswers(host, box, rests)
	}
	if merged := keepAnswers([]byte("{}"), box, rests); string(merged) != "{}" {
		return merged
	}
	return nil
}

// answer prefers the host's value, unless that is missing, false or empty. Lists of
// text are joined.
func answer(host, box []byte) []byte {
	if s := string(host); s == "" || s == "null" || s == "false" || s == "{}" || s == "[]" {
		return box
	}
	var hostList, boxList []string
	if json.Unmarshal(host, &hostList) != nil || json.Unmarshal(box, &boxList) != nil {
		return host
	}
	slices.Sort(hostList)
	hostList = slices.Compact(hostList)
	both := slices.Compact(slices.Sorted(slices.Values(slices.Concat(hostList, boxList))))
	if data, err := json.Marshal(both); err == nil && len(both) > len(hostList) {
		return data
	}
	return host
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
