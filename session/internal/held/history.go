package held

import (
	"context"
	"crypto/sha1"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// [history.find] returns these for a path that a commit lacks, and when it cannot tell.
const absent, unknown = "absent", "unknown"

// A history reads commits and trees. A box can overwrite the file of any object, and git seldom checks
// that an object matches its ID. So git only unpacks the objects, and this type hashes and parses them.
type history struct {
	ctx        context.Context
	repository hostgit.Repository
	objects    map[string]string // by ID; one that is missing or forged is empty
}

// openHistory starts a box for git, which the caller closes.
func openHistory(ctx context.Context, s *store) (*history, error) {
	repository, err := s.Git.Open(ctx, s.commonGitDir(), hostgit.Folder{Path: s.commonGitDir(), GitDir: true})
	return &history{ctx, repository, map[string]string{}}, err
}

// objectID hashes an object with SHA-1 or SHA-256, whichever gives an ID as long as like.
func objectID(like, kind, content string) string {
	object := fmt.Appendf(nil, "%s %d\x00%s", kind, len(content), content)
	if len(like) == 2*sha1.Size {
		sum := sha1.Sum(object)
		return hex.EncodeToString(sum[:])
	}
	return hashOf(object)
}

func (h *history) git(input string, args ...string) string {
	out, _ := h.repository.Run(h.ctx, input, append([]string{"--no-replace-objects"}, args...)...)
	return out // after a failure, fewer changes count as the user's
}

// load reads the objects that have not been tried yet, with one call of git.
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

// reach returns some commits and their ancestors. It does not go on past a commit in ends, and reads at most limit ancestors.
func (h *history) reach(from []string, limit int, ends map[string]bool) map[string]bool {
	if slices.ContainsFunc(from, func(id string) bool { return !ends[id] }) {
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
