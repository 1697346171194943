package boxes

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hint"
)

// Share is [Exclude] for an undo that will pause the boxes which are there. It keeps new ones out, and returns those
// that can write the project. It fails with [ErrBusy] if one of them cannot be paused.
func Share(state, project string) (c *Claim, running []Box, err error) {
	if c, err = open(state); err != nil {
		return nil, nil, err
	}
	err = c.lockByte(unix.F_WRLCK, undoBelow(project))
	for folder := project; err == nil && folder != filepath.Dir(folder); {
		folder = filepath.Dir(folder)
		err = c.lockByte(unix.F_RDLCK, undoBelow(folder))
	}
	if errors.Is(err, unix.EAGAIN) {
		err = hint.Default(errUndoing, "run this again when it has finished")
	}
	if err == nil {
		running, err = pausable(state, project)
	}
	if err != nil {
		c.Close()
		return nil, nil, err
	}
	return c, running, nil
}

func pausable(state, project string) ([]Box, error) {
	const fix = "end it, then run the same command again"
	old, err := hasOldBox(project)
	if err != nil {
		return nil, hint.Errorf("%w, and nsbox cannot tell which: %w", ErrBusy, err).Hint(fix)
	}
	if old {
		return nil, hint.Errorf("%w, and it cannot be paused: an older nsbox started it, or it could not be listed", ErrBusy).Hint(fix)
	}
	all, err := List(state)
	all = slices.DeleteFunc(all, func(b Box) bool { return !b.Writes(project) })
	if err == nil && len(all) == 0 {
		return nil, hint.Default(ErrBusy, fix)
	}
	return all, err
}

// hasOldBox looks for a lock that lacks the margin. Asking fcntl would show only one of the locks on a byte.
func hasOldBox(project string) (bool, error) {
	locks, err := os.ReadFile("/proc/locks")
	if err != nil {
		return false, err
	}
	var starts []string
	for folder := project; folder != filepath.Dir(folder); folder = filepath.Dir(folder) {
		starts = append(starts, strconv.FormatInt(offsetOf(folder)+here, 10))
	}
	end := fmt.Sprint(offsetOf(project) + below)
	for line := range strings.Lines(string(locks)) {
		// The fields are a number, the class, ADVISORY, the type, a PID, the file, and the first and the last byte.
		f := strings.Fields(line)
		if len(f) == 8 && f[3] == "READ" && (slices.Contains(starts, f[6]) || f[7] == end) {
			return true, nil
		}
	}
	return false, nil
}
