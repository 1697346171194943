// Package layout merges the mounts that the parts of a plan ask for into one
// list, in which the deeper path wins and each mount remembers its origin.
package layout

import (
	"cmp"
	"os"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Origin is the rule that asked for a mount.
type Origin struct {
	Text string // as --dry-run shows it
	Kind OriginKind
}

// OriginKind marks the origins whose mounts get special treatment.
type OriginKind uint8

// The kinds of origin.
const (
	Other      OriginKind = iota
	UserConfig            // the mount protects nsbox's own config
	Repository            // the mount protects a part of the git repository
	Secrets               // the mount is the masked copy of an env file
	Guarded               // the box writes that folder only through nsbox, so a plain bind of it is read-only
)

// By returns an origin of no special kind.
func By(text string) Origin { return Origin{Text: text} }

func (o Origin) String() string { return o.Text }

// Entry is a mount, and the rule that asked for it.
type Entry struct {
	mounts.Mount
	Origin Origin
}

// Layout is a box's file tree in the making. It adds to the [View] that it holds, and
// [Layout.Arrange] finishes it. The zero value is empty.
type Layout struct{ View }

// View answers what the box has at a path, by the mounts so far. It changes nothing.
type View struct {
	// Home is the mount of the sandbox home: the one host folder where nsbox
	// may make mount points.
	Home mounts.Mount
	// Made lists the host folders that are made before the box starts.
	Made  []string
	Apart string // the folder with the parts of a shared home that are this project's own
	Fork  Fork

	entries []Entry
	at      map[string]int // the entry for each target, pins aside
	last    []Entry        // what hides and pins, applied last
}

// Add adds mounts. One replaces an earlier one at the same target, unless it is
// a link or a plain folder, which only fill gaps.
func (l *Layout) Add(origin Origin, list ...mounts.Mount) {
	if l.at == nil {
		l.at, l.entries = make(map[string]int, 160), make([]Entry, 0, 160)
	}
	for _, m := range list {
		m = l.Fork.apply(m)
		i, taken := l.at[m.Target]
		switch {
		case m.Kind == mounts.KindHidden:
			l.AddLast(origin, m)
		case m.Kind == mounts.KindPinned:
			l.entries = append(l.entries, Entry{m, origin})
		case !taken:
			l.at[m.Target] = len(l.entries)
			l.entries = append(l.entries, Entry{m, origin})
		case m.Kind != mounts.KindSymlink && m.Kind != mounts.KindDir:
			l.entries[i] = Entry{m, origin}
		}
	}
}

// AddEntries is [Layout.Add] for mounts that each have their own origin.
func (l *Layout) AddEntries(list []Entry) {
	for _, e := range list {
		l.Add(e.Origin, e.Mount)
	}
}

// AddLast adds mounts that hide or pin. They come last, in the order given, so no
// deeper mount shows what they hide.
func (l *Layout) AddLast(origin Origin, list ...mounts.Mount) {
	for _, m := range list {
		l.last = append(l.last, Entry{m, origin})
	}
}

// Near reports whether there is an entry at or above a path, and one at or beneath it.
func (v *View) Near(path string) (above, beneath bool) {
	for _, e := range v.entries {
		above = above || hostpath.Within(e.Target, path)
		beneath = beneath || hostpath.Within(path, e.Target)
	}
	return above, beneath
}

// around returns the innermost entry that lies above target.
func (v *View) around(target string) (Entry, bool) {
	for end := strings.LastIndexByte(target, '/'); end > 0; end = strings.LastIndexByte(target[:end], '/') {
		if i, ok := v.at[target[:end]]; ok && v.entries[i].Kind != mounts.KindDir {
			return v.entries[i], true
		}
	}
	return Entry{}, false
}

// showsHost reports whether e is a host path other than the sandbox home.
func (v *View) showsHost(e Entry) bool { return e.Kind == mounts.KindBind && !v.IsHome(e.Mount) }

// IsHome reports whether m is the sandbox home, or a folder of it in its own place.
func (v *View) IsHome(m mounts.Mount) bool {
	rest, inHome := strings.CutPrefix(m.Source, v.Home.Source)
	return inHome && m.Writable && m.Target == v.Home.Target+rest && (rest == "" || rest[0] == '/')
}

// Arrange returns the tree in the order in which it is built.
func (l *Layout) Arrange() (Tree, error) {
	tree := make(Tree, 0, len(l.entries)+len(l.last))
	for _, e := range l.entries {
		needed, err := l.needs(e)
		if err != nil {
			return nil, err
		}
		if needed {
			tree = append(tree, e)
		}
	}
	// A folder comes before what is in it, and a pin after the mount at its path. Sorting
	// small keys is much quicker than moving entries about.
	order := make([]int, len(tree))
	for i, e := range tree {
		rank := 2 * strings.Count(e.Target, "/")
		if e.Kind == mounts.KindPinned {
			rank++
		}
		order[i] = rank*len(tree) + i
	}
	slices.SortFunc(order, cmp.Compare)
	sorted := make(Tree, 0, cap(tree))
	for _, key := range order {
		sorted = append(sorted, tree[key%len(tree)])
	}
	return append(sorted, l.last...), nil
}

// needs reports whether an entry has to be mounted. One that lands in a host folder may not
// be needed, and is an error if its mount point is missing, since nsbox creates nothing there.
func (v *View) needs(e Entry) (bool, error) {
	outer, ok := v.around(e.Target)
	if !ok || !v.showsHost(outer) || e.Kind == mounts.KindPinned {
		return true, nil
	}
	host := outer.Source + e.Target[len(outer.Target):]
	switch {
	case e.Kind == mounts.KindSymlink || e.Kind == mounts.KindDir:
		return false, nil
	case hostpath.Within(v.Fork.Chats, outer.Source), hostpath.Within(v.Apart, outer.Source), slices.Contains(v.Made, host): // it is nsbox's own folder
		return true, nil
	case e.Kind == mounts.KindBind && e.Source == host && e.NoFollow:
		return e.Writable || outer.Writable || e.Devices, nil
	}
	info, err := os.Stat(host)
	switch {
	case e.Optional:
		// A file may be a link to what the box lacks, as resolv.conf often is.
		return err == nil && !info.IsDir(), nil
	case err != nil:
		return false, hint.Errorf("cannot mount at %q (%s), since that would create %q on the host", e.Target, e.Origin, host).
			Hint("create it yourself, or choose a place outside %s", hostpath.Quote(outer.Target))
	}
	return true, nil
}

// Prepend puts text at the start of a file that nsbox writes, or makes that file.
// It leaves alone what the user has mounted there.
func (l *Layout) Prepend(origin Origin, target, text string) {
	if i, ok := l.at[target]; ok && l.entries[i].Kind == mounts.KindFile {
		l.entries[i].Data = text + l.entries[i].Data
	} else if outer, inFolder := l.around(target); !ok && (!inFolder || !l.showsHost(outer)) {
		l.Add(origin, mounts.File(target, text))
	}
}
