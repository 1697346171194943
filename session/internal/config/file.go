package config

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/tomlfile"
)

const (
	// ProjectFile is the name of a project's config.
	ProjectFile = ".nsbox.toml"

	machineFile = "/etc/nsbox/config.toml"
	maxPresets  = 100 // in one file
)

// File is a config file. One that does not exist has only its Path.
type File struct {
	Path        string
	FromProject bool   // a stranger or the agent may have written it
	Data        []byte // exactly what was read

	// Tables has the options of each preset by its name. Those above the first table have the empty name.
	Tables   map[string]Settings
	Profiles profile.Tables // a project's file has none; the user's includes the machine's

	// Outer is the config that this one overrides. For the user's, that is the machine's. For a
	// project's, it is the nearest one in the folders above, within the repository.
	Outer *File
}

// Chain returns f and the configs above it, the outermost first. F may be nil.
func (f *File) Chain() []*File {
	if f == nil {
		return nil
	}
	return append(f.Outer.Chain(), f)
}

// LoadUser reads the user's config, which may be a link into their dotfiles, and the machine's beneath it.
func LoadUser(path string) (*File, error) {
	machine, err := load(&File{Path: machineFile})
	if err != nil {
		return nil, err
	}
	return load(&File{Path: path, Outer: machine, Profiles: maps.Clone(machine.Profiles)})
}

// LoadProject reads the config in the folder project. Take its settings only from [Project.Use].
func LoadProject(project string) (*File, error) {
	return load(&File{Path: filepath.Join(project, ProjectFile), FromProject: true})
}

func load(f *File) (_ *File, err error) {
	flags := 0
	if f.FromProject {
		flags = unix.O_NOFOLLOW
	}
	if f.Data, err = read(f.Path, flags, tomlfile.MaxSize); err == nil && f.Data != nil {
		err = f.parse()
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", f.Path, err)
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

func (f *File) parse() error {
	fields, err := tomlfile.Parse(f.Data)
	if err != nil {
		return err
	}
	f.Tables = map[string]Settings{"": {}}
	for _, field := range fields {
		switch {
		case field.Key[0] == "presets":
			err = f.addPresetField(field)
		case field.Key[0] != "profiles":
			err = f.setField("", field)
		case !f.FromProject:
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

func (f *File) setField(preset string, field tomlfile.Field) error {
	settings, key := f.Tables[preset], field.Key[0]
	spec := find(key, Anywhere)
	if spec == nil {
		return field.Unknown(key, append(keys(), "profiles", "presets"))
	}
	if field.Table || len(field.Key) > 1 {
		return field.Errorf("%s is not a table", key).Hint("write %s = ...", key)
	}
	// The parser refuses a repeated key, so an earlier value comes from the spelling with or without no-.
	if name := cmp.Or(spec.negates, key); spec.Shape == Switch && settings[name].texts != nil {
		return field.Errorf("both %s and no-%[1]s are set", name).Hint("keep one")
	}
	if _, err := field.One(); err != nil && spec.Shape != List {
		return err
	}
	origin := fmt.Sprintf("%s:%d", f.Path, field.Line)
	if preset != "" {
		origin += ", preset " + preset
	}
	for _, value := range field.Values {
		if err := settings.Set(key, value, origin); err != nil {
			return field.Errorf("%w", err)
		}
	}
	return nil
}

// tableName returns the NAME of a field in [profiles.NAME] or [presets.NAME]. It is empty for a header without one.
func tableName(kind string, field tomlfile.Field) (string, error) {
	if len(field.Key) < 3 && !field.Table {
		return "", field.Errorf("a %s is a table", kind).Hint("start it with a line [%ss.NAME]", kind)
	}
	if len(field.Key) == 1 {
		return "", nil
	}
	// The name becomes a word on the command line. A profile's name is also a folder in the state folder.
	name := field.Key[1]
	if name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return "", field.Errorf("bad %s name %q", kind, name).Hint("use lower-case letters, digits, - and _")
	}
	return name, nil
}

func (f *File) addPresetField(field tomlfile.Field) error {
	name, err := tableName("preset", field)
	if name == "" {
		return err
	}
	if f.Tables[name] == nil {
		if len(f.Tables) > maxPresets {
			return field.Errorf("the file has over %d presets", maxPresets).Hint("remove some")
		}
		f.Tables[name] = Settings{}
	}
	if field.Key = field.Key[2:]; len(field.Key) == 0 {
		return nil
	}
	return f.setField(name, field)
}

func (f *File) addProfileField(field tomlfile.Field) error {
	name, err := tableName("profile", field)
	if name == "" {
		return err
	}
	isCommand := func(spec *Spec) bool { return slices.Contains(strings.Fields(spec.Commands), name) }
	if name != profile.Run && slices.ContainsFunc(Table, isCommand) {
		return field.Errorf("%s is a command of nsbox", name).Hint("rename the profile, and name its program with find = %q", name)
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

// isOnlyAnOption reports whether a key belongs to an option, and to no key of a profile.
func isOnlyAnOption(key string) bool {
	return find(key, Anywhere) != nil && !slices.Contains([]string{Bin.Name, Env.Name, EnvFile.Name}, key)
}
