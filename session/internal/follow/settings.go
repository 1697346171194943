package follow

import (
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	maxSettings = 64 << 20 // the user's own JSON, in which agents keep their history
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
	limit := int64(maxSmall)
	if !from.hostile && !from.project && from.format() == formatJSON {
		limit = maxSettings
	}
	file, err := safefs.ReadFile(safefs.Cwd, found.Real, limit)
	switch {
	case err == nil:
		s.parse(from, file.Data)
	case from.project: // the agent reads it as it would outside
	case errors.Is(err, unix.EFBIG):
		s.Unread = append(s.Unread, Unread{from.host, fmt.Errorf("it is over %d MiB", limit>>20), from.has(Guards)})
	default:
		s.Unread = append(s.Unread, Unread{Path: from.host, Err: err})
	}
}

func (s *search) parse(from source, data []byte) {
	if from.format() == formatMarkdown {
		for _, path := range imports(string(data)) {
			s.setting(from, Includes, 0, path)
		}
		return
	}
	if from.Git && !from.hostile && s.BoxHome != s.Home {
		s.keepConditions(from, string(data))
	}
	matches := func(p Pattern, keys []string) bool {
		return slices.EqualFunc(p.Keys[:min(len(keys), len(p.Keys))], keys, func(want, key string) bool {
			return want == key || want == "*" || want == "{dir}" && s.isProject(key)
		})
	}
	enter := func(keys []string) bool {
		return slices.ContainsFunc(from.Patterns, func(p Pattern) bool { return matches(p, keys) })
	}
	err := from.format().walk(data, enter, func(keys []string, index int, text string) {
		for _, p := range from.Patterns {
			switch {
			case len(p.Keys) != len(keys) || !matches(p, keys):
			case p.Kind != Sets:
				s.setting(from, p.Kind, index, text)
			case !from.hostile && !from.project:
				s.Sets[keys[len(keys)-1]] = text
			}
		}
	})
	if err != nil && !from.project {
		s.Unread = append(s.Unread, Unread{Path: from.host, Err: err})
	}
}

// isProject reports whether an agent would keep this project's settings under
// that path, which may be the top of its repository.
func (s *search) isProject(path string) bool {
	return s.Project != "" && hostpath.Within(path, s.Dir) && (hostpath.Within(s.Project, path) || path == s.repository(s.Project))
}

// keepConditions keeps includeIf "gitdir:~/..." true in a box whose home has
// another path, since the project keeps its own.
func (s *search) keepConditions(from source, text string) {
	home := strings.NewReplacer(`\`, `\\`, `"`, `\"`).Replace(hostpath.QuoteGlob(s.Home))
	same := strings.NewReplacer(`"gitdir:~/`, `"gitdir:`+home+"/", `"gitdir/i:~/`, `"gitdir/i:`+home+"/").Replace(text)
	if same != text {
		s.add(Need{By: from.host, Path: from.host, Target: from.box, Text: same})
	}
}

// setting follows one value. Index is its place in a list.
func (s *search) setting(from source, kind Kind, index int, text string) {
	switch kind {
	case Guards, Commands, Arguments:
		s.command(command{from, kind, kind == Guards && !from.project}, text, index == 0 && kind != Arguments)
	case Keys, Variables:
		for _, name := range variablesIn(text) {
			if kind == Keys && !from.hostile && !from.project {
				s.Pass = append(s.Pass, name)
			} else if s.Getenv(name) != "" {
				s.add(Need{By: from.host, Variable: name})
			}
		}
	default:
		for _, at := range s.named(from, kind, text) {
			switch kind {
			case Includes:
				s.include(from, at)
			case Files:
				s.file(from, at)
			default:
				s.data(from, at, "--rw")
			}
		}
	}
}

// variablesIn returns text if it is a name, and else those in $X, ${X} and {env:X}.
func variablesIn(text string) (names []string) {
	if envfile.ValidName(text) {
		return []string{text}
	}
	for _, rest := range strings.Split(strings.NewReplacer("{env:", "$", "${env:", "$", "${", "$").Replace(text), "$")[1:] {
		if name := rest[:nameLength(rest)]; name != "" {
			names = append(names, name)
		}
	}
	return names
}

// named returns the places that a setting's value may stand for.
func (s *search) named(from source, kind Kind, text string) []place {
	text = strings.TrimPrefix(strings.TrimPrefix(text, ":(optional)"), "file://")
	_, inner, isReference := strings.Cut(text, "{file:")
	if isReference {
		text, _, _ = strings.Cut(inner, "}")
	}
	if at, ok := s.locate(text); ok {
		return s.glob(at)
	}
	// Other relative paths start from the project.
	fromFile := kind == Includes || isReference || kind == Files && !from.Git
	if !fromFile || from.real == "" || text == "" || filepath.Clean(text) == "." {
		return nil
	}
	at := from.join("../" + text)
	if !from.Git && !s.exists(at.host) {
		at.host = filepath.Join(from.real, "..", text) // some agents start from where a link leads
	}
	return s.glob(at)
}

// include brings more settings, and reads them.
func (s *search) include(from source, at place) {
	need, found, ok := s.look(from, at)
	if !ok || found.Mode.IsDir() {
		return
	}
	// People move credentials into an included file to keep them out of their dotfiles.
	if need.Refused == "" && !isProse(found.Real) && holdsCredential(found.Real) {
		need.refuse(becauseCredential, "--ro")
		if from.Git {
			need.Text = gitWithoutCredentials(found.Real)
		}
	}
	s.add(need)
	from.place, from.depth = at, from.depth+1
	if need.Text != "" && from.depth <= gitconfig.MaxIncludeDepth && s.first("read "+from.Name, at.box) {
		from.real, from.hostile = found.Real, hostpath.WithinAny(s.Writable, found.Real)
		s.parse(from, []byte(need.Text))
	}
	readable := from.Git || isProse(found.Real) || from.has(Includes)
	if need.Refused == "" && readable && from.depth <= gitconfig.MaxIncludeDepth {
		s.read(from)
	}
}

// gitWithoutCredentials returns the other settings of a git config, or "" if it is none.
func gitWithoutCredentials(real string) string {
	file, _ := safefs.ReadFile(safefs.Cwd, real, maxSmall) // then there are no settings
	settings, err := gitconfig.Parse(string(file.Data))
	if err != nil || len(settings) == 0 {
		return ""
	}
	text := mounts.WithoutCredentials("gitconfig", string(file.Data))
	if _, err := gitconfig.Parse(text); err != nil {
		return ""
	}
	return text
}
