package config

import (
	"cmp"
	"errors"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

// ProjectFile is the name of a project's config.
const ProjectFile = ".nsbox.toml"

// File is a config file. One that does not exist has only its Path.
type File struct {
	Path     string
	Data     []byte // exactly what was read
	Settings Settings
	Profiles profile.Tables // the user's config only

	// Outer is the nearest config in the folders above, within the repository.
	Outer *File
}

// Chain returns f and the configs above it, the outermost first. F may be nil.
func (f *File) Chain() []*File {
	if f == nil {
		return nil
	}
	return append(f.Outer.Chain(), f)
}

// LoadUser reads the user's config, which may be a link into their dotfiles.
func LoadUser(path string) (*File, error) { return load(path, 0, true) }

// LoadProject reads the config in the folder project. The file comes from
// strangers and from the agent, so call [Trusted] before using its settings.
func LoadProject(project string) (*File, error) {
	return load(filepath.Join(project, ProjectFile), unix.O_NOFOLLOW, false)
}

func load(path string, flags int, user bool) (*File, error) {
	f := &File{Path: path}
	var err error
	if f.Data, err = read(path, flags, tomlfile.MaxSize); err == nil && f.Data != nil {
		err = f.parse(user)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// read returns nil if there is no file.
func read(path string, flags int, limit int64) ([]byte, error) {
	data, err := state.ReadFile(path, flags, limit)
	switch {
	case err == nil, safefs.Missing(err):
		return data, nil
	case errors.Is(err, unix.ELOOP) && flags == unix.O_NOFOLLOW:
		return nil, hint.Errorf("it is a link, which could lead to any file of yours").Hint("replace it with a copy, or remove it")
	case errors.Is(err, safefs.ErrNotRegular):
		return nil, hint.Errorf("it is not a regular file").Hint("remove it")
	case errors.Is(err, unix.EFBIG):
		return nil, tomlfile.TooLarge()
	}
	return nil, hint.Errorf("%w", err).Hint("make it a file that you can read, or remove it")
}

func (f *File) parse(user bool) error {
	fields, err := tomlfile.Parse(f.Data)
	if err != nil {
		return err
	}
	f.Settings = Settings{}
	for _, field := range fields {
		switch {
		case field.Key[0] != "profiles":
			err = f.setField(field)
		case user:
			err = f.addProfileField(field)
		default:
			err = field.Errorf("a project cannot define profiles").Hint("move the table to your own config.toml")
		}
		if err != nil {
			return err
		}
	}
	for name := range f.Profiles {
		if _, err := profile.Load(name, f.Profiles); err != nil {
			return err
		}
	}
	return nil
}

func (f *File) setField(field tomlfile.Field) error {
	key := field.Key[0]
	spec := find(key, Anywhere)
	if spec == nil {
		return field.Unknown(key, append(keys(), "profiles"))
	}
	if field.Table || len(field.Key) > 1 {
		return field.Errorf("%s is not a table", key).Hint("write %s = ...", key)
	}
	// TOML refuses a repeated key, so an earlier value is from the other spelling.
	if name := cmp.Or(spec.negates, key); spec.Shape == Switch && f.Settings[name].texts != nil {
		return field.Errorf("both %s and no-%[1]s are set", name).Hint("keep one")
	}
	if _, err := field.One(); err != nil && spec.Shape != List {
		return err
	}
	origin := fmt.Sprintf("%s:%d", f.Path, field.Line)
	for _, value := range field.Values {
		if err := f.Settings.Set(key, value, origin); err != nil {
			return field.Errorf("%w", err)
		}
	}
	return nil
}

func (f *File) addProfileField(field tomlfile.Field) error {
	if len(field.Key) < 3 && !field.Table {
		return field.Errorf("a profile is a table").Hint("start it with a line [profiles.NAME]")
	}
	if len(field.Key) == 1 {
		return nil
	}
	// The name becomes a folder in the state, and a word on the command line.
	name := field.Key[1]
	if name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return field.Errorf("bad profile name %q", name).Hint("use lower-case letters, digits, - and _")
	}
	if f.Profiles == nil {
		f.Profiles = profile.Tables{}
	}
	fields := f.Profiles[name]
	if field.Key = field.Key[2:]; len(field.Key) > 0 {
		fields = append(fields, field)
	}
	if len(field.Key) == 1 && isOnlyAnOption(field.Key[0]) {
		return field.Errorf("%s is an option, not a key of a profile", field.Key[0]).Hint("move it above the first [table]")
	}
	f.Profiles[name] = fields
	return nil
}

// isOnlyAnOption is false for the keys that options and profiles share.
func isOnlyAnOption(key string) bool {
	return find(key, Anywhere) != nil && !slices.Contains([]string{Bin.Name, Env.Name, EnvFile.Name}, key)
}
