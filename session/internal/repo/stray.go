package repo

// Stray is a worktree that a box made in a folder which the host does not have, such as its /tmp.
type Stray struct {
	GitDir string // of its repository, on the host
	Tree   string // in the box
	Head   string // a branch's ref, or a commit
	Commit string
}
