// Package fork keeps private copies of a project, and works out what of one is still to be applied.
//
// The project is hostile while it is copied, and so is the copy from then on. Only the folder [Fork.Files] and the
// chats are ever in a box, so the rest of a fork's folder can be trusted. docs/formats.md describes it.
package fork

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/state"
)

const (
	folder     = "forks"
	formatFile = "format" // written last and removed first, so it vouches for the rest
	formatLine = "nsbox-fork 1"
	filesName  = "files"
	maxName    = 64
)

// Base is the session, in a fork's own store, that holds what the fork was made with.
const Base = 1

// A Fork names a private copy, which need not exist.
type Fork struct {
	Name    string
	Project string // the real path of the original
	Dir     string // holds all that belongs to the fork
}

// CheckName accepts what can name both a folder and a git branch, and needs no quotes in a shell.
func CheckName(name string) error {
	const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
	plain := name != "" && len(name) <= maxName && strings.Trim(name, alphanumeric+"-_.") == ""
	gitRefuses := strings.Contains(name, "..") || strings.HasSuffix(name, ".") || strings.HasSuffix(name, ".lock")
	if !plain || gitRefuses || !strings.Contains(alphanumeric, name[:1]) {
		return errors.New("a fork's name is like fix-login: up to 64 letters, digits, - and _, with a letter or digit first, and dots as in a git branch")
	}
	return nil
}

// Named returns a project's fork. Both paths are real. It touches no file.
func Named(stateDir, project, name string) (*Fork, error) {
	if err := CheckName(name); err != nil {
		return nil, hint.Errorf("%q cannot name a fork", name).Hint("%v", err)
	}
	return &Fork{name, project, filepath.Join(folderOf(stateDir, project), name)}, nil
}

func folderOf(stateDir, project string) string {
	project = state.Key(stateDir, project)
	sum := sha256.Sum256([]byte(project))
	name := filepath.Base(project)
	return filepath.Join(stateDir, folder, name[:min(len(name), maxName)]+"-"+hex.EncodeToString(sum[:8]))
}

// List returns a project's forks by name, also those that are not complete.
func List(stateDir, project string) (all []*Fork, err error) {
	entries, err := os.ReadDir(folderOf(stateDir, project))
	if safefs.Missing(err) {
		return nil, nil
	}
	for _, entry := range entries {
		if f, err := Named(stateDir, project, entry.Name()); err == nil && entry.IsDir() {
			all = append(all, f)
		}
	}
	return all, err
}

// Dirs returns the folders of all projects' forks that it can list.
func Dirs(stateDir string) []string {
	dirs, _ := filepath.Glob(filepath.Join(hostpath.QuoteGlob(stateDir), folder, "*", "*"))
	return dirs
}

// Around returns the complete fork whose folder holds a real path, or nil.
func Around(stateDir, path string) *Fork {
	rest, inside := strings.CutPrefix(path, filepath.Join(stateDir, folder)+"/")
	parts := strings.SplitN(rest, "/", 3)
	if !inside || len(parts) < 2 {
		return nil
	}
	f := &Fork{Name: parts[1], Dir: filepath.Join(stateDir, folder, parts[0], parts[1])}
	if f.Project, _ = f.readFormat(); f.Project == "" {
		return nil
	}
	return f
}

// Files is the copy itself.
func (f *Fork) Files() string { return filepath.Join(f.Dir, filesName) }

// Chats is the folder that stands in for an agent's folders of chats.
func (f *Fork) Chats(profile string) string { return filepath.Join(f.Dir, "chats", profile) }

// Branch is where the fork's commits arrive in the project.
func (f *Fork) Branch() string { return refs.ForkBranch + f.Name }

// Complete reports whether the fork exists, and its copy was finished.
func (f *Fork) Complete() (bool, error) {
	project, err := f.readFormat()
	return project != "", err
}

// Made returns when the copy was finished, or zero.
func (f *Fork) Made() time.Time {
	info, err := os.Stat(filepath.Join(f.Dir, formatFile))
	if err != nil {
		return time.Time{}
	}
	return info.ModTime()
}

func (f *Fork) readFormat() (project string, err error) {
	data, err := state.ReadFile(filepath.Join(f.Dir, formatFile), 0, 1<<16)
	if safefs.Missing(err) {
		return "", nil
	} else if err != nil {
		return "", safefs.PathError("read", filepath.Join(f.Dir, formatFile), err)
	}
	first, project, _ := strings.Cut(string(data), "\n")
	if first != formatLine || !filepath.IsAbs(project) {
		return "", hint.Errorf("the fork in %q has the format %.40q, and this nsbox reads %q", f.Dir, first, formatLine).Hint("upgrade nsbox")
	}
	return state.PathOf(f.stateDir(), strings.TrimSuffix(project, "\n")), nil
}

func (f *Fork) stateDir() string { return filepath.Join(f.Dir, "../../..") }
