package follow

import (
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// maxLookups bounds the paths that one start looks at.
const maxLookups = 5000

// Host holds the facts that the search depends on. Paths are absolute and clean.
type Host struct {
	Agent   string // the profile's name
	User    string
	Home    string // the user's home, real
	BoxHome string // where the box has its own
	Project string // real; empty without one
	Dir     string // the real working folder

	Getenv func(name string) string
	Flag   func(name string) []string // the values that the user typed for a flag of the agent
	Moved  func(entry string) string  // where the host has a path of the home

	Folders []Folder
	Asked   []string // paths in the home that may hold both rules and secrets; the user has to decide
	Wanted  []Wanted

	Writable []string              // real paths that the box can write
	Logins   map[string][][]string // for the real path of each login file, the members that a box may renew
	Private  []string              // real paths that no box sees
	Digests  string                // a folder that no box sees, where the values of large files are cached
}

// Wanted is a path that the user's set-up leads to in a way that no [Rule] describes.
// It is a request. One that is not absolute, nor starts with ~, is ignored.
type Wanted struct{ By, Path string }

// Need is one thing that the settings name, and that the host has. One of
// Variable, Program and Path is set.
type Need struct {
	By    string // the settings, or the script, that name it
	Guard bool   // without it, a safety measure is off

	Variable string
	Program  string // a name on PATH or a path, to bring with its interpreter and its installed package
	Path     string // as the host spells it

	Target string // where the box will look for Path
	Beside string // if set, Target is relative to the folder in which the box finds this script
	Real   string // what to mount there; call [Need.Judge] first
	Text   string // if set, the box gets this in place of the file's content

	// Filtered is set if Text only leaves something out of the file. If the box sees the file
	// anyway, as in the project, Text does not replace it.
	Filtered bool

	Refused string // why it may not be shown unasked
	Option  string // the option by which the user can show it, if that is wise
	Ask     bool   // it is a request, and Real may be shown after a yes
	Own     bool   // the user's own settings name it, so the answer holds for all projects
	Unknown bool   // no setting names it, but the agent may read it; after a no, the box starts without it

	unread string // holds Real until Judge has read the file
}

// Unread is a settings file that could not be searched.
type Unread struct {
	Path  string
	Err   error
	Guard bool // the file may have a hook that can block, which the agent would run
}

// Result is what a search found.
type Result struct {
	Needs    []Need
	Pass     []string          // variables that the box gets
	Sets     map[string]string // variables that the settings set
	Provider string            // the provider that the user's settings choose
	URLs     []URL
	SetURLs  []SetURL
	Server   string // the URL of that provider
	Unread   []Unread
	Save     map[string][]byte // files for [Host.Digests], by path, which a run should write
}

// place is a path as the host and the box spell it.
type place struct{ host, box string }

func (p place) join(name string) place {
	return place{filepath.Join(p.host, name), filepath.Join(p.box, name)}
}

// source is a settings file that is being read, and says how far it is trusted.
type source struct {
	*Rule
	place
	real  string
	depth int // how many includes led here

	hostile  bool   // a box could write it, so nothing that it names comes unasked
	project  bool   // it is the project's, and not the user's
	confined string // if set, a stranger may have written it, and it brings only Markdown from this folder
}

// search reads settings files, and follows each value by its [Kind].
type search struct {
	commands
	servers map[string]string // the URL of each provider
}

func newSearch(h Host) *search {
	folders := h.Writable
	h.Writable = slices.AppendSeq(slices.Clip(folders), maps.Keys(h.Logins))
	f := finder{Host: h, writableFolders: folders, resolver: hostpath.NewStrictResolver(h.Writable...), done: map[[2]string]bool{}}
	f.Sets, f.Save = map[string]string{}, map[string][]byte{}
	return &search{commands: commands{finder: f}, servers: map[string]string{}}
}

// Search reads the settings that the rules list, and returns what they name.
func (h Host) Search(rules []Rule) Result {
	s := newSearch(h)
	// The project's files come last, so that they cannot use up the user's lookups.
	for _, project := range []bool{false, true} {
		for i := range rules {
			for _, in := range rules[i].In {
				if strings.HasPrefix(in, ".") == project {
					s.open(&rules[i], in)
				}
			}
		}
		if !project {
			s.setPaths()
			s.unknown()
			for _, w := range s.Wanted {
				if at, ok := s.locate(w.Path); ok {
					s.data(source{place: place{host: w.By}}, at)
				}
			}
		}
		if s.lookups > maxLookups {
			s.Unread = append(s.Unread, Unread{"the settings", errors.New("they name over 5000 paths"), !project})
			break
		}
	}
	s.Server = s.servers[s.Provider]
	return s.Result
}

// setPaths asks for the paths in the variables that the settings set, unless a rule has brought them.
func (s *search) setPaths() {
	for _, name := range slices.Sorted(maps.Keys(s.Sets)) {
		if path := s.Sets[name]; filepath.IsAbs(path) {
			s.data(source{place: place{host: "the variable " + name + " in your settings"}}, place{path, path})
		}
	}
}
