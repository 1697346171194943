package held

import (
	"maps"
	"os"
	"slices"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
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
