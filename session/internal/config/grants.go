package config

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
)

// A project's saved grants are a config file in the state folder, where no box
// can write. It has only the keys that a running box can take.

func grantable() []string {
	return []string{AllowHost.Name, RO.Name, RW.Name, HostPort.Name, Publish.Name}
}

// GrantsPath returns the file of a project's saved grants.
func GrantsPath(stateDir, project string) string {
	sum, name := sha256.Sum256([]byte(project)), filepath.Base(project)
	return filepath.Join(stateDir, "grants", name[:min(len(name), 64)]+"-"+hex.EncodeToString(sum[:16])+".toml")
}

// LoadGrants returns the saved grants as a layer, or nil if there are none.
func LoadGrants(stateDir, project string) (*Layer, error) {
	file, err := load(GrantsPath(stateDir, project), unix.O_NOFOLLOW, false)
	if err != nil || file.Data == nil {
		return nil, err
	}
	return GrantLayer(file.Settings, project)
}

// GrantLayer makes a layer that can only widen: it leaves the network's mode as it is.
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
// lines as they are.
func SaveGrant(ctx context.Context, stateDir, project, name, value string) error {
	path := GrantsPath(stateDir, project)
	dir, err := safefs.MkdirAll(filepath.Dir(path), safefs.ForListing)
	if err != nil {
		return safefs.PathError("open", filepath.Dir(path), err)
	}
	defer safefs.Release(dir)
	if err := safefs.Lock(ctx, dir); err != nil {
		return err
	}
	file, err := load(path, unix.O_NOFOLLOW, false)
	if err != nil || slices.Contains(file.Settings[name].texts, value) {
		return err
	}
	if file.Data == nil {
		file.Data = fmt.Appendf(nil, "# What nsbox allow --save has granted the boxes of %q.\n# Edit it freely. Its keys are those of config.toml.\n", project)
	}
	edited := &File{Path: path, Data: withValue(file.Data, name, value)}
	if edited.parse(false) != nil || !slices.Contains(edited.Settings[name].texts, value) {
		return hint.Errorf("cannot add %q to %q", value, path).Hint("add it to the list %s yourself", name)
	}
	return state.WriteFile(path, edited.Data)
}

// withValue puts value first in the list called name, or adds that list.
func withValue(data []byte, name, value string) []byte {
	quoted, _ := json.Marshal(value) // TOML has JSON's escapes, and a string cannot fail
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
