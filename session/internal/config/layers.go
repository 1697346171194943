package config

import "fmt"

// Layer is one source of settings.
type Layer struct {
	Settings
	Dir string // where its relative paths start

	File      *File             // set for a config file
	Variables map[string]string // set for the environment: the variable behind each key
}

// Flags reports whether the layer is the command line.
func (l *Layer) Flags() bool { return l.File == nil && l.Variables == nil }

// Origin says where the layer got its value for key.
func (l *Layer) Origin(key string) string {
	switch {
	case l.File != nil:
		return fmt.Sprintf("%s:%d", l.File.Path, max(l.File.Lines[key], l.File.Lines["no-"+key]))
	case l.Variables != nil:
		return "$" + l.Variables[key]
	}
	return "--" + key
}

// Layers holds sources of settings, of which a later one wins.
type Layers []*Layer

// Default is the origin of a value that no layer sets.
const Default = "default"

// Choice is the value of an option, and where it came from.
type Choice[T comparable] struct {
	Value  T
	Origin string
}

// Last returns what the last layer that sets field has there, or else fallback.
func Last[T comparable](layers Layers, key string, fallback T, field func(*Settings) *T) Choice[T] {
	choice := Choice[T]{fallback, Default}
	for _, l := range layers {
		if value := field(&l.Settings); value != nil {
			choice = Choice[T]{*value, l.Origin(key)}
		}
	}
	return choice
}

// Net returns the network mode.
func (layers Layers) Net() Choice[string] {
	choice := Choice[string]{NetHost, Default}
	for _, l := range layers {
		if l.Net != "" {
			choice = Choice[string]{l.Net, l.Origin("net")}
		} else if mode := l.EffectiveNet(); mode != "" {
			choice = Choice[string]{mode, l.Origin("allow-host")}
		}
	}
	return choice
}

// Git returns the git mode.
func (layers Layers) Git() Choice[string] {
	return Last(layers, "git", GitGuard, func(s *Settings) *string {
		if s.Git == "" {
			return nil
		}
		return &s.Git
	})
}

// Allowlist says whether the box has only chosen programs, given the profile's
// own answer. Naming a program enters the mode, and all-bins leaves it.
func (layers Layers) Allowlist(profile Choice[bool]) Choice[bool] {
	named, choice := profile.Value, profile
	for _, l := range layers {
		if len(l.Bin) > 0 {
			named, choice = true, Choice[bool]{true, l.Origin("bin")}
		}
		if l.AllBins != nil {
			choice = Choice[bool]{named && !*l.AllBins, l.Origin("all-bins")}
		}
	}
	return choice
}
