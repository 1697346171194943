package held

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Past these limits a checkout only costs a question.
const (
	maxLooseRefs = 200
	maxTips      = 5000
	maxHistory   = 3000 // commits beneath the user's tips
	maxOwn       = 200  // commits of the box's on top of those
	maxCheckouts = 2000 // changed paths
)

// readTips returns the commits of a repository's branches and tags, and the one that is checked out.
func readTips(gitDirs []string) (tips []string, head string) {
	read := func(path string) string {
		file, _ := safefs.ReadFile(safefs.Cwd, path, 1<<20)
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

// looseRefs returns the values of the loose refs in a folder of a git directory.
func looseRefs(common, top string) map[string]string {
	values := map[string]string{}
	for queue, left := []string{top}, maxLooseRefs; len(queue) > 0; queue = queue[1:] {
		fd, err := safefs.Open(safefs.Cwd, common+"/"+queue[0], safefs.ForListing)
		if err != nil {
			continue
		}
		folder := os.NewFile(uintptr(fd), safefs.ProcPath(fd))
		items, _ := folder.ReadDir(max(left, 1))
		for _, item := range items[:min(len(items), left)] {
			if left--; item.IsDir() {
				queue = append(queue, queue[0]+"/"+item.Name())
			} else if file, err := safefs.ReadFile(fd, item.Name(), 4096); err == nil {
				values[queue[0]+"/"+item.Name()] = refs.ParseLoose(string(file.Data))
			}
		}
		folder.Close()
	}
	return values
}

// noteCommits records the commits that the user has. One that an earlier box left on a branch does not
// count, or a box could commit a hook in one session and check it out in the next.
func (r *record) noteCommits(old *record, gitDirs []string) {
	tips, head := readTips(gitDirs)
	for _, id := range tips {
		if _, foreign := slices.BinarySearch(old.foreign, id); foreign {
			r.foreign = append(r.foreign, id)
		} else {
			r.tips = append(r.tips, id)
		}
	}
	if len(r.foreign) > 0 { // the user's commits beneath those have no tips of their own
		r.tips = append(r.tips, old.tips[:min(len(old.tips), maxTips)]...)
		slices.Sort(r.tips)
		r.tips = slices.Compact(r.tips)
	}
	if refs.IsObjectID(head) {
		r.head = []string{head}
	}
}

// noteForeignCommits adds the tips that have appeared since noteCommits, and reports whether there are any.
func (r *record) noteForeignCommits(path string) bool {
	tips, _ := readTips((&project.Project{Path: path}).GitDirs())
	before := len(r.foreign)
	for _, id := range tips {
		if _, had := slices.BinarySearch(r.tips, id); !had {
			r.foreign = append(r.foreign, id)
		}
	}
	slices.Sort(r.foreign)
	r.foreign = slices.Compact(r.foreign)
	return len(r.foreign) > before
}

// withoutCheckouts adopts the paths that are as a commit of the user's has them, if that commit is checked out
// or lies just beneath the new ones. It returns the others.
func (r *Review) withoutCheckouts(ctx context.Context, paths []string) []string {
	if len(paths) > maxCheckouts || len(r.record.tips) == 0 {
		return paths
	}
	gitDirs := (&project.Project{Path: r.Path}).GitDirs()
	common := gitDirs[len(gitDirs)-1]
	remotes := r.readRemotes(common)
	if len(paths)+len(remotes.fetches) == 0 {
		return paths
	}
	git, err := r.Git()
	if err != nil {
		return paths
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: common, GitDir: true})
	if err != nil {
		return paths
	}
	defer box.Close()
	h := &history{ctx: ctx, box: box, gitDir: common, objects: map[string]string{}}
	had := h.reach(r.record.tips, maxHistory, nil)
	r.addFetched(h, had, remotes)
	bases := map[string][]string{} // by checkout
	return slices.DeleteFunc(paths, func(path string) bool {
		checkout := filepath.Dir(path)
		for checkout != "." && !r.now[checkout+"/.git"].isHashed() { // a linked worktree has a file there
			checkout = filepath.Dir(checkout)
		}
		if _, known := bases[checkout]; !known {
			_, head := readTips((&project.Project{Path: filepath.Join(r.Path, checkout)}).GitDirs())
			all := slices.Collect(maps.Keys(h.reach([]string{head}, maxOwn, had)))
			bases[checkout] = slices.DeleteFunc(all, func(id string) bool { return !had[id] })
		}
		inside, _ := filepath.Rel(checkout, path)
		wasTracked := len(r.record.head) > 0 && h.find(r.record.head[0], inside) != absent
		if !r.now[path].exists() && !wasTracked || !slices.ContainsFunc(bases[checkout], func(id string) bool { return h.find(id, inside) == r.asGitHas(path, id) }) {
			return false
		}
		r.adopt(path)
		return true
	})
}

// What history.find returns for a path that a commit lacks, and when it cannot tell.
const absent, unknown = "absent", "unknown"

// asGitHas returns a path's mode and ID as they would be in a commit.
func (r *Review) asGitHas(path, commit string) string {
	e := r.now[path]
	switch data, ok := r.content(path); {
	case !e.exists():
		return absent
	case e.kind() == unix.S_IFLNK:
		return "120000 " + objectID(commit, "blob", e.data)
	case !ok || e.mode&0o7002 != 0:
		return ""
	case e.mode&0o100 != 0:
		return "100755 " + objectID(commit, "blob", string(data))
	default:
		return "100644 " + objectID(commit, "blob", string(data))
	}
}

// objectID hashes an object in the way of the repository that has the ID like.
func objectID(like, kind, content string) string {
	object := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	if len(like) == 2*sha1.Size {
		sum := sha1.Sum(object)
		return hex.EncodeToString(sum[:])
	}
	return hashOf(object)
}

// A history reads commits and trees. A box can overwrite any object, and git seldom checks, so each is hashed again.
type history struct {
	ctx     context.Context
	box     *hostgit.Box
	gitDir  string
	objects map[string]string // by ID; one that is missing or false is empty
}

func (h *history) git(input string, args ...string) string {
	out, _ := h.box.Run(h.ctx, hostgit.Command{Args: append([]string{"--no-replace-objects", "--git-dir", h.gitDir}, args...), Input: input})
	return out // what is missing from it counts as the box's
}

func (h *history) load(ids ...string) {
	ids = slices.DeleteFunc(slices.Clone(ids), func(id string) bool { _, tried := h.objects[id]; return tried || !refs.IsObjectID(id) })
	if len(ids) == 0 {
		return
	}
	out := h.git(strings.Join(ids, "\n")+"\n", "cat-file", "--batch")
	for _, id := range ids {
		h.objects[id] = ""
		var header string
		header, out, _ = strings.Cut(out, "\n")
		if fields := strings.Fields(header); len(fields) == 3 {
			size, _ := strconv.ParseUint(fields[2], 10, 31)
			content := out[:min(int(size), len(out))]
			if out = strings.TrimPrefix(out[len(content):], "\n"); objectID(id, fields[1], content) == id {
				h.objects[id] = content
			}
		}
	}
}

// fields returns the values of a header of a commit or a tag.
func (h *history) fields(id, name string) (values []string) {
	headers, _, _ := strings.Cut(h.objects[id], "\n\n")
	for line := range strings.SplitSeq(headers, "\n") {
		if value, ok := strings.CutPrefix(line, name+" "); ok {
			values = append(values, value)
		}
	}
	return values
}

// reach returns some commits and their ancestors, but for the ancestors of those in ends.
func (h *history) reach(from []string, limit int, ends map[string]bool) map[string]bool {
	if len(from) > 1 || !ends[from[0]] {
		listed := h.git(strings.Join(from, "\n")+"\n", "rev-list", "--ignore-missing", fmt.Sprint("--max-count=", limit), "--stdin")
		h.load(append(strings.Fields(listed), from...)...)
	}
	reached := map[string]bool{}
	for queue := slices.Clone(from); len(queue) > 0; queue = queue[1:] {
		if id := queue[0]; !reached[id] {
			if reached[id] = true; !ends[id] {
				queue = append(append(queue, h.fields(id, "parent")...), h.fields(id, "object")...)
			}
		}
	}
	return reached
}

// find returns the mode and the ID that a commit has at a path.
func (h *history) find(commit, path string) string {
	h.load(commit)
	trees := h.fields(commit, "tree")
	if len(trees) != 1 {
		return unknown
	}
	mode, id := "40000", trees[0]
	for name := range strings.SplitSeq(path, "/") {
		if mode != "40000" {
			return absent
		}
		if h.load(id); h.objects[id] == "" {
			return unknown
		}
		if mode, id = findInTree(h.objects[id], name, len(id)/2); mode == "" {
			return absent
		}
	}
	return mode + " " + id
}

// findInTree reads a tree, whose entries are a mode, a space, a name, a NUL and an ID.
func findInTree(tree, name string, idSize int) (mode, id string) {
	for {
		head, rest, ok := strings.Cut(tree, "\x00")
		if !ok || len(rest) < idSize {
			return "", ""
		}
		if mode, found, _ := strings.Cut(head, " "); found == name {
			return mode, hex.EncodeToString([]byte(rest[:idSize]))
		}
		tree = rest[idSize:]
	}
}
