package allowlist

import (
	"path"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
)

var binFolders = []string{binDir, "/bin", "/usr/sbin", "/sbin"}

// systemFolders belong to the distribution. A link is followed only within them. One that
// led to a folder which a box can write would let that box choose what the next box sees.
var systemFolders = []string{
	binDir, "/bin", "/usr/sbin", "/sbin", "/etc/alternatives",
	"/usr/lib", "/usr/lib64", "/lib", "/lib64", "/usr/libexec", "/usr/share",
}

// search is the state of one call of Add.
type search struct {
	*Programs
	usrBin  folder
	wanted  string // the caller's name that is being added
	missing []Missing
	buf     [headSize]byte
}

func (s *search) add(name string) {
	if s.real[name] != "" {
		return
	}
	target := binDir + "/" + name
	real := target
	head, ok := s.usrBin.head(name, s.buf[:])
	if !ok {
		real, head = s.find(name)
		if real == "" {
			s.missing = append(s.missing, Missing{name, s.wanted})
			return
		}
	}
	s.real[name] = real
	script := parseShebang(head)
	if ok || slices.Contains(binFolders, path.Dir(real)) {
		// The file is bound under this name only, so allowing sh does not add dash, and allowing ls does not add busybox.
		s.bin = append(s.bin, mounts.ReadOnly(real, target))
	} else {
		s.bin = append(s.bin, mounts.Symlink(real, target))
		s.satisfy(packageOf(real))
	}
	s.satisfy(needsOf(name))
	s.addInterpreter(script.Path)
	s.addInterpreter(script.Command)
}

func (s *search) satisfy(n needs) {
	for _, name := range n.programs {
		s.add(name)
	}
	for _, dir := range n.data {
		if !slices.Contains(s.data, dir) {
			s.data = append(s.data, dir)
		}
	}
	s.helpers = append(s.helpers, n.helpers...)
}

func (s *search) addInterpreter(program string) {
	switch dir, name := path.Split(program); {
	case name == "":
	case dir == "" || dir == "/usr/bin/" || dir == "/bin/":
		s.add(name)
	case strings.HasPrefix(dir, "/usr/lib/") && s.resolve(program) != "":
		s.helpers = append(s.helpers, program)
	default:
		s.missing = append(s.missing, Missing{program, s.wanted})
	}
}

// find returns the real path and the first bytes of a program that is not a
// plain file in /usr/bin.
func (s *search) find(name string) (string, []byte) {
	for _, dir := range binFolders {
		if real := s.resolve(dir + "/" + name); real != "" {
			if head, ok := s.usrBin.head(s.short(real), s.buf[:]); ok {
				return real, head
			}
		}
	}
	return "", nil
}

// resolve follows links within systemFolders, or returns "".
func (s *search) resolve(rest string) string {
	at := "/"
	for links := 0; rest != ""; {
		var name string
		name, rest, _ = strings.Cut(rest, "/")
		next := path.Join(at, name)
		if next == at || s.plain[next] {
			at = next
			continue
		}
		if !inSystem(next) {
			return ""
		}
		link, exists := s.usrBin.readLink(s.short(next))
		if !exists {
			return ""
		}
		if link == "" {
			at, s.plain[next] = next, true
			continue
		}
		if links++; links > 40 { // the kernel's limit
			return ""
		}
		if path.IsAbs(link) {
			at = "/"
		}
		rest = link + "/" + rest
	}
	return at
}

// short returns a path in /usr/bin as a name relative to usrBin, which the kernel looks up faster.
func (s *search) short(file string) string {
	if name, ok := strings.CutPrefix(file, binDir+"/"); ok {
		return name
	}
	return s.root + file
}

func inSystem(file string) bool {
	return file == "/" || file == "/usr" || file == "/etc" || slices.ContainsFunc(systemFolders, func(dir string) bool {
		return strings.HasPrefix(file+"/", dir+"/")
	})
}
