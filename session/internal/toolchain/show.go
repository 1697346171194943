package toolchain

import (
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/allowlist"
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const usrBin = "/usr/bin"

// Every box has these folders of the system, in allowlist mode too.
var systemFolders = []string{"/bin", "/sbin", "/lib", "/lib64", usrBin, "/usr/lib", "/usr/lib64", "/etc/alternatives"}

// mountList collects mounts, and knows which of the host's paths the box sees so far.
type mountList struct {
	hostFiles
	programs *allowlist.Programs // nil outside allowlist mode

	mounts []Mount
	bound  map[string]bool // host paths that the box sees at the same path
	done   map[task]bool
}

// task names work that is done only once, such as showing one install.
type task struct{ verb, object string }

// visible reports whether the box sees the host's real path so far.
func (l *mountList) visible(real string) bool {
	if l.programs == nil && hostpath.Within("/usr", real) || hostpath.WithinAny(systemFolders, real) {
		return true
	}
	for ; len(real) > 1; real = real[:strings.LastIndexByte(real, '/')] {
		if l.bound[real] {
			return true
		}
	}
	return false
}

// Shows reports whether a real path lies among the programs that the box sees.
// The box cannot write there, even if it has only the programs of that folder.
func (l *mountList) Shows(real string) bool {
	return l.hasPrograms(filepath.Dir(real)) || l.visible(real)
}

// hasPrograms reports whether the box has a folder, or at least the programs in it.
func (l *mountList) hasPrograms(dir string) bool {
	return l.visible(dir) || l.done[task{"programs", dir}]
}

// show mounts a path, and recreates the links on the way to it. It returns false if the path
// does not exist or may not be shown.
func (l *mountList) show(path, reason string) bool {
	p, err := l.host.Resolver.Resolve(path)
	if err != nil || !l.bind(p, reason) {
		return false
	}
	l.showLinks(p, reason)
	return true
}

// bind mounts the real path, unless the box sees it already.
func (l *mountList) bind(p hostpath.Path, reason string) bool {
	if l.visible(p.Real) {
		return true
	}
	if !l.mountable(p) {
		return false
	}
	l.bound[p.Real] = true
	l.mounts = append(l.mounts, Mount{mounts.Mount{Source: p.Real, Target: p.Real, NoFollow: true}, reason})
	return true
}

// showLinks recreates the links through which a path was resolved.
func (l *mountList) showLinks(p hostpath.Path, reason string) {
	for _, link := range p.Links {
		if !l.visible(link.Target) && l.first("link", link.Target) {
			l.mounts = append(l.mounts, Mount{link, reason})
		}
	}
}

// first reports whether this is the first call for a task.
func (l *mountList) first(verb, object string) bool {
	if l.done[task{verb, object}] {
		return false
	}
	l.done[task{verb, object}] = true
	return true
}

// needed reports whether a mount changes what the box sees. A mount inside a folder that was
// shown later is not needed, unless it hides something there.
func (l *mountList) needed(m Mount) bool {
	inVisibleFolder := l.visible(filepath.Dir(m.Target))
	if m.Reason == Filtered || m.Reason == covered {
		return inVisibleFolder // elsewhere there is nothing to hide
	}
	return !inVisibleFolder
}

// showSettings puts a file of the home at its place in the box's home.
func (l *mountList) showSettings(name, reason string) {
	p, err := l.host.Resolver.Resolve(l.home + "/" + name)
	if err == nil && l.first("settings", name) && l.mountable(p) {
		m := Mount{Reason: reason}
		m.Source, m.Target, m.NoFollow = p.Real, filepath.Join(l.host.BoxHome, name), true
		l.mounts = append(l.mounts, m)
	}
}
