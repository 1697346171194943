package config

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Grant is an option with one value, as nsbox allow gives it.
type Grant struct{ Name, Value string }

// grantable returns the options that nsbox allow takes.
func grantable() (names []string) {
	for _, spec := range Table {
		if spec.Scope == Anywhere && slices.Contains(strings.Fields(spec.Commands), "allow") {
			names = append(names, spec.Name)
		}
	}
	return names
}

// GrantsPath returns the file of a project's saved grants. It is a config file in
// the state folder, where no box can write.
func GrantsPath(stateDir, project string) string {
	return filepath.Join(stateDir, "grants", state.ProjectName(state.Key(stateDir, project))+".toml")
}

// SavedGrants lists a project's saved grants.
func SavedGrants(stateDir, project string) (all []Grant, err error) {
	layer, err := LoadGrants(stateDir, project)
	if layer == nil {
		return nil, err
	}
	return layer.grants(), nil
}

func (s Settings) grants() (all []Grant) {
	for _, name := range slices.Sorted(maps.Keys(s)) {
		for _, value := range s[name].texts {
			if !s[name].implied {
				all = append(all, Grant{name, value})
			}
		}
	}
	return all
}

// LoadGrants returns the saved grants as a layer, or nil if there are none.
func LoadGrants(stateDir, project string) (*Layer, error) {
	file, err := load(&File{Path: GrantsPath(stateDir, project), FromProject: true})
	if err != nil || file.Data == nil {
		return nil, err
	}
	return GrantLayer(file.Tables[""], project)
}

// GrantLayer makes a layer of grants. Unlike the flag, a granted host does not imply --net allow.
func GrantLayer(settings Settings, dir string) (*Layer, error) {
	for name, s := range settings {
		switch {
		case s.implied:
			delete(settings, name)
		case !slices.Contains(grantable(), name):
			return nil, hint.Errorf("%s: %s is not a grant", s.origin, name).Hint("a grant is one of %s", strings.Join(grantable(), ", "))
		case name == Publish.Name && slices.Contains(s.texts, Publish.alone):
			return nil, hint.Errorf("%s: a grant cannot take ports away", s.origin).Hint("start the box with --publish none")
		}
	}
	return &Layer{Settings: settings, Dir: dir, Grants: true}, nil
}

// SaveGrant adds a value to a project's saved grants, and keeps the user's own
// lines as they are. It replaces the value of an option that has only one.
func SaveGrant(ctx context.Context, stateDir, project, name, value string) error {
	return editGrants(ctx, stateDir, project, func(file *File) ([]byte, error) {
		if slices.Contains(file.Tables[""].grants(), Grant{name, value}) {
			return file.Data, nil
		}
		if file.Data == nil {
			file.Data = fmt.Appendf(nil, "# What nsbox allow has granted the boxes of %q.\n# Edit it freely. Its keys are those of config.toml.\n", project)
		}
		edited := withValue(file.Data, name, value)
		if find(name, Anywhere).Shape != List {
			edited = fmt.Appendf(bytes.TrimRight(withoutKey(file.Data, name), "\r\n"), "\n\n%s = %s\n", name, quote(value))
		}
		if !slices.Contains(grantsIn(edited), Grant{name, value}) {
			return nil, hint.Errorf("cannot add %q to %q", value, file.Path).Hint("add it to %s there yourself", name)
		}
		return edited, nil
	})
}

// RemoveGrant reverses [SaveGrant].
func RemoveGrant(ctx context.Context, stateDir, project, name, value string) error {
	return editGrants(ctx, stateDir, project, func(file *File) ([]byte, error) {
		rest := slices.DeleteFunc(file.Tables[""].grants(), func(g Grant) bool { return g == Grant{name, value} })
		// The same text may also be in a comment or in another value. So each possible
		// edit is parsed again, and the first that leaves the right grants is used.
		edits := [][]byte{withoutKey(file.Data, name)}
		spellings := regexp.QuoteMeta(quote(value)) + "|'?" + regexp.QuoteMeta(value) + "'?"
		if item, err := regexp.Compile(`(\r?\n)?[ \t]*(` + spellings + `)[ \t]*,?`); err == nil {
			for _, at := range item.FindAllIndex(file.Data, -1) {
				edits = append(edits, slices.Concat(file.Data[:at[0]], file.Data[at[1]:]))
			}
		}
		for _, edited := range edits {
			if after := grantsIn(edited); after != nil && slices.Equal(after, rest) {
				return edited, nil
			}
		}
		return nil, hint.Errorf("cannot remove %q from %q", value, file.Path).Hint("remove it from %s there yourself", name)
	})
}

func editGrants(ctx context.Context, stateDir, project string, edit func(*File) ([]byte, error)) error {
	path := GrantsPath(stateDir, project)
	unlock, err := state.LockFolder(ctx, filepath.Dir(path))
	if err != nil {
		return err
	}
	defer unlock()
	file, err := load(&File{Path: path, FromProject: true})
	if err != nil {
		return err
	}
	edited, err := edit(file)
	if err != nil {
		return err
	}
	return state.WriteFile(path, edited)
}

// grantsIn returns the grants in a file's content. It returns nil only if that is not a valid config.
func grantsIn(data []byte) []Grant {
	file := &File{Data: data, FromProject: true}
	if file.parse() != nil {
		return nil
	}
	return append([]Grant{}, file.Tables[""].grants()...)
}

func quote(value string) string {
	quoted, _ := json.Marshal(value) // TOML has JSON's escapes, and a string cannot fail
	return string(quoted)
}

// withoutKey drops the line that sets name.
func withoutKey(data []byte, name string) (rest []byte) {
	for line := range strings.Lines(string(data)) {
		if key, _, _ := strings.Cut(line, "="); strings.Trim(key, "\ufeff \t") != name {
			rest = append(rest, line...)
		}
	}
	return rest
}

// withValue puts value first in the list called name, or adds that list.
func withValue(data []byte, name, value string) []byte {
	quoted := []byte(quote(value))
	start := 0
	for line := range strings.Lines(string(data)) {
		key, list, _ := strings.Cut(line, "=")
		if strings.Trim(key, "\ufeff \t") == name && strings.HasPrefix(strings.TrimLeft(list, " \t"), "[") {
			at := start + strings.Index(line, "[") + 1
			return slices.Concat(data[:at], []byte("\n  "), quoted, []byte(","), data[at:])
		}
		start += len(line)
	}
	return fmt.Appendf(bytes.TrimRight(data, "\r\n"), "\n\n%s = [\n  %s,\n]\n", name, quoted)
}

// Shown returns the value of an option as it may be printed, since that of a variable may be a key.
func Shown(name, value string) string {
	if variable, _, sets := strings.Cut(value, "="); sets && name == Env.Name {
		return variable + "=***"
	}
	return value
}
