package snapshot

import (
	"strings"

	"golang.org/x/sys/unix"
)

// A cursor holds the folders from the project's root down to one, open and writable.
// A folder gets its permissions back when the cursor leaves it.
type cursor struct {
	root  int
	steps []step
}

type step struct {
	name   string
	fd     int
	revoke func()
}

// parentOf moves to the folder that holds path, and returns it with path's last name.
func (c *cursor) parentOf(path string) (dir int, name string, err error) {
	names := strings.Split("./"+path, "/")
	names, name = names[:len(names)-1], names[len(names)-1]
	shared := 0
	for shared < min(len(names), len(c.steps)) && c.steps[shared].name == names[shared] {
		shared++
	}
	c.leave(shared)
	for _, next := range names[shared:] {
		fd := c.root
		if len(c.steps) > 0 {
			if fd, err = openAt(c.steps[len(c.steps)-1].fd, next, pathFlags, 0); err != nil {
				return -1, "", err
			}
		}
		var st unix.Stat_t
		revoke := func() {}
		if unix.Fstat(fd, &st) == nil {
			revoke = grant(fd, st.Mode, 0o700)
		}
		c.steps = append(c.steps, step{next, fd, revoke})
	}
	return c.steps[len(c.steps)-1].fd, name, nil
}

// leave goes up until depth folders are open.
func (c *cursor) leave(depth int) {
	for i := len(c.steps) - 1; i >= depth; i-- {
		c.steps[i].revoke()
		if i > 0 {
			unix.Close(c.steps[i].fd)
		}
	}
	c.steps = c.steps[:depth]
}
