package config

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/profile"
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
	Lines    map[string]int // the line of each key in Settings
}

// LoadUser reads the user's config, which may be a link into their dotfiles.
func LoadUser(path string) (*File, error) { return load(path, true) }

// LoadProject reads the config in the folder project. The file comes from
// strangers and from the agent, so call [Trusted] before using its settings.
func LoadProject(project string) (*File, error) {
	return load(filepath.Join(project, ProjectFile), false)
}

func load(path string, user bool) (*File, error) {
	f := &File{Path: path}
	var err error
	if f.Data, err = read(path, user, tomlfile.MaxSize+1); err == nil && f.Data != nil {
		err = f.parse(user)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	return f, nil
}

// read returns up to limit bytes of a regular file, or nil if there is none.
func read(path string, follow bool, limit int64) ([]byte, error) {
	flags := unix.O_RDONLY | unix.O_CLOEXEC | unix.O_NONBLOCK | unix.O_NOCTTY // never wait for a FIFO
	if !follow {
		flags |= unix.O_NOFOLLOW
	}
	fd, err := unix.Open(path, flags, 0)
	switch {
	case errors.Is(err, unix.ENOENT), errors.Is(err, unix.ENOTDIR):
		return nil, nil
	case errors.Is(err, unix.ELOOP) && !follow:
		return nil, hint.Errorf("it is a link, which could lead to any file of yours").Hint("replace it with a copy, or remove it")
	case err != nil:
		return nil, hint.Errorf("%w", err).Hint("make it a file that you can read, or remove it")
	}
	file := os.NewFile(uintptr(fd), path)
	defer file.Close()
	if info, err := file.Stat(); err != nil || info.Mode()&fs.ModeType != 0 {
		return nil, hint.Errorf("it is not a regular file").Hint("remove it")
	}
	return io.ReadAll(io.LimitReader(file, limit))
}

func (f *File) parse(user bool) error {
	fields, err := tomlfile.Parse(f.Data)
	if err != nil {
		return err
	}
	f.Lines = map[string]int{}
	for _, field := range fields {
		switch {
		case field.Key[0] != "profiles":
			err = f.setField(field)
		case user:
			err = f.addProfileField(field)
		default:
			err = field.Errorf("a project cannot define profiles\nhint: move the table to your own config.toml")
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
	switch shape := ShapeOf(key); {
	case shape == Unknown:
		return field.Unknown(key, append(Keys(), "profiles"))
	case field.Table || len(field.Key) > 1:
		return field.Errorf("%s is not a table\nhint: write %[1]s = ...", key)
	case strings.HasSuffix(key, "snapshot") && f.Settings.Snapshot != nil:
		return field.Errorf("both snapshot and no-snapshot are set\nhint: keep one")
	case shape != List:
		if _, err := field.One(); err != nil {
			return err
		}
	}
	for _, value := range field.Values {
		if err := f.Settings.Set(key, value); err != nil {
			return field.Errorf("%w", err)
		}
	}
	f.Lines[key] = field.Line
	return nil
}

func (f *File) addProfileField(field tomlfile.Field) error {
	if len(field.Key) < 3 && !field.Table {
		return field.Errorf("a profile is a table\nhint: start it with a line [profiles.NAME]")
	}
	if len(field.Key) == 1 {
		return nil
	}
	// The name becomes a folder in the state, and a word on the command line.
	name := field.Key[1]
	if name == "" || name[0] == '-' || strings.Trim(name, "abcdefghijklmnopqrstuvwxyz0123456789-_") != "" {
		return field.Errorf("bad profile name %q\nhint: use lower-case letters, digits, - and _", name)
	}
	if f.Profiles == nil {
		f.Profiles = profile.Tables{}
	}
	fields := f.Profiles[name]
	if field.Key = field.Key[2:]; len(field.Key) > 0 {
		fields = append(fields, field)
	}
	if len(field.Key) == 1 && ShapeOf(field.Key[0]) != Unknown && !strings.Contains(" bin env env-file ", " "+field.Key[0]+" ") {
		return field.Errorf("%s is an option, not a key of a profile\nhint: move it above the first [table]", field.Key[0])
	}
	f.Profiles[name] = fields
	return nil
}
