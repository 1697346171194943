package layout

import (
	"errors"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/envfile"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// When a file is replaced outside, as an editor does on saving, the kernel takes
// its mount from the box. So the supervisor watches for that, and mounts again.

// Watched returns the names to watch, by a path that leads to their folder wherever that has moved.
func (set *Protected) Watched() map[string][]string {
	names := map[string][]string{}
	for _, p := range set.points {
		if p.coverable {
			folder := safefs.ProcPath(p.folder) + "/"
			names[folder] = append(names[folder], p.name())
		}
	}
	return names
}

// Stale reports whether a file has lost its mount, or a masked one has been edited,
// since the last [CoverAgain].
func (set *Protected) Stale() bool {
	return slices.ContainsFunc(set.points, func(p point) bool {
		replaced, edited := p.compare()
		return replaced || edited
	})
}

func (p *point) compare() (replaced, edited bool) {
	if !p.coverable {
		return false, false
	}
	id, st := statAt(p.folder, p.name())
	return id != fileID{} && id != p.id, id == p.id && p.Origin.Kind == Secrets && st.Ctim != p.changed
}

// Replaced is a protected path that the box had without its mount.
type Replaced struct {
	Path   string // in the box
	Hidden bool   // and otherwise read-only
	Err    error  // why it is still open
}

// CoverAgain calls mount for each stale file that the tree still protects. The box must
// be paused. One replacement is returned only once.
func CoverAgain(all []*Protected, tree Tree, mount func(...mounts.Mount) error) (list []Replaced) {
	for _, set := range all {
		for i := range set.points {
			p := &set.points[i]
			replaced, edited := p.compare()
			if !replaced && !edited {
				continue
			}
			isDone := slices.ContainsFunc(list, func(r Replaced) bool { return r.Path == p.Target })
			e := tree.Deciding(p.Target)
			shown, err := p.shown, p.checkSource(all)
			if opened := p.reopen(); isDone || e == nil || e.Mount != p.Mount || errors.Is(opened, unix.ENOENT) {
				continue
			}
			if err == nil && (replaced || p.shown != shown) {
				err = mount(p.cover())
			}
			if replaced {
				list = append(list, Replaced{p.Target, p.Kind == mounts.KindHidden, err})
			}
		}
	}
	return list
}

// reopen takes the file that is there now for the protected one.
func (p *point) reopen() error {
	fd, err := safefs.Open(p.folder, p.name(), safefs.AsIs)
	if err != nil {
		return err
	}
	id, st := statAt(fd, "")
	if id != p.id && !hasName(p.former) {
		p.former, p.fd = p.fd, p.former
	}
	unix.Close(p.fd)
	p.fd, p.id, p.changed = fd, id, st.Ctim
	if p.Origin.Kind == Secrets {
		file, _ := envfile.Read(p.folder, p.name()) // a folder gets no mask
		p.shown = file.Masked
	}
	return nil
}

// cover returns the mount for the file, whose folder the box may have renamed.
func (p *point) cover() mounts.Mount {
	m := p.Mount
	m.Data, m.NoFollow = p.shown, m.Kind == mounts.KindBind
	folder, _ := os.Readlink(safefs.ProcPath(p.folder)) // without it, the folder is where it was
	if rest, ok := strings.CutPrefix(folder+"/", p.around.Source+"/"); ok && m.Kind == mounts.KindHidden {
		m.Target = p.around.Target + "/" + rest + p.name()
	}
	return m
}

// checkSource refuses to bind a read-only file again if that could show a hidden one. With
// --nested, the box can move a hidden file to the read-only file's path.
func (p *point) checkSource(all []*Protected) error {
	if p.Kind != mounts.KindBind {
		return nil
	}
	id, st := statAt(p.folder, p.name())
	if byPath, _ := statAt(safefs.Cwd, p.path); st.Mode&unix.S_IFMT != unix.S_IFREG || byPath != id {
		return errors.New("it is no longer a plain file in the same folder")
	}
	isHidden := func(q point) bool { return q.Kind == mounts.KindHidden && q.id == id }
	if slices.ContainsFunc(all, func(set *Protected) bool { return slices.ContainsFunc(set.points, isHidden) }) {
		return errors.New("a hidden file has taken its place")
	}
	return nil
}
