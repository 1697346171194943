package snapshot

import (
	"io"
	"slices"

	"golang.org/x/sys/unix"
)

const (
	maxDepth     = 256
	maxEntries   = 5_000_000
	maxGitObject = 4 << 30 // a repository is useless without its objects, so they have a limit of their own
	rescueSize   = 1 << 30 // bytes of oversized files that one undo stores before it replaces them
)

// A Reason says why something is left out. The numbers are part of the store's format.
type Reason uint8

// The reasons.
const (
	Rebuildable Reason = iota + 1
	TooLarge
	Unreadable
	Special
	TooDeep
	Unsteady
	StateFolder

	lastReason = StateFolder
)

func (r Reason) String() string {
	return [...]string{"", "rebuildable", "too large", "unreadable", "socket or device", "nested too deeply",
		"kept changing", "nsbox's own state"}[r]
}

// MarshalText makes a Reason a string in JSON.
func (r Reason) MarshalText() ([]byte, error) { return []byte(r.String()), nil }

// An Omission is a path that a snapshot left out.
type Omission struct {
	Path   string `json:"path"`
	Reason Reason `json:"reason"`
	New    bool   `json:"-"` // the snapshot before did not leave it out
}

// mayBeRebuildable reports whether a folder can be left out for its name or for a marker in it.
func (w *walker) mayBeRebuildable(at place) bool {
	return at.depth > 0 && !at.inTheWay && !w.risky.guards(w.store.gitPath(at.path))
}

// marked reports whether a folder is a cache or a virtual environment. A box could plant a marker to get a folder
// out of the record, so in a folder that was recorded only a marker made since the last session counts.
func (w *walker) marked(dir int, names []string, old *node) bool {
	for _, marker := range [...]string{"CACHEDIR.TAG", "pyvenv.cfg"} {
		var st unix.Stat_t
		if _, found := slices.BinarySearch(names, marker); !found ||
			unix.Fstatat(dir, marker, &st, unix.AT_SYMLINK_NOFOLLOW) != nil || st.Mode&unix.S_IFMT != unix.S_IFREG ||
			old.recorded() && st.Ctim.Nano() <= w.markersAfter {
			continue
		}
		if marker == "CACHEDIR.TAG" && hasSignature(dir, marker) || marker == "pyvenv.cfg" && onlyEnvironment(names) {
			return true
		}
	}
	return false
}

func hasSignature(dir int, name string) bool {
	const signature = "Signature: 8a477f597d28d172789f06886806bc55"
	f, err := openBeneath(dir, name)
	if err != nil {
		return false
	}
	defer f.Close()
	start, _ := io.ReadAll(io.LimitReader(f, int64(len(signature))))
	return string(start) == signature
}

// onlyEnvironment is false for a folder of sources in which someone ran "python -m venv .".
func onlyEnvironment(names []string) bool {
	return !slices.ContainsFunc(names, func(name string) bool {
		switch name {
		case "pyvenv.cfg", "bin", "etc", "include", "lib", "lib64", "man", "share", ".gitignore", ".lock":
			return false
		}
		return true
	})
}

// fits reports whether a file is small enough to be recorded. One that grew past the limit since the session's
// start has to make way for its old version, so undo stores it if it can.
func (w *walker) fits(size int64, old *node, at place) bool {
	switch {
	case size <= w.store.opts.MaxFileSize:
		return true
	case size <= maxGitObject && isGitObject(w.store.gitPath(at.path)):
		return true
	case w.purpose == toRecord || old == nil && !at.inTheWay:
		return false
	}
	return old.hasObject() && size == old.size || size <= rescueSize && w.rescued.Add(size) <= rescueSize
}
