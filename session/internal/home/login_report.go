package home

import (
	"bytes"
	"errors"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/words"
)

// report tells what became of the changes that did not reach the other side.
func (w *watcher) report(l watched) (notices []error) {
	record := recordPath(w.dir, l.Path)
	if unix.Rename(record+untoldSuffix, record+asideSuffix) == nil {
		notices = append(notices, hint.Errorf("the box and the host both changed %q, and one version had to give way", l.Source).
			Hint("if you are now logged out, the other is in %s", hostpath.Quote(record+asideSuffix)))
	}
	path := filepath.Join(w.dir, l.Path)
	if stampOf(path) == l.atStart {
		return notices
	}
	if why := whyHeld(l.Copy, path); why != "" {
		notices = append(notices, hint.Errorf("what the box changed in %q does not go back to the host: %s", l.Source, why).
			Hint("to have it everywhere, make that change outside the box"))
	}
	return notices
}

// whyHeld says why the box's copy at path differs from the host's file, or returns "".
func whyHeld(c Copy, path string) string {
	box, err := safefs.ReadFile(safefs.Cwd, path, maxSmall)
	host, _ := safefs.ReadFile(safefs.Cwd, c.Source, maxSmall)
	onHost, inBox := parseMembers(host.Data), parseMembers(box.Data)
	switch {
	case errors.Is(err, unix.EFBIG):
		return "it is over 1 MiB"
	case len(box.Data) == 0 || bytes.Equal(box.Data, host.Data):
		return ""
	case inBox == nil:
		return "it is not a JSON object"
	case len(inBox) == 0:
		return "" // a logout
	case postdated(&box.Stat):
		return "it is dated in the future"
	case refused(box.Data, host.Data, c.Refuse):
		return "it has a kind of login that can supply commands"
	}
	m := merge{Entry: c.Entry}
	if m.object(nil, onHost, onHost, inBox); len(m.held) == 0 {
		return ""
	}
	return words.First(3, m.held) + " could be a command or a server's address"
}
