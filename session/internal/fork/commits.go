package fork

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Commits are those that one repository of a fork has checked out, and that have not arrived in the project.
type Commits struct {
	Checkout string // relative to the project; "." for its own repository
	Head     string

	gitDir string // relative to the fork
	since  string // the commit that the fork was made with, if any
}

// findCommits looks at the repositories that the fork was made with, and where they were then.
func (w *Work) findCommits(ctx context.Context, path string, n *tree.Node) {
	for _, child := range n.Children {
		at := tree.Join(path, child.Name)
		if child.Name != ".git" {
			w.findCommits(ctx, at, child)
			continue
		}
		if named, ok := strings.CutPrefix(w.Base.Text(at), "gitdir: "); ok {
			at = filepath.Join(path, strings.TrimSpace(named))
		}
		if refs.IsRepository(w.Base.Root.Find(at)) {
			w.compareRefs(ctx, path, at)
		}
	}
}

func (w *Work) compareRefs(ctx context.Context, checkout, gitDir string) {
	r := refs.Repository{Project: &project.Project{Path: w.fork.Files()}, Dir: gitDir, Git: w.Git}
	before, now := r.Read(ctx, w.Base), r.Read(ctx, w.Now)
	if now.Err != nil {
		w.Behind = append(w.Behind, gitDir)
	}
	head, since := headOf(now), headOf(before)
	if head != "" && head != since && head != w.ledger.commits[checkout] {
		w.Commits = append(w.Commits, Commits{checkout, head, gitDir, since})
	}
	for _, name := range slices.Sorted(maps.Keys(now.Values)) {
		holdsWork := strings.HasPrefix(name, "refs/heads/") || name == refs.Stash
		if value := now.Values[name]; holdsWork && value != before.Values[name] && value != head && value != since {
			w.Behind = append(w.Behind, tree.Join(checkout, name))
		}
	}
}

func headOf(s *refs.State) string {
	for _, value := range []string{s.Values["HEAD"], s.Values[s.Values["HEAD"]]} {
		if refs.IsObjectID(value) {
			return value
		}
	}
	return ""
}

// Bring gives a git directory of the project the commits, as the fork's branch. No git sees both repositories: one
// packs the objects, and another checks them as it would a stranger's, which refuses .. and .git as names.
func (w *Work) Bring(ctx context.Context, c Commits, gitDir string) error {
	git, err := w.Git()
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	theirs, err := w.open(ctx, git, c)
	if err != nil {
		return err
	}
	defer theirs.Box.Close()
	wanted := c.Head + "\n"
	if _, lacks := theirs.Line(ctx, "cat-file", "-e", c.since); lacks == nil {
		wanted += "^" + c.since + "\n"
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: gitDir, GitDir: true, Writable: true})
	if err != nil {
		return err
	}
	defer box.Close()
	ours, branch := box.In(gitDir), w.fork.Branch()
	if err := theirs.Send(ctx, wanted, []string{"--revs"}, ours, "index-pack", "--strict", "--stdin"); err != nil {
		return err
	}
	if _, err := ours.Line(ctx, "rev-list", "--quiet", "--objects", c.Head, "--not", "--all"); err != nil {
		return err
	}
	// A branch that is not where the last apply left it may hold the user's own commits.
	if old, absent := ours.Line(ctx, "rev-parse", "--verify", "-q", "refs/heads/"+branch); absent == nil && old != w.ledger.commits[c.Checkout] {
		if _, err := ours.Line(ctx, "merge-base", "--is-ancestor", old, c.Head); err != nil {
			return fmt.Errorf("%s has commits that the fork lacks, so rename or delete it first", branch)
		}
	}
	if _, err := ours.Line(ctx, "branch", "--force", "--no-track", branch, c.Head); err != nil {
		return err
	}
	return w.note(fmt.Sprintf(commitLine, c.Head, c.Checkout))
}

// open starts a box for the fork's side of the commits.
func (w *Work) open(ctx context.Context, git *hostgit.Git, c Commits) (hostgit.Repository, error) {
	if n := w.Now.Root.Find(c.gitDir); holdsFIFO(n) || n.Child("commondir") != nil {
		return hostgit.Repository{}, errors.New("the fork's repository holds a FIFO, or leads to another")
	}
	dir := filepath.Join(w.fork.Files(), c.gitDir)
	box, err := git.Start(ctx, hostgit.Folder{Path: dir, GitDir: true})
	return box.In(dir), err
}

func holdsFIFO(n *tree.Node) bool {
	return n.Is(tree.FIFO) || n != nil && slices.ContainsFunc(n.Children, holdsFIFO)
}
