package config

import "slices"

// Layer is one source of settings.
type Layer struct {
	Settings
	Dir    string // where its relative paths start
	File   *File  // set for a config file
	Preset string // set for a preset in that file
	Flags  bool   // it is the command line
	Grants bool   // it is from nsbox allow, and only widens
}

// Layers holds sources of settings, of which a later one wins.
type Layers []*Layer

// FromProject reports whether the layer comes from the project, where a stranger may have written it.
func (l *Layer) FromProject() bool { return l.File != nil && l.File.FromProject }

// Users returns the layers of the machine's config and the user's.
func (layers Layers) Users() Layers {
	return slices.DeleteFunc(slices.Clone(layers), func(l *Layer) bool { return l.File == nil || l.File.FromProject })
}

// Default is the origin of a value that no layer sets.
const Default = "default"

// Choice is the value of an option, and where it came from.
type Choice[T comparable] struct {
	Value  T
	Origin string
}

// In returns the values that a layer gives the option.
func (o *Option[T]) In(l *Layer) (values []T) {
	for _, text := range l.Settings[o.Name].texts {
		value, _ := o.parse(text) // Set has checked it
		values = append(values, value)
	}
	return values
}

// Origin says where a layer got its values for the option.
func (s *Spec) Origin(l *Layer) string { return l.Settings[s.Name].origin }

// Last returns the value from the last layer that has one, or else the default.
func (o *Option[T]) Last(layers Layers) Choice[T] { return o.LastOr(layers, o.unset) }

// LastOr is [Option.Last] for an option whose default depends on the run.
func (o *Option[T]) LastOr(layers Layers, fallback T) Choice[T] {
	choice := Choice[T]{fallback, Default}
	for _, l := range layers {
		for _, value := range o.In(l) {
			choice = Choice[T]{value, o.Origin(l)}
		}
	}
	return choice
}

// Allowlist says whether the box is in allowlist mode, starting from the profile's
// own choice. Naming a program turns the mode on, and all-bins turns it off.
func (layers Layers) Allowlist(profile Choice[bool]) Choice[bool] {
	named, choice := profile.Value, profile
	for _, l := range layers {
		if len(Bin.In(l)) > 0 {
			named, choice = true, Choice[bool]{true, Bin.Origin(l)}
		}
		for _, all := range AllBins.In(l) {
			choice = Choice[bool]{named && !all, AllBins.Origin(l)}
		}
	}
	return choice
}
