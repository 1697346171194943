package config

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Restriction is a value in a project's file that narrows the box. The agent can edit or
// delete that file, so the state folder keeps each restriction until the user lifts it.
type Restriction struct {
	Dir    string `json:"dir"` // of the file; in a record it is relative to the record's own folder
	Preset string `json:"preset,omitempty"`
	Name   string `json:"name"`
	Value  string `json:"value"`
}

// Path returns the file that had the restriction.
func (r Restriction) Path() string { return filepath.Join(r.Dir, ProjectFile) }

func (r Restriction) String() string {
	return fmt.Sprintf("%s = %q", fullKey(r.Preset, r.Name), r.Value)
}

// restrictions is a set.
type restrictions map[Restriction]bool

func (set restrictions) sorted() []Restriction {
	return slices.SortedFunc(maps.Keys(set), func(a, b Restriction) int {
		return cmp.Or(cmp.Compare(a.Dir, b.Dir), cmp.Compare(a.Preset, b.Preset), cmp.Compare(a.Name, b.Name), cmp.Compare(a.Value, b.Value))
	})
}

// restricts reports whether a box would get more without this value than with it.
func restricts(name, value string, beneath Settings) bool {
	value, others := strings.TrimSpace(value), beneath[name].texts
	switch name {
	case Hide.Name:
		return !strings.HasPrefix(value, "!")
	case Reveal.Name:
		return strings.HasPrefix(value, "!")
	case RO.Name: // in the project, which is otherwise writable
		return filepath.IsLocal(strings.TrimPrefix(value, "?")) && !strings.ContainsAny(value, "~:")
	case Secret.Name: // an agent's own key, which otherwise enters the box
		return value != "GH_TOKEN" && !strings.Contains(value, ":")
	case Bin.Name: // the first program turns the allowlist on
		return others == nil
	case Publish.Name: // the first port ends the publishing of all
		return others == nil || value == Publish.alone && others[0] != Publish.alone
	}
	spec := find(name, Anywhere)
	return spec != nil && spec.Shape != List && spec.isStricter != nil && spec.isStricter(value, beneath)
}

// keep adds a layer to the section for each recorded restriction that its file has lost.
func (p *Project) keep(s *Section, preset string, inForce Settings) error {
	for _, r := range p.earlier {
		if _, present := s.values[r]; present || r.Preset != preset || !restricts(r.Name, r.Value, inForce) {
			continue
		}
		value := r.Value
		if r.Name == RO.Name {
			value = "?" + strings.TrimPrefix(value, "?") // the path may have gone with the file
		}
		l := &Layer{Settings: Settings{}, File: &File{Path: r.Path(), FromProject: true}, Dir: r.Dir, Preset: preset}
		if err := l.Set(r.Name, value, "kept from "+r.Path()); err != nil {
			return err
		}
		if find(r.Name, Anywhere).Shape != List {
			maps.Copy(inForce, l.Settings) // of two earlier values, the stricter holds
		}
		s.Layers, s.Kept = append(s.Layers, l), append(s.Kept, r)
	}
	return nil
}

// isAsNarrow reports whether each restriction of a trusted version is still in the file or in a
// record. The user may have trusted a key only because the same version had net = "none".
func (p *Project) isAsNarrow(l wideningLayer, version *File) bool {
	now := maps.Clone(l.beneath)
	maps.Copy(now, l.Settings)
	for _, preset := range []string{"", l.Preset} {
		for name, given := range version.Tables[preset] {
			inFile := slices.Sorted(slices.Values(l.File.Tables[preset][name].texts))
			for _, value := range given.texts {
				_, present := slices.BinarySearch(inFile, value)
				if !present && restricts(name, value, now) && !slices.Contains(p.earlier, Restriction{l.Dir, preset, name, value}) {
					return false
				}
			}
		}
	}
	return true
}

// folders returns the folders whose records count: the project, and those above it in the repository.
func (p *Project) folders() (all []string) {
	for dir := p.Dir; dir != "" && dir != "/" && hostpath.Within(p.Top, dir); dir = filepath.Dir(dir) {
		all = append(all, dir)
	}
	return all
}

// recordPath returns the file of a folder's restrictions. It stays the same when the project is moved.
func (p *Project) recordPath(folder string) string {
	return filepath.Join(p.StateDir, "restrictions", state.ProjectName(state.Key(p.StateDir, folder))+".json")
}

// recorded returns the restrictions in the records of these folders.
func (p *Project) recorded(folders ...string) (restrictions, error) {
	all := restrictions{}
	for _, folder := range folders {
		var list []Restriction
		path := p.recordPath(folder)
		data, err := read(path, unix.O_NOFOLLOW, maxRecordSize)
		if err == nil && data != nil {
			err = json.Unmarshal(data, &list)
		}
		if err != nil {
			return nil, hint.Errorf("cannot read %s: %v", path, err).Hint("remove it, and check that %s still has your restrictions", ProjectFile)
		}
		for _, r := range list {
			r.Dir = filepath.Join(folder, r.Dir)
			all[r] = true
		}
	}
	return all, nil
}

// Remember records the restrictions that the files set now. It skips an untrusted section, since a
// value such as bin = "curl" both restricts and widens. Lift says that the user has just trusted
// every section, and agreed to drop the restrictions that the files no longer have.
func (p *Project) Remember(ctx context.Context, lift bool) error {
	var now []Restriction
	for _, s := range p.Sections {
		for r, restricts := range s.values {
			if restricts && (lift || len(s.Untrusted) == 0) {
				now = append(now, r)
			}
		}
	}
	if len(now) == 0 && !lift {
		return nil
	}
	unlock, err := state.LockFolder(ctx, filepath.Dir(p.recordPath(p.Dir)))
	if err != nil {
		return err
	}
	defer unlock()
	for _, folder := range p.folders() {
		before, err := p.recorded(folder)
		if err != nil {
			return err
		}
		after := maps.Clone(before)
		for _, r := range p.earlier {
			if s := p.Sections[r.Preset]; lift && s != nil {
				if _, present := s.values[r]; !present {
					delete(after, r)
				}
			}
		}
		// A folder's record also has the restrictions of the files above it, since a box
		// could cut those files off by making the folder a repository.
		for _, r := range now {
			if hostpath.Within(r.Dir, folder) {
				after[r] = true
			}
		}
		if !maps.Equal(before, after) {
			if err := p.record(folder, after.sorted()); err != nil {
				return err
			}
		}
	}
	return nil
}

func (p *Project) record(folder string, list []Restriction) error {
	for i := range list {
		list[i].Dir, _ = filepath.Rel(folder, list[i].Dir) // both are absolute
	}
	data, _ := json.Marshal(list) // strings cannot fail
	if len(data) > maxRecordSize {
		return hint.Errorf("the restrictions of %q take over 16 MiB", folder).Hint("shorten %s, and run nsbox trust", ProjectFile)
	}
	return state.WriteFile(p.recordPath(folder), data)
}
