package layout

import (
	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// Fork puts a copy in the place of the project. The zero value does nothing.
type Fork struct {
	Project string
	Files   string // the copy
	Chats   string // holds the fork's other folders that a box gets
}

// OnHost returns the host's path that a box is shown for a real one.
func (f Fork) OnHost(real string) string {
	if hostpath.Within(f.Project, real) {
		return f.Files + real[len(f.Project):]
	}
	return real
}

// InBox is the reverse of [Fork.OnHost].
func (f Fork) InBox(host string) string { return Fork{Project: f.Files, Files: f.Project}.OnHost(host) }

// apply redirects a bind of any part of the project, whichever rule asked for it.
func (f Fork) apply(m mounts.Mount) mounts.Mount {
	if m.Kind == mounts.KindBind && hostpath.Within(f.Project, m.Source) {
		m.Source, m.NoFollow = f.OnHost(m.Source), true
	}
	return m
}

func (f Fork) holds(real string) bool {
	return hostpath.Within(f.Files, real) || hostpath.Within(f.Chats, real)
}

// HideOriginal hides the project where a folder above it is mounted at another place.
func (l *Layout) HideOriginal(origin Origin) {
	for _, m := range l.placesOnHost(l.Fork.Project) {
		if m.Target != l.Fork.Project {
			l.hideTarget(origin, m.Target)
		}
	}
}
