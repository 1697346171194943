package boxes

import (
	"errors"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
)

// ErrBusy means that a box is running in the project, in a folder of it, or in
// a folder that holds it.
var ErrBusy = errors.New("a box is running in this project")

var errUndoing = errors.New("another nsbox undo is restoring this project")

// Exclude keeps new boxes and other undos out of the project, and never waits. It returns the boxes that can
// already write there, for the caller to pause. It fails with [ErrBusy] if [List] lacks one of them.
func Exclude(state, project string) (c *Claim, running []Box, err error) {
	if c, err = open(state); err != nil {
		return nil, nil, err
	}
	// A write lock lets exactly one of two undos in a project go on.
	if err = c.lock(undoRole, unix.F_WRLCK, project); err == nil {
		err = c.checkFree(undoRole, project)
	}
	if errors.Is(err, unix.EAGAIN) {
		err = hint.Default(errUndoing, "run this again when it has finished")
	}
	if err == nil {
		running, err = c.pausable(state, project)
	}
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, running, nil
}

func (c *Claim) pausable(state, project string) ([]Box, error) {
	if c.checkFree(unlistedRole, project) == nil {
		if c.checkFree(boxRole, project) == nil {
			return nil, nil
		}
		all, err := List(state)
		all = slices.DeleteFunc(all, func(b Box) bool { return !b.Writes(project) })
		if err != nil || len(all) > 0 || c.checkFree(boxRole, project) == nil { // the last box may just have ended
			return all, err
		}
	}
	return nil, hint.Errorf("%w, and it cannot be paused, since it is not listed", ErrBusy).Hint("end it, then run the same command again")
}

// Undoing reports whether an undo is at work in, above or beneath one of the real folders.
func Undoing(state string, folders []string) bool {
	c, err := open(state)
	if err != nil {
		return false
	}
	defer c.Close()
	return slices.ContainsFunc(folders, func(folder string) bool { return errors.Is(c.checkFree(undoRole, folder), unix.EAGAIN) })
}
