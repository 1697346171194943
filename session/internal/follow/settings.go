package follow

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxSettings = 64 << 20 // for the user's own JSON files, in which agents also keep their history
	maxSmall    = 1 << 20  // any other file that is read
)

func (s *search) readAll(from source, pattern place) {
	for _, from.place = range s.glob(pattern) {
		s.read(from)
	}
}

// read searches one settings file.
func (s *search) read(from source) {
	found, err := s.resolver.Resolve(from.host)
	if err != nil || !found.Mode.IsRegular() || s.offLimits(from.host, found) || !s.first("read "+from.Name, from.box) {
		return
	}
	from.real = found.Real
	from.hostile = from.hostile || hostpath.WithinAny(s.Writable, found.Real)
	if from.format() == formatFrontMatter { // people install skills that strangers wrote
		from.project, from.confined = true, filepath.Dir(found.Real)
	}
	limit := int64(maxSmall)
	if !from.hostile && !from.project && from.format() == formatJSON {
		limit = maxSettings
	}
	var kept digest
	if limit == maxSettings && found.Size >= minDigested {
		kept = s.digestOf(from)
		if values, ok := kept.read(); ok {
			s.apply(from, values)
			return
		}
	}
	file, err := safefs.ReadFile(safefs.Cwd, found.Real, limit)
	switch {
	case err == nil:
		if values, ok := s.parse(from, file.Data); ok && kept.path != "" {
			s.Save[kept.path] = kept.encode(values)
		}
	case from.project: // the box has the project, so the agent meets the same trouble as outside
	case errors.Is(err, unix.EFBIG):
		s.Unread = append(s.Unread, Unread{from.host, fmt.Errorf("it is over %d MiB", limit>>20), from.has(Guards)})
	default:
		s.Unread = append(s.Unread, Unread{Path: from.host, Err: err})
	}
}

// parse follows the settings in data. It returns them, and whether all of data could be parsed.
func (s *search) parse(from source, data []byte) (values []value, whole bool) {
	if from.Git && !from.hostile && s.BoxHome != s.Home {
		s.keepConditions(from, string(data))
	}
	values, err := s.pick(from, data)
	if err != nil && !from.project {
		s.Unread = append(s.Unread, Unread{Path: from.host, Err: err})
	}
	s.apply(from, values)
	return values, err == nil
}

// pick returns the values that the rule's patterns match.
func (s *search) pick(from source, data []byte) (values []value, err error) {
	if from.format() == formatMarkdown {
		for _, path := range imports(string(data)) {
			values = append(values, value{kind: Includes, text: path})
		}
		return values, nil
	}
	matches := func(p Pattern, keys []string) bool {
		return slices.EqualFunc(p.Keys[:min(len(keys), len(p.Keys))], keys, func(want, key string) bool {
			return want == key || want == "*" || want == "{dir}" && s.isProject(key)
		})
	}
	enter := func(keys []string) bool {
		return slices.ContainsFunc(from.Patterns, func(p Pattern) bool { return matches(p, keys) })
	}
	err = from.format().walk(data, enter, func(keys []string, index int, text string) {
		for _, p := range from.Patterns {
			if len(p.Keys) != len(keys) || !matches(p, keys) {
				continue
			}
			key := keys[len(keys)-1]
			if p.Kind == Servers && len(keys) > 1 {
				key = keys[len(keys)-2]
			}
			// No path, command or variable can hold a NUL.
			if !strings.Contains(key+text, "\x00") {
				values = append(values, value{p.Kind, index, key, text})
			}
		}
	})
	return values, err
}

// apply follows the values that were picked from one source.
func (s *search) apply(from source, values []value) {
	for _, v := range values {
		switch {
		case s.lookups > maxLookups:
			return
		case v.kind == Sets && strings.Contains(v.text, "://"):
			s.SetURLs = append(s.SetURLs, SetURL{v.key, URL{Text: v.text, By: from.host, Own: !from.hostile && !from.project}})
		case v.kind == Servers:
			s.addURL(from, v.text)
		}
		switch {
		case v.kind != Sets && v.kind != Provider && v.kind != Servers:
			s.setting(from, v.kind, v.index, v.text)
		case from.hostile || from.project: // only the user chooses where the agent connects
		case v.kind == Provider:
			s.Provider = v.text
		case v.kind == Servers:
			s.servers[v.key] = v.text
		default:
			s.Sets[v.key] = v.text
		}
	}
}

// isProject reports whether an agent would keep this project's settings under
// that path, which may be the top of its repository.
func (s *search) isProject(path string) bool {
	return s.Project != "" && hostpath.Within(path, s.Dir) && (hostpath.Within(s.Project, path) || path == s.repository(s.Project))
}

// keepConditions writes out the ~ in a condition such as includeIf "gitdir:~/work". The box's
// home may have another path, while the project keeps its path on the host.
func (s *search) keepConditions(from source, text string) {
	home := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(hostpath.QuoteGlob(s.Home))
	same := text
	for condition := range strings.FieldsSeq(`"gitdir: "gitdir/i: "worktree: "worktree/i:`) {
		same = strings.ReplaceAll(same, condition+"~/", condition+home+"/")
	}
	if same != text {
		s.add(Need{By: from.host, Path: from.host, Target: from.box, Text: same})
	}
}
