package session

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Each read-only path takes a mount, and so does each folder above it.
const (
	maxUnrecorded      = 200
	maxUnrecordedDepth = 8
)

// protectUnrecorded keeps a box from destroying what undo could not bring back. What the snapshot of a folder
// lacks becomes a request. Unless the user says yes, it is read-only in the plan of the start or the grant.
func protectUnrecorded(ctx context.Context, live *liveBox, w *plan.Widening, folder string, leftOut []tree.Omission) error {
	p, inbox := w.Plan, live.inbox
	leftOut = slices.DeleteFunc(slices.Clone(leftOut), func(o tree.Omission) bool { return !couldBeLost(p, folder, o) })
	if len(leftOut) == 0 || p.Fork != nil { // the project has all that a fork began with
		return nil
	}
	var list []requests.Request
	paths := map[string]string{}
	for _, o := range enclosing(leftOut) {
		path := filepath.Join(folder, o.Path)
		subject := strings.TrimPrefix(path, p.Project.Path+"/")
		r := requests.New(requests.Request{Kind: requests.Unrecorded, Subject: subject,
			Text: fmt.Sprintf("%q is read-only, since the snapshot lacks it (%v); a write to it could not be undone", subject, o.Reason)})
		if paths[r.ID] = path; inbox.add(ctx, r) {
			list = append(list, r)
		}
	}
	if live.hasStarted() {
		list = nil // the terminal is the box's, so nsbox allow asks
	}
	if err := inbox.askAbout(ctx, list); errors.As(err, new(Interrupted)) {
		return err
	} else if err != nil {
		inbox.log.Say(inbox.nameWaiting("read-only, since the snapshot lacks it:", list))
	}
	state := inbox.answers()
	maps.DeleteFunc(paths, func(id, _ string) bool { return state(id) == requests.Allowed })
	err := w.MakeReadOnly(slices.Sorted(maps.Values(paths)))
	if err == nil && !live.hasStarted() {
		live.current.Store(w.Plan)
	}
	return err
}

// couldBeLost reports whether a box could destroy something of value that a snapshot left out.
func couldBeLost(p *plan.Plan, folder string, o tree.Omission) bool {
	if o.Reason != tree.TooLarge && o.Reason != tree.Unreadable && o.Reason != tree.TooDeep {
		return false
	}
	path := filepath.Join(folder, o.Path)
	var st unix.Stat_t
	// A box cannot empty another user's closed folder, such as the data of a container's database.
	isOthers := unix.Lstat(path, &st) == nil && st.Mode&unix.S_IFMT == unix.S_IFDIR && int(st.Uid) != os.Geteuid()
	return !isOthers && p.CanWrite(path)
}

// enclosing returns some omissions, with folders in the place of those that are too deep or too many.
func enclosing(all []tree.Omission) (fewer []tree.Omission) {
	for depth := maxUnrecordedDepth; depth > 0 && (fewer == nil || len(fewer) > maxUnrecorded); depth-- {
		fewer = nil
		for _, o := range all {
			names := strings.SplitN(o.Path, "/", depth+1)
			o.Path = filepath.Join(names[:min(len(names), depth)]...)
			if len(fewer) == 0 || fewer[len(fewer)-1].Path != o.Path {
				fewer = append(fewer, o)
			}
		}
	}
	return fewer
}
