package layout

import (
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// parents returns the folders between dir and path, outermost first.
func parents(dir, path string) []string {
	var list []string
	for i := len(dir) + 1; i < len(path); i++ {
		if path[i] == '/' {
			list = append(list, path[:i])
		}
	}
	return list
}

// PinParents pins the folders above target in a writable host folder. Otherwise a
// box could rename one, and put its own file where the protected one was.
func (l *Layout) PinParents(origin Origin, target string) {
	if outer, ok := l.around(target); ok && outer.Writable && l.showsHost(outer) {
		for _, dir := range parents(outer.Target, target) {
			pin := Entry{mounts.Mount{Kind: mounts.KindPinned, Target: dir}, origin}
			if !slices.ContainsFunc(l.entries, func(e Entry) bool { return e.Mount == pin.Mount }) {
				l.entries = append(l.entries, pin)
			}
		}
	}
}

// places returns the binds through which the box sees the host's real path, or parts of it. A path
// in the project stands for the same path in its fork, if there is one.
func (v *View) places(real string) []mounts.Mount { return v.placesOnHost(v.Fork.OnHost(real)) }

func (v *View) placesOnHost(real string) (list []mounts.Mount) {
	for _, e := range v.entries {
		switch {
		case !v.showsHost(e):
		case v.Fork.holds(e.Source) && !v.Fork.holds(real): // the fork is the one part of the state that a box has
		case hostpath.Within(real, e.Source):
			list = append(list, e.Mount)
		case hostpath.Within(e.Source, real):
			target := e.Target + real[len(e.Source):]
			if outer, _ := v.around(target); outer == e {
				list = append(list, mounts.Mount{Source: real, Target: target, Writable: e.Writable, NoFollow: true})
			}
		}
	}
	return list
}

// Hide hides the host's real path wherever the box would see it.
func (l *Layout) Hide(origin Origin, real string) {
	for _, m := range l.places(real) {
		l.hideTarget(origin, m.Target)
	}
}

func (l *Layout) hideTarget(origin Origin, target string) {
	l.PinParents(origin, target)
	l.AddLast(origin, mounts.Mount{Kind: mounts.KindHidden, Target: target})
}

// Places returns the paths at which the box sees a file of the host's, or of the fork.
func (v *View) Places(host string) (targets []string) {
	for _, m := range v.placesOnHost(host) {
		if !v.Hides(m.Target) {
			targets = append(targets, m.Target)
		}
	}
	return targets
}

// MakeReadOnly makes the host's real path read-only wherever the box could write it.
func (l *Layout) MakeReadOnly(origin Origin, real string) {
	for _, m := range l.places(real) {
		if m.Writable {
			m.Writable = false
			l.PinParents(origin, m.Target)
			l.Add(origin, m)
		}
	}
}

// Pin keeps the box from removing or replacing the host's real path, which may be a link.
func (l *Layout) Pin(origin Origin, real string) {
	for _, m := range l.places(real) {
		if m.Writable {
			l.PinParents(origin, m.Target)
			l.Add(origin, mounts.Mount{Kind: mounts.KindPinned, Target: m.Target})
		}
	}
}

// ReadOnlyParents makes a write beside target fail where it would otherwise land in
// the sandbox home or /tmp, and seem to vanish. It spares the folders that
// writable names.
func (l *Layout) ReadOnlyParents(origin Origin, target string, writable func(dir string) bool) {
	for _, dir := range parents("", target) {
		outer, ok := l.around(dir)
		_, taken := l.at[dir]
		if ok && !taken && outer.Writable && !l.showsHost(outer) && !writable(dir) {
			l.Add(origin, mounts.Mount{Kind: mounts.KindTmpfs, Target: dir})
		}
	}
}

// Guard gives a git directory a mount of its own wherever the box could write it, so that nsbox can serve it. A bind
// of a part of it would get around that, and so becomes read-only, unless it is a checkout that merely lies there.
func (l *Layout) Guard(origin Origin, real string, isCheckout func(source string) bool) {
	for _, m := range l.places(real) {
		if m.Writable && m.Source == real {
			l.PinParents(origin, m.Target)
			l.Add(origin, m)
		} else if m.Writable && !isCheckout(m.Source) {
			m.Writable = false
			l.Add(Origin{origin.Text, Repository}, m)
		}
	}
}

// Shows reports whether the box sees the whole of the host's real path.
func (v *View) Shows(real string) bool {
	return slices.ContainsFunc(v.places(real), func(m mounts.Mount) bool { return m.Source == v.Fork.OnHost(real) })
}
