package follow

import (
	"os"
	"path/filepath"

	"github.com/nsbox/nsbox/mounts/pattern"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Folder is one of an agent's own folders, such as .claude. Its path is relative to the home.
type Folder struct {
	Path  string
	Known []string // globs for the names in it that are brought or withheld
}

// unknown asks for each name in the agent's folders that the profile neither brings nor withholds.
func (s *search) unknown() {
	start := len(s.Needs)
	for _, path := range s.Asked {
		s.askFor(path, true)
	}
	for _, folder := range s.Folders {
		if dir := s.Moved(folder.Path); !hostpath.Within(dir, s.Home) {
			for _, name := range namesIn(dir) {
				if !pattern.Fits(folder.Known, name) {
					s.askFor(folder.Path+"/"+name, false)
				}
			}
		}
	}
	for i := start; i < len(s.Needs); i++ {
		s.Needs[i].Unknown = true
	}
}

// askFor asks for a path in the home. Guard says that no box may start without an
// answer, which then also holds for the scripts that the file runs.
func (s *search) askFor(path string, guard bool) {
	from, at := source{Rule: &Rule{}, place: place{host: s.Agent}}, place{s.Moved(path), filepath.Join(s.BoxHome, path)}
	need, found, ok := s.inspect(from, at)
	if !ok || !found.Mode.IsRegular() && len(namesIn(found.Real)) == 0 { // an empty folder, or the socket of a daemon
		return
	}
	if need.Refused == "" {
		need.ask("it comes only if you allow it")
	}
	need.Guard = guard
	if s.add(need); guard && found.Mode.IsRegular() {
		s.askForParts(command{source: from, guard: true}, place{found.Real, filepath.Base(at.box)}, at.box)
	}
}

func namesIn(dir string) (names []string) {
	entries, _ := os.ReadDir(dir) // the agent could not list it either
	for _, e := range entries {
		names = append(names, e.Name())
	}
	return names
}
