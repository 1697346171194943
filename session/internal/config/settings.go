// Package config reads the user's config and the project's .nsbox.toml, says
// what the project's would widen, and records which ones the user trusts.
package config

import (
	"errors"
	"fmt"
	"time"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// Settings is one layer of options: a file, or the command line. A nil pointer,
// an empty list or an empty text is an option that the layer does not set.
// Paths are as written; the caller resolves ~/ and relative ones.
type Settings struct {
	RO, RW     []string // PATH or SRC:DST
	Hide       []string
	Bin        []string
	AllBins    *bool
	StrictExec *bool
	HostProc   *bool

	Env        []string // NAME or NAME=VALUE
	EnvFile    []string
	InheritEnv *bool

	Net         string // NetHost, NetAllow or NetNone
	AllowHost   []string
	HostPort    []uint16
	Publish     []uint16
	PublishNone bool // then Publish is empty
	Secret      []string

	Git        string // GitRW, GitGuard or GitRO
	Snapshot   *bool  // from snapshot or no-snapshot
	NoContinue *bool

	Timeout *time.Duration // zero lifts the limit
	Pids    *int64         // zero lifts the limit
	TmpSize *int64         // bytes; zero is the kernel's default

	KeepSessions *int64
	KeepSize     *int64 // bytes
	MaxFileSize  *int64 // bytes
}

// The values of Settings.Net and Settings.Git.
const (
	NetHost, NetAllow, NetNone = "host", "allow", "none"
	GitRW, GitGuard, GitRO     = "rw", "guard", "ro"
)

// Shape says what an option takes.
type Shape uint8

// The shapes of an option.
const (
	Unknown Shape = iota
	Switch        // true or false
	Single        // one value; a later one replaces it
	List          // each value adds to the others
)

// Keys returns the names of all options.
func Keys() []string {
	return []string{
		"ro", "rw", "hide", "bin", "all-bins", "strict-exec", "host-proc", "env", "env-file", "inherit-env",
		"net", "allow-host", "host-port", "publish", "secret", "git", "snapshot", "no-snapshot", "no-continue",
		"timeout", "pids", "tmp-size", "keep-sessions", "keep-size", "max-file-size",
	}
}

// ShapeOf returns the shape of the option called key.
func ShapeOf(key string) Shape {
	switch key {
	case "all-bins", "strict-exec", "host-proc", "inherit-env", "snapshot", "no-snapshot", "no-continue":
		return Switch
	case "net", "git", "timeout", "pids", "tmp-size", "keep-sessions", "keep-size", "max-file-size":
		return Single
	case "ro", "rw", "hide", "bin", "env", "env-file", "allow-host", "host-port", "publish", "secret":
		return List
	}
	return Unknown
}

// Set gives the option called key a value, or one more if it is a list.
func (s *Settings) Set(key, value string) error {
	if ShapeOf(key) == Unknown {
		return hint.Errorf("unknown option %q", key).Hint("the nearest is %q", tomlfile.Nearest(key, Keys()))
	}
	switch err := s.set(key, value); {
	case err == nil:
		return nil
	case key == "env" || key == "secret": // the value may be a key
		return fmt.Errorf("bad value for %s\nhint: %w", key, err)
	default:
		return fmt.Errorf("bad value %.80q for %s\nhint: %w", value, key, err)
	}
}

func (s *Settings) set(key, value string) error {
	switch key {
	case "ro":
		return add(&s.RO, value, parseText)
	case "rw":
		return add(&s.RW, value, parseText)
	case "hide":
		return add(&s.Hide, value, parseText)
	case "bin":
		return add(&s.Bin, value, parseText)
	case "all-bins":
		return put(&s.AllBins, value, parseBool)
	case "strict-exec":
		return put(&s.StrictExec, value, parseBool)
	case "host-proc":
		return put(&s.HostProc, value, parseBool)
	case "env":
		return add(&s.Env, value, parseEnv)
	case "env-file":
		return add(&s.EnvFile, value, parseText)
	case "inherit-env":
		return put(&s.InheritEnv, value, parseBool)
	case "net":
		return choose(&s.Net, value, NetHost, NetAllow, NetNone)
	case "allow-host":
		return add(&s.AllowHost, value, parseText)
	case "host-port":
		return add(&s.HostPort, value, parsePort)
	case "publish":
		return s.publish(value)
	case "secret":
		return add(&s.Secret, value, parseName)
	case "git":
		return choose(&s.Git, value, GitGuard, GitRO, GitRW)
	case "snapshot":
		return put(&s.Snapshot, value, parseBool)
	case "no-snapshot":
		return put(&s.Snapshot, value, parseNot)
	case "no-continue":
		return put(&s.NoContinue, value, parseBool)
	case "timeout":
		return put(&s.Timeout, value, parseDuration)
	case "pids":
		return put(&s.Pids, value, parseCount)
	case "tmp-size":
		return put(&s.TmpSize, value, parseSize)
	case "keep-sessions":
		return put(&s.KeepSessions, value, positive(parseCount))
	case "keep-size":
		return put(&s.KeepSize, value, positive(parseSize))
	case "max-file-size":
		return put(&s.MaxFileSize, value, positive(parseSize))
	}
	return errors.ErrUnsupported
}

func (s *Settings) publish(value string) error {
	switch {
	case value == "none" && len(s.Publish) == 0:
		s.PublishNone = true
		return nil
	case value == "none" || s.PublishNone:
		return errors.New("give ports or none, not both")
	}
	return add(&s.Publish, value, parsePort)
}

// EffectiveNet returns the mode that the layer asks for, if any: naming a host
// implies NetAllow.
func (s *Settings) EffectiveNet() string {
	if s.Net == "" && len(s.AllowHost) > 0 {
		return NetAllow
	}
	return s.Net
}
