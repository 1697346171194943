package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Project compares a project's config files with the user's config, with the versions that
// the user has trusted, and with the restrictions that those files have set before.
type Project struct {
	StateDir string
	Dir      string // empty if there is no project
	Top      string // of the repository, or Dir
	User     *File
	Own      *File // the file in Dir, whose Outer leads to those above it

	// TrustedAt returns the paths whose trusted versions count for a file.
	TrustedAt func(*File) []string

	// Sections has what [Project.Weigh] found, by the preset's name. The options above
	// the first table have the empty name.
	Sections map[string]*Section

	versions map[*File][]*File // the trusted versions of each file that widens the box
	earlier  []Restriction     // from the records in the state folder
}

// Section is what all files say in one preset, or above their first table.
type Section struct {
	Layers    Layers
	Untrusted []Widening
	Kept      []Restriction // gone from their file, and still among the Layers

	values   map[Restriction]bool // each value that the project's files set, and whether it restricts
	widening []wideningLayer
}

// wideningLayer is a layer of a project's file that gives more than the settings beneath it.
type wideningLayer struct {
	*Layer
	beneath Settings
}

// beyond returns what the layer widens beyond a trusted version of its file.
func (w wideningLayer) beyond(version *File) []Widening {
	return w.Widenings(w.beneath, version.Tables[w.Preset])
}

// Weigh fills in Sections. It writes nothing.
func (p *Project) Weigh() error {
	earlier, err := p.recorded(p.folders()...)
	if err != nil {
		return err
	}
	p.Sections, p.versions, p.earlier = map[string]*Section{}, map[*File][]*File{}, earlier.sorted()
	files, inForce := append(p.User.Chain(), p.Own.Chain()...), Settings{}
	p.Sections[""], err = p.weigh(files, "", inForce)
	for _, file := range files {
		for preset := range file.Tables {
			if p.Sections[preset] == nil && err == nil {
				p.Sections[preset], err = p.weigh(files, preset, maps.Clone(inForce))
			}
		}
	}
	return err
}

// weigh judges each file against all that lies beneath it, so that neither a subfolder's file
// nor a preset lifts a restriction unasked. It adds the section's settings to inForce.
func (p *Project) weigh(files []*File, preset string, inForce Settings) (*Section, error) {
	s := &Section{values: map[Restriction]bool{}}
	for _, file := range files {
		l := &Layer{Settings: file.Tables[preset], File: file, Preset: preset}
		if file.FromProject {
			l.Dir = filepath.Dir(file.Path)
			if len(l.Widenings(inForce, nil)) > 0 {
				s.widening = append(s.widening, wideningLayer{l, maps.Clone(inForce)})
			}
			for name, given := range l.Settings {
				for _, value := range given.texts {
					s.values[Restriction{l.Dir, preset, name, value}] = restricts(name, value, inForce)
				}
			}
		}
		s.Layers = append(s.Layers, l)
		maps.Copy(inForce, l.Settings)
	}

	// A run with a preset also has the options above the first table. Those are judged
	// again beside the preset, unless they are reported as untrusted already.
	inRun, toJudge := s.widening, s.widening
	if base := p.Sections[""]; base != nil && len(s.widening) > 0 {
		if inRun = slices.Concat(base.widening, s.widening); len(base.Untrusted) == 0 {
			toJudge = inRun
		}
	}
	for _, w := range toJudge {
		untrusted, err := p.untrusted(w, inRun)
		if err != nil {
			return nil, err
		}
		s.Untrusted = append(s.Untrusted, untrusted...)
	}
	return s, p.keep(s, preset, inForce)
}

// untrusted returns what a layer widens beyond the nearest trusted version of its file. Versions
// do not add up: a secret in one and a host in another would make a leak that neither has.
func (p *Project) untrusted(w wideningLayer, inRun []wideningLayer) ([]Widening, error) {
	if p.versions[w.File] == nil {
		for _, path := range p.TrustedAt(w.File) {
			versions, err := trustedFiles(p.StateDir, path, w.File.Outer)
			if err != nil {
				return nil, err
			}
			p.versions[w.File] = append(p.versions[w.File], versions...)
		}
	}
	fewest := w.Widenings(w.beneath, nil)
	for _, version := range p.versions[w.File] {
		if more := w.beyond(version); len(more) < len(fewest) && w.wasTrustedBeside(inRun, version) && p.isAsNarrow(w, version) {
			fewest = more
		}
	}
	for i := range fewest {
		fewest[i].File, fewest[i].Preset = w.File, w.Preset
	}
	return fewest, nil
}

// wasTrustedBeside reports whether the user, when they trusted a version of w's file, also saw what
// the run widens elsewhere: above that file's first table, and in the files of the folders above.
func (w wideningLayer) wasTrustedBeside(inRun []wideningLayer, version *File) bool {
	for _, other := range inRun {
		covers := func(trusted *File) bool { return len(other.beyond(trusted)) == 0 }
		if other.File == w.File && other.Preset == "" && w.Preset != "" && !covers(version) {
			return false
		}
		if slices.Contains(w.File.Outer.Chain(), other.File) && !slices.ContainsFunc(version.Outer.Chain(), covers) {
			return false
		}
	}
	return true
}

// WasTrusted reports whether a file that widens the box has a trusted version.
func (p *Project) WasTrusted(file *File) bool { return len(p.versions[file]) > 0 }

// Presets returns the sorted names of the sections, of which the first is empty.
func (p *Project) Presets() []string { return slices.Sorted(maps.Keys(p.Sections)) }

// Use returns the layers of a run with this preset, or with none, and the kept restrictions
// among them. OptionsToFind are the flags that lead to the project, for the hint if it is not trusted.
func (p *Project) Use(preset, optionsToFind string) (layers Layers, kept []Restriction, err error) {
	for _, name := range slices.Compact([]string{"", preset}) {
		s := p.Sections[name]
		switch {
		case s == nil && len(p.Sections) == 1:
			return nil, nil, hint.Errorf("no preset is called %q", name).Hint("there are none; add a table [presets.NAME] to %s", p.User.Path)
		case s == nil:
			return nil, nil, hint.Errorf("no preset is called %q", name).Hint("the presets are %s", strings.Join(p.Presets()[1:], ", "))
		case len(s.Untrusted) > 0:
			first, why := s.Untrusted[0], "is not trusted"
			if p.WasTrusted(first.File) {
				why = "has changed since you trusted it"
				if first.File.Outer != nil {
					why += ", or a file above it has"
				}
			}
			return nil, nil, hint.Errorf("%s widens the box (%s) and %s", first.File.Path, fullKey(first.Preset, first.Key), why).
				Hint("review it with: nsbox trust%s", optionsToFind)
		}
		layers, kept = append(layers, s.Layers...), append(kept, s.Kept...)
	}
	return layers, kept, nil
}

// fullKey returns the name of an option in a preset, as TOML writes it.
func fullKey(preset, option string) string {
	if preset == "" {
		return option
	}
	return "presets." + preset + "." + option
}
