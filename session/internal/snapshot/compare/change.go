package compare

import (
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Status says what has happened to a path since a session's start. Undo does the opposite.
type Status string

// The statuses.
const (
	Changed Status = "changed"
	Added   Status = "added"
	Deleted Status = "deleted"
	Renamed Status = "renamed" // only from [Report.PairRenames]
)

// A Change is a difference at one path, which is relative to the project.
type Change struct {
	Path          string
	From          string // the old path of a renamed file
	Status        Status
	Before, After *tree.Node
	gitPath       string // see [project.Project.GitPath]

	// Report.CountLines sets these.
	Insertions int
	Deletions  int
	Binary     bool // or too large to compare as text

	// The small fields stay together, which keeps a long list of changes smaller.
	LeftOut tree.Reason // why one side's content is unknown
	Risky   bool        // it can make a host tool run commands
	Since   bool        // it changed after the session had ended
	User    bool        // some or all of it is the user's work
	Implied bool        // a folder that came or went with its content, which is listed
	Needed  bool        // the repository would be corrupt if its refs went back and this did not
	Staged  bool        // an index that names new objects
}

// A Summary is what to tell the user after a session.
type Summary struct {
	store.Counts
	Risky []string        // changed or added paths that make a host tool run commands
	Lost  []tree.Omission // left out of the snapshot, and now gone or changed
}

// Empty reports whether there is nothing to tell.
func (s Summary) Empty() bool { return s.Counts == store.Counts{} && len(s.Risky)+len(s.Lost) == 0 }

// Routine reports whether a change is only a rewrite of git's index, which even "git status" causes.
func (ch *Change) Routine() bool {
	ofWorktree, _ := filepath.Match(".git/worktrees/*/index", ch.gitPath) // the pattern is valid
	isIndex := ofWorktree || strings.HasSuffix("/"+ch.gitPath, "/.git/index")
	return isIndex && !ch.Staged && ch.Before.Is(tree.File) && ch.After.Is(tree.File)
}

// InGit reports whether the path is in a git directory.
func (ch *Change) InGit() bool { return project.InGit(ch.gitPath) }

// StaysPut reports whether an undo leaves the path alone because it cannot back it up: the path is new and was left
// out, or another file system is mounted there.
func (ch *Change) StaysPut() bool {
	if ch.LeftOut == tree.Mounted {
		return true
	}
	return ch.Status == Added && ch.LeftOut != 0 && ch.LeftOut != tree.Unreadable
}

// KeepsItsFile reports whether an undo only has to set the attributes of a file. That is so if the content is the same,
// and the file has no other hard link, which would get the attributes too.
func (ch *Change) KeepsItsFile() bool {
	old, now := ch.Before, ch.After
	return old.HasContent() && now.HasContent() && old.Sum == now.Sum && now.Links == 1 && old.Links <= 1
}

// OnlyAttributes reports whether an undo takes the change back without replacing a file or a folder.
func (ch *Change) OnlyAttributes() bool {
	return ch.KeepsItsFile() || ch.Before.IsDir() && ch.After.IsDir()
}
