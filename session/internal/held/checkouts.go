package held

import (
	"maps"
	"os"
	"path/filepath"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Past these limits a checkout is not recognised, and so the user is asked about it.
const (
	maxLooseRefs = 200
	maxTips      = 5000
	maxHistory   = 3000 // commits beneath the user's tips
	maxOwn       = 200  // commits of the box's on top of those
	maxCheckouts = 2000 // changed paths
)

// readTips returns the sorted commits of a repository's refs, and the one that is checked out.
// It reads git's files itself, since to start git would cost each session milliseconds.
func readTips(gitDirs []string) (tips []string, head string) {
	read := func(path string) string {
		file, _ := safefs.ReadFile(safefs.Cwd, path, 1<<20) // a commit that is missed only costs a question
		return string(file.Data)
	}
	common := gitDirs[len(gitDirs)-1]
	values, _ := refs.ParsePacked(read(common + "/packed-refs"))
	maps.Copy(values, looseRefs(common, "refs"))
	if head = refs.ParseLoose(read(gitDirs[0] + "/HEAD")); !refs.IsObjectID(head) {
		head = values[head]
	}
	values["HEAD"] = head
	tips = slices.DeleteFunc(slices.Sorted(maps.Values(values)), func(id string) bool { return !refs.IsObjectID(id) })
	return slices.Compact(tips), head
}

// looseRefs returns the values of the loose refs beneath a folder of a git directory.
func looseRefs(gitDir, top string) map[string]string {
	values := map[string]string{}
	for queue, left := []string{top}, maxLooseRefs; len(queue) > 0 && left > 0; queue = queue[1:] {
		fd, err := safefs.Open(safefs.Cwd, gitDir+"/"+queue[0], safefs.ForListing)
		if err != nil {
			continue
		}
		folder := os.NewFile(uintptr(fd), safefs.ProcPath(fd))
		items, _ := folder.ReadDir(left)
		left -= len(items)
		for _, item := range items {
			if name := queue[0] + "/" + item.Name(); item.IsDir() {
				queue = append(queue, name)
			} else if file, err := safefs.ReadFile(fd, item.Name(), 4096); err == nil {
				values[name] = refs.ParseLoose(string(file.Data))
			}
		}
		folder.Close()
	}
	return values
}

// noteUsersCommits records the commits that the user has at the start. One that an earlier box left on a branch
// does not count, or a box could commit a hook in one session and check it out in the next.
func (r *record) noteUsersCommits(old *record, gitDirs []string) {
	tips, head := readTips(gitDirs)
	for _, id := range tips {
		if _, foreign := slices.BinarySearch(old.foreign, id); foreign {
			r.foreign = append(r.foreign, id)
		} else {
			r.tips = append(r.tips, id)
		}
	}
	if len(r.foreign) > 0 { // a box has committed on top of the user's tips, which no ref names any more
		r.tips = sortedSet(append(r.tips, old.tips[:min(len(old.tips), maxTips)]...))
	}
	if refs.IsObjectID(head) {
		r.head = []string{head}
	}
}

// noteForeignCommits records the tips that have appeared since the start, and reports whether there are any.
func (r *record) noteForeignCommits(gitDirs []string) bool {
	tips, _ := readTips(gitDirs)
	tips = slices.DeleteFunc(tips, func(id string) bool { _, had := slices.BinarySearch(r.tips, id); return had })
	before := len(r.foreign)
	r.foreign = sortedSet(append(r.foreign, tips...))
	return len(r.foreign) > before
}

// checkouts recognises a change that only checks out a commit that the user had or has fetched.
type checkouts struct {
	*comparison
	history *history
	users   map[string]bool     // the user's commits
	bases   map[string][]string // the results of basesOf
}

// newCheckouts also adds to the record what the user has fetched during the session.
func newCheckouts(c *comparison, h *history, remotes remotes) *checkouts {
	users := h.reach(c.record.tips, maxHistory, nil)
	if fetched := remotes.addFetched(h, users); len(fetched) > 0 {
		c.record.tips, c.unsaved = sortedSet(append(c.record.tips, fetched...)), true
	}
	return &checkouts{comparison: c, history: h, users: users, bases: map[string][]string{}}
}

// explain reports whether a path is as a commit of the user's has it,
// where that commit is checked out or lies just beneath the new ones.
func (c *checkouts) explain(path string) bool {
	worktree := filepath.Dir(path)
	for worktree != "." && !c.now[worktree+"/.git"].isHashed() { // a linked worktree has a file there
		worktree = filepath.Dir(worktree)
	}
	inside, _ := filepath.Rel(worktree, path) // it lies there
	if !c.now[path].exists() && (len(c.record.head) == 0 || c.history.find(c.record.head[0], inside) == absent) {
		return false // no checkout deletes an untracked file
	}
	return slices.ContainsFunc(c.basesOf(worktree), func(id string) bool { return c.history.find(id, inside) == c.asInCommit(path, id) })
}

// basesOf returns the latest commits of the user's that a worktree's HEAD leads to.
func (c *checkouts) basesOf(worktree string) []string {
	if _, known := c.bases[worktree]; !known {
		_, head := readTips((&project.Project{Path: filepath.Join(c.Path, worktree)}).GitDirs())
		reached := slices.Collect(maps.Keys(c.history.reach([]string{head}, maxOwn, c.users)))
		c.bases[worktree] = slices.DeleteFunc(reached, func(id string) bool { return !c.users[id] })
	}
	return c.bases[worktree]
}

// asInCommit returns what [history.find] would return if the commit had the path as it is now.
func (c *checkouts) asInCommit(path, commit string) string {
	e := c.now[path]
	switch data, ok := c.content(path); {
	case !e.exists():
		return absent
	case e.kind() == unix.S_IFLNK:
		return "120000 " + objectID(commit, "blob", e.data)
	case !ok || e.mode&0o7002 != 0: // git sets none of these bits
		return ""
	case e.mode&0o100 != 0:
		return "100755 " + objectID(commit, "blob", string(data))
	default:
		return "100644 " + objectID(commit, "blob", string(data))
	}
}
