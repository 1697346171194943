package config

import (
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
)

// Project weighs a project's files against the user's, against the versions that the
// user has trusted, and against the restrictions that they have set before.
type Project struct {
	StateDir string
	Dir      string // empty if there is no project
	Top      string // of the repository, or Dir
	User     *File
	Own      *File // the file in Dir, which leads to those above it

	// TrustedAt returns the paths whose trusted versions count for a file.
	TrustedAt func(*File) []string

	// Sections has what [Project.Weigh] found, by the preset's name. That of no preset is empty.
	Sections map[string]*Section

	versions map[*File][]*File // the trusted ones
	outgrown map[*File]bool    // those that the file exceeds above its first table, and so with every preset
	earlier  []Restriction     // from the records
}

// Section is what all files say in one preset, or above their first table.
type Section struct {
	Layers    Layers
	Untrusted []Widening
	Kept      []Restriction // gone from their file, and still among the Layers

	values map[Restriction]bool // all that the project's files set, and whether it restricts
}

// Weigh fills in Sections. It writes nothing.
func (p *Project) Weigh() error {
	earlier, err := p.recorded(p.folders()...)
	if err != nil {
		return err
	}
	p.Sections, p.versions, p.earlier = map[string]*Section{}, map[*File][]*File{}, earlier.sorted()
	p.outgrown = map[*File]bool{}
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

// weigh judges each file by all that lies beneath it, so that neither a subfolder's
// file nor a preset lifts anything unasked. It adds the section's settings to inForce.
func (p *Project) weigh(files []*File, preset string, inForce Settings) (*Section, error) {
	s := &Section{values: map[Restriction]bool{}}
	for _, file := range files {
		l := &Layer{Settings: file.Tables[preset], File: file, Preset: preset}
		if file.FromProject {
			l.Dir = filepath.Dir(file.Path)
			untrusted, err := p.untrusted(l, inForce)
			if err != nil {
				return nil, err
			}
			s.Untrusted = append(s.Untrusted, untrusted...)
			for name, given := range l.Settings {
				for _, value := range given.texts {
					s.values[Restriction{l.Dir, preset, name, value}] = restricts(name, value, inForce)
				}
			}
		}
		s.Layers = append(s.Layers, l)
		maps.Copy(inForce, l.Settings)
	}
	return s, p.keep(s, preset, inForce)
}

// untrusted returns what a layer widens beyond the trusted version that is nearest to
// it. Versions do not add up: a secret in one and a host in another make a leak in neither.
func (p *Project) untrusted(l *Layer, beneath Settings) ([]Widening, error) {
	fewest := l.Widenings(beneath, nil)
	if len(fewest) == 0 {
		return nil, nil
	}
	if p.versions[l.File] == nil {
		for _, path := range p.TrustedAt(l.File) {
			contents, err := trustedVersions(p.StateDir, path)
			if err != nil {
				return nil, err
			}
			for _, content := range contents {
				if version := (&File{Data: []byte(content), FromProject: true}); version.parse() == nil {
					p.versions[l.File] = append(p.versions[l.File], version)
				}
			}
		}
	}
	for _, version := range p.versions[l.File] {
		more := l.Widenings(beneath, version.Tables[l.Preset])
		if len(more) < len(fewest) && !p.outgrown[version] && p.isAsNarrow(l, beneath, version) {
			fewest = more
		}
		if l.Preset == "" {
			p.outgrown[version] = len(more) > 0
		}
	}
	for i := range fewest {
		fewest[i].File, fewest[i].Preset = l.File, l.Preset
	}
	return fewest, nil
}

// WasTrusted reports whether a file that widens the box has a trusted version.
func (p *Project) WasTrusted(file *File) bool { return len(p.versions[file]) > 0 }

// Presets returns the sorted names of the sections, of which the first is empty.
func (p *Project) Presets() []string { return slices.Sorted(maps.Keys(p.Sections)) }

// Use returns the layers of a run with this preset, or with none, and the kept restrictions
// among them. The options to find the project go into the hint of a refusal.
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
			}
			return nil, nil, hint.Errorf("%s widens the box (%s) and %s", first.File.Path, fullKey(name, first.Key), why).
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
