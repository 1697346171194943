package follow

import (
	"cmp"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const aboveProject = "a folder above the project"

// open reads what one element of [Rule.In] stands for.
func (s *search) open(rule *Rule, in string) {
	switch {
	case in == Environment:
		for _, p := range rule.Patterns {
			s.openVariable(rule, p.Kind, p.Keys[0])
		}
	case in[0] == '$':
		if value := cmp.Or(s.Sets[in[1:]], s.Getenv(in[1:])); value != "" {
			s.Pass = append(s.Pass, in[1:])
			s.openValue(rule, in, value)
		}
	case in[0] == '-':
		for _, text := range s.Flag(in) {
			if kind := rule.onlyKind(); kind == Models || kind == Provider || kind == URLs {
				s.apply(source{Rule: rule, place: place{host: in}}, []value{{kind: kind, text: text}})
			} else {
				s.openValue(rule, in, text)
			}
		}
	case strings.HasPrefix(in, ".../"):
		s.nameInRepository(rule, in[4:])
	case strings.HasPrefix(in, "../"):
		s.openParents(rule, in[3:])
	case strings.HasPrefix(in, "./"):
		if s.Project != "" {
			s.readAll(source{Rule: rule, project: true}, place{s.Project, s.Project}.join(in))
		}
	case in[0] == '~':
		s.readAll(source{Rule: rule}, place{s.Moved(in[2:]), filepath.Join(s.BoxHome, in[2:])})
	default:
		s.readAll(source{Rule: rule}, place{in, in})
	}
}

// openVariable follows one of the caller's variables, which may be a list of paths.
func (s *search) openVariable(rule *Rule, kind Kind, name string) {
	value, from := s.Getenv(name), source{Rule: rule, place: place{host: "$" + name}}
	switch {
	case s.Sets[name] != "" && kind != Variables:
		s.setting(from, kind, 0, s.Sets[name])
	case value == "":
	case kind == Variables:
		s.add(Need{By: "your environment", Variable: name})
	case (kind == Files || kind == Data) && !s.exists(value):
		s.Pass = append(s.Pass, name)
		for path := range strings.SplitSeq(value, ":") {
			s.setting(from, kind, 0, path)
		}
	default:
		s.Pass = append(s.Pass, name)
		s.setting(from, kind, 0, value)
	}
}

// openValue reads the settings that a variable or a flag holds or names.
func (s *search) openValue(rule *Rule, name, value string) {
	from := source{Rule: rule, place: place{host: name}}
	if strings.HasPrefix(strings.TrimSpace(value), "{") {
		s.parse(from, []byte(value))
		return
	}
	at, ok := s.locate(value)
	if !ok {
		at = place{s.Dir, s.Dir}.join(value)
	}
	if key, text, assigns := strings.Cut(value, "="); assigns && !s.exists(at.host) {
		// This is KEY=VALUE as in TOML, except that text needs no quotes.
		from.host = ".toml"
		values, err := s.pick(from, []byte(value))
		if err != nil {
			values, _ = s.pick(from, []byte(key+"="+strconv.Quote(text))) // the agent reports a bad key
		}
		from.host = name
		s.apply(from, values)
		return
	}
	if need, found, ok := s.inspect(from, at); ok && !found.Mode.IsDir() {
		need.Guard = rule.has(Guards)
		if rule.Git && found.Mode.IsRegular() {
			filterGit(&need, found.Real)
		}
		s.add(need)
		s.read(source{Rule: rule, place: at})
	}
}

// openParents brings the instructions from the folders above the project. A clone or an earlier box
// may have written those, so their imports may not leave their own folder or repository.
func (s *search) openParents(rule *Rule, name string) {
	for dir := filepath.Dir(s.Project); len(dir) > 1; dir = filepath.Dir(dir) {
		from := source{Rule: rule, place: place{host: aboveProject}, confined: dir, project: true}
		if hostpath.Within(dir, s.Home) {
			from.confined = ""
			if name[0] == '.' {
				// The agent's folder has a rule of its own. A file such as ~/.env is only named.
				if !strings.Contains(name, "/") {
					s.data(from, place{dir, dir}.join(name))
				}
				continue
			}
		}
		for _, at := range s.glob(place{dir, dir}.join(name)) {
			if folder, _ := s.resolver.Resolve(dir); folder.Mode&0o002 != 0 {
				break // any user may write there
			}
			if from.confined != "" {
				from.confined = s.repository(dir)
			}
			s.include(from, at)
		}
	}
}

// nameInRepository asks for skills and settings above the project, up to the top of its
// repository. They may hold scripts and tokens, so they do not come along unasked.
func (s *search) nameInRepository(rule *Rule, name string) {
	if s.Project == "" {
		return
	}
	top := s.repository(s.Project)
	from := source{Rule: rule, place: place{host: aboveProject}, confined: top, project: true}
	for dir := s.Project; dir != top; {
		dir = filepath.Dir(dir)
		s.data(from, place{dir, dir}.join(name))
	}
}
