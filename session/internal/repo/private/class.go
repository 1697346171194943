package private

import (
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// A class says what becomes of a file that the box writes in its git directory.
type class uint8

// Those from ref on arrive by their content.
const (
	own       class = iota // hooks and unknown names, which last for the project and stay in its boxes
	passing                // locks, reflogs and caches, which go with the session
	object                 // git, or the hash of an LFS file, vouches for each
	ref                    // arrives by its value
	config                 // its harmless keys arrive
	index                  // arrives if it leads git into no repository of the box's
	tie                    // joins a worktree's record to its folder and its repository
	operation              // of an unfinished merge, rebase or bisection; it goes with HEAD
	plain                  // arrives unless the user has changed it too
)

// hostFolder is where a private repository shows the host's objects, read-only.
const hostFolder = "nsbox-host"

var classes = map[class][]string{
	passing: {hostFolder, "logs", "lfs", "info/refs", "gc.pid", "gc.log", "packed-refs.new", "fsmonitor--daemon", "fsmonitor--daemon.ipc", "objects/info"},
	object:  {"objects", "lfs/objects"},
	ref:     {"HEAD", "refs", "packed-refs", "reftable", "logs/refs/stash"},
	config:  {"config", "config.worktree"},
	index:   {"index"},
	tie:     {"commondir", "gitdir"},
	operation: {
		"rebase-merge", "rebase-apply", "sequencer", "AUTO_MERGE", "CHERRY_PICK_HEAD", "REBASE_HEAD", "REVERT_HEAD", "SQUASH_MSG",
		"MERGE_AUTOSTASH", "MERGE_HEAD", "MERGE_MODE", "MERGE_MSG", "MERGE_RR", "BISECT_ANCESTORS_OK", "BISECT_EXPECTED_REV",
		"BISECT_FIRST_PARENT", "BISECT_HEAD", "BISECT_LOG", "BISECT_NAMES", "BISECT_RUN", "BISECT_START", "BISECT_TERMS",
	},
	plain: {"COMMIT_EDITMSG", "FETCH_HEAD", "ORIG_HEAD", "description", "locked", "shallow", "info/exclude", "info/sparse-checkout"},
}

// classOf goes by the longest entry of the table that is the path, or a folder above it.
func classOf(path string) class {
	switch {
	case strings.HasSuffix(path, ".lock") || strings.HasPrefix(path, safefs.TempPrefix):
		return passing
	case strings.HasPrefix(path, "sharedindex.") && !strings.Contains(path, "/"):
		return index
	case strings.HasPrefix(path, "refs/"): // most files are
		return ref
	}
	for end := len(path); end > 0; end = strings.LastIndexByte(path[:end], '/') {
		for c, names := range classes {
			if slices.Contains(names, path[:end]) {
				return c
			}
		}
	}
	return own
}
