package home

import (
	"bytes"
	"path/filepath"
	"reflect"
	"slices"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// report returns a notice if the box has changed a login, and the change has not reached the host.
func (w *watcher) report(l watched) []error {
	path, aside := filepath.Join(w.dir, l.Path), recordPath(w.dir, l.Path)+asideSuffix
	if stampOf(path) == l.atStart {
		return nil
	}
	box, _ := safefs.ReadFile(safefs.Cwd, path, maxSmall) // one that is gone is a logout
	host, err := safefs.ReadFile(safefs.Cwd, l.Source, maxSmall)
	inBox, onHost := parseMembers(box.Data), l.shown(parseMembers(host.Data))
	switch differs := !bytes.Equal(box.Data, host.Data) && (inBox == nil || !sameLogin(inBox, onHost)); {
	case differs && err != nil:
		return []error{hint.Errorf("the login that the box made does not go back to %q, and lasts only for this project", l.Source).
			Hint("to have it everywhere, log in outside the box")}
	case differs:
		return []error{hint.Errorf("what the box changed in %q does not go back to the host, since it is no renewal of your login", l.Source).
			Hint("to change your login, log in or out outside the box")}
	case stampOf(aside) != l.aside:
		return []error{hint.Errorf("the box and the host both changed %q, and the box's version gave way", l.Source).
			Hint("if you are now logged out, that version is in %s", hostpath.Quote(aside))}
	}
	return nil
}

// sameLogin ignores what agents write at each start: the time of the write, and an empty file.
func sameLogin(a, b members) bool {
	return !slices.ContainsFunc(namesIn(a, b), func(name string) bool {
		innerA, isA := a[name].(members)
		innerB, isB := b[name].(members)
		if isA && isB {
			return !sameLogin(innerA, innerB)
		}
		return name != "updatedAt" && !reflect.DeepEqual(a[name], b[name])
	})
}
