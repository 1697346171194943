package fork

import (
	"bytes"
	"cmp"
	"context"
	"hash/maphash"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// Git's histories show which versions of the fork's files the project has had. After a merge or a rebase, both have the
// same commits. After a squash or a cherry-pick, a commit of the user's makes the same change. Where neither can be
// shown, a merge starts from an older version, and at worst finds a conflict.
const (
	maxCommits = "10000"  // how far back each history is read
	maxText    = 64 << 20 // larger files are not compared by line
)

// A history is what both sides of one repository have committed since the fork was made.
type history struct {
	ctx              context.Context
	git              hostgit.Repository // the project's, to which the fork's commits have come home
	common           string             // the project's git directory
	checkout, gitDir string             // relative to the fork
	ours, theirs     log
	blobs            map[string][]byte // those of the path at hand
}

// A log numbers some commits from 1, oldest first, and has their edits by path.
type log struct {
	commits map[string]int
	edits   map[string][]edit
}

// An edit is what one commit did to a file.
type edit struct{ commit, mode, old, new string }

// headOf returns the commit that a repository of the fork has checked out in a view, or "".
func headOf(ctx context.Context, f Repositories, gitDir string, v refs.View) string {
	s := refs.Repository{Project: &project.Project{Path: f.Files()}, Dir: gitDir, Git: f.Host.Git}.Read(ctx, v)
	if id := s.Resolve(s.Values["HEAD"]); refs.IsObjectID(id) {
		return id
	}
	return ""
}

// open reads the history, and keeps git running until done is called. If git cannot read it, it stays empty.
func (h *history) open(w *Work) (done func()) {
	plan, err := w.Find(filepath.Join(w.Project, h.checkout))
	git, missing := w.Host.Git()
	if err != nil || missing != nil || plan.CommonDir() == "" {
		return func() {}
	}
	folders := repo.Folders(plan.CommonDir())
	folders[len(folders)-1].Writable = false
	box, err := git.Start(h.ctx, folders...)
	if err != nil {
		return func() {}
	}
	h.git, h.common = box.In(plan.GitDir()), plan.CommonDir()
	since := headOf(h.ctx, w.Repositories, h.gitDir, w.made)
	if head := headOf(h.ctx, w.Repositories, h.gitDir, w.Now); head != "" {
		h.ours, h.theirs = h.log(since, "HEAD", "MERGE_HEAD"), h.log(since, head)
	}
	return box.Close
}

func (h *history) log(since string, heads ...string) log {
	args := append([]string{"log", "-z", "--raw", "-m", "--no-abbrev", "--no-renames", "--format=%H", "--topo-order", "--reverse",
		"--max-count=" + maxCommits, "--ignore-missing"}, heads...)
	if since != "" {
		args = append(args, "^"+since)
	}
	text, _ := h.git.Run(h.ctx, "", append(args, "--")...) // the commits that it printed before a failure still count
	return parseLog(text, h.checkout)
}

// parseLog reads commits, each followed by pairs of ":MODE MODE OBJECT OBJECT STATUS" and a path.
func parseLog(text, checkout string) log {
	l, commit := log{map[string]int{}, map[string][]edit{}}, ""
	for fields := strings.Split(text, "\x00"); len(fields) > 1; fields = fields[1:] {
		switch words := strings.Fields(fields[0]); len(words) {
		case 1:
			commit = words[0]
			l.commits[commit] = cmp.Or(l.commits[commit], len(l.commits)+1)
		case 5:
			if fields = fields[1:]; filepath.IsLocal(fields[0]) {
				path := filepath.Join(checkout, fields[0])
				l.edits[path] = append(l.edits[path], edit{commit, words[1], words[2], words[3]})
			}
		}
	}
	return l
}

// lastMerged returns the last of the fork's edits of a file that the project's history has too.
func (h *history) lastMerged(path string) (last edit, found bool) {
	var own []edit
	for _, e := range h.theirs.edits[path] {
		if h.ours.commits[e.commit] == 0 {
			own = append(own, e)
		} else {
			last, found = e, true
		}
	}
	if !found && len(own) > 0 {
		last.new = own[0].old
	}
	for _, users := range h.ours.edits[path] {
		if h.theirs.commits[users.commit] != 0 {
			continue
		}
		if i := slices.IndexFunc(own, func(e edit) bool { return h.makes(users, last.new, e.new) }); i >= 0 {
			last, found, own = own[i], true, own[i+1:]
		}
	}
	return last, found
}

// makes reports whether an edit makes the change that leads from one object to another. It compares weights first,
// which rules out most edits. Only then does it start git, to check that the lines are also in the same place.
func (h *history) makes(e edit, from, to string) bool {
	if e.new == to || e.old == from {
		return e.new == to
	}
	if h.weight(e.new)-h.weight(e.old) != h.weight(to)-h.weight(from) {
		return false
	}
	merged, err := h.git.Do(h.ctx, hostgit.Command{Args: []string{"merge-file", "--stdout"}, Files: [][]byte{h.blob(e.new), h.blob(from), h.blob(to)}})
	return err == nil && merged != "" && merged == string(h.blob(e.new)) && h.blob(to) != nil
}

var seed = maphash.MakeSeed()

// weight returns the sum of the hashes of an object's lines. The same edit changes the weight of any file by the same
// amount.
func (h *history) weight(id string) (sum uint64) {
	for line := range bytes.Lines(h.blob(id)) {
		sum += maphash.Bytes(seed, line)
	}
	return sum
}

// blob returns an object's content, or nil if that cannot be read.
func (h *history) blob(id string) []byte {
	if _, known := h.blobs[id]; !known {
		h.blobs[id] = nil
		if text, err := h.git.Run(h.ctx, "", "cat-file", "blob", id); err == nil {
			h.blobs[id] = append([]byte{}, text...)
		}
	}
	return h.blobs[id]
}
