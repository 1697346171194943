package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
)

const binDir = "/usr/bin"

// Programs builds a /usr whose bin folder holds only chosen programs. The zero
// value holds none. It is not safe for concurrent use.
//
// Leaving a program out only hides it: a box can still run what it writes, and
// the helpers in /usr/lib, unless the kernel limits it to [Programs.Executables].
type Programs struct {
	root    string            // stands for the host's / in tests
	real    map[string]string // name in /usr/bin → the host's file
	plain   map[string]bool   // host paths known not to be links
	bin     []mounts.Mount    // the content of /usr/bin
	data    []string          // folders of /usr that these programs read
	helpers []string          // files and folders whose programs these run
}

// Missing is a program that the system does not have.
type Missing struct {
	Name string // a name, or the path in a script's first line
	For  string // the name given to Add: Name itself, or a program that needs it
}

// Add puts the system's programs of these names in /usr/bin, with the
// interpreters, helpers and data that they need. It looks in /usr/bin, /bin,
// /usr/sbin and /sbin, and follows links as far as they stay in the system's
// own folders. It returns what it did not find there, which [Programs.Link]
// can supply. After an error, nothing was added.
func (p *Programs) Add(names ...string) ([]Missing, error) {
	for _, name := range names {
		if err := checkProgramName(name); err != nil {
			return nil, err
		}
	}
	p.grow(len(names))
	s := search{Programs: p, usrBin: openFolder(p.root + binDir)}
	defer s.usrBin.close()
	for _, s.wanted = range names {
		s.add(s.wanted)
	}
	return s.missing, nil
}

// Link makes name in /usr/bin lead to a program outside the system's folders,
// such as a node in the user's home. The caller mounts that program and what it
// needs, at the host's paths. Link replaces what Add found for the name.
func (p *Programs) Link(name, program string) error {
	if err := checkProgramName(name); err != nil {
		return err
	}
	if !path.IsAbs(program) || program == binDir+"/"+name {
		return hint.Errorf("cannot link %q to %q", name, program).Hint("give the absolute path of another file")
	}
	p.grow(1)
	link := mounts.Symlink(program, binDir+"/"+name)
	if p.real[name] != "" {
		p.bin = slices.DeleteFunc(p.bin, func(m mounts.Mount) bool { return m.Target == link.Target })
	}
	p.real[name], p.bin = program, append(p.bin, link)
	return nil
}

func (p *Programs) grow(n int) {
	if p.real == nil {
		p.real, p.plain = make(map[string]string, n), map[string]bool{}
	}
	p.bin = slices.Grow(p.bin, n)
}

func checkProgramName(name string) error {
	if name == "" || name == "." || name == ".." || len(name) > 255 || strings.ContainsAny(name, "/\x00") {
		return hint.Errorf("%q is not the name of a program", name).Hint("give the name alone, such as make, with its folder on PATH")
	}
	return nil
}

// Mounts returns base, which is usually [mounts.System], with its /usr, /bin
// and /sbin replaced by the libraries, shared data and chosen programs. /bin
// becomes a link to /usr/bin, also on a host that keeps them apart.
func (p *Programs) Mounts(base []mounts.Mount) []mounts.Mount {
	list := make([]mounts.Mount, 0, len(base)+len(sharedData)+len(p.data)+len(p.bin)+2)
	for _, m := range base {
		if m.Target != "/usr" && m.Target != "/bin" && m.Target != "/sbin" {
			list = append(list, m)
		}
	}
	list = append(list, mounts.Symlink("usr/bin", "/bin"), mounts.Mount{Kind: mounts.KindDir, Target: binDir})
	for _, dir := range slices.Concat(sharedData, p.data) {
		switch link, exists := noFolder.readLink(p.root + dir); {
		case link == "lib": // Arch's /usr/lib64
			list = append(list, mounts.Symlink(link, dir))
		case exists:
			list = append(list, mounts.Mount{Source: dir, Target: dir, Optional: link != ""})
		}
	}
	return append(list, p.bin...)
}

// Executables returns the paths in the box that the kernel has to let it
// execute: the programs, their interpreters and ELF loaders, and the folders
// that hold their helpers. It reads each program again.
func (p *Programs) Executables() []string {
	var list []string
	for name, real := range p.real {
		list = append(list, binDir+"/"+name)
		if in, err := ReadInterpreter(p.root + real); err == nil && in.Loader {
			list = append(list, in.Path)
		}
	}
	list = append(list, p.helpers...)
	slices.Sort(list)
	return slices.DeleteFunc(slices.Compact(list), func(file string) bool {
		if path.Dir(file) == binDir {
			return false
		}
		_, exists := noFolder.readLink(p.root + file)
		return !exists
	})
}
