package session

import (
	"context"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/words"
)

// movedRefs returns the refs that the session moved, or none if they cannot be read.
func (r *recorder) movedRefs(ctx context.Context) (moved []Ref) {
	diff, err := r.snapshots.Show(ctx, snapshot.Query{ID: r.run.ID})
	if err != nil {
		return nil
	}
	defer diff.Close()
	for _, folder := range diff.Folders() {
		for _, repository := range folder.Repositories {
			for _, ref := range repository.Refs {
				moved = append(moved, Ref{Repository: filepath.Join(folder.Path, repository.Path), Name: ref.Name, Old: ref.Old, New: ref.New})
			}
		}
	}
	return moved
}

// exitLine says what the session did, as in "2 commits on main; 1 file changed, 0 added, 0 deleted".
func (r *recorder) exitLine(ctx context.Context, changed store.Counts) string {
	branches := map[string][]Ref{}
	var names, others, said []string
	for _, ref := range r.result.Refs {
		if name, ok := strings.CutPrefix(ref.Name, "refs/heads/"); ok {
			branches[ref.Repository], names = append(branches[ref.Repository], ref), append(names, name)
		} else {
			others = append(others, filepath.Base(ref.Name))
		}
	}
	commits := 0
	for gitDir, moved := range branches {
		commits += r.countCommits(ctx, gitDir, moved)
	}
	if commits > 0 {
		said = append(said, words.Plural(commits, "commit")+" on "+words.Some(slices.Compact(names)))
	} else if len(r.result.Refs) > 0 {
		said = append(said, "moved "+words.Some(append(names, others...)))
	}
	if said == nil || changed.Changed+changed.Added+changed.Deleted > 0 {
		said = append(said, changed.InWords())
	}
	if len(r.run.ChangedParts) > 0 {
		said = append(said, "that includes "+words.Some(words.Quoted(r.run.ChangedParts)))
	}
	if changed.User > 0 {
		said = append(said, "more changed outside the agent's tool calls")
	}
	return strings.Join(said, "; ")
}

// countCommits returns how many commits only the branches that moved have, and did not have before. In doubt it is zero.
func (r *recorder) countCommits(ctx context.Context, gitDir string, moved []Ref) (commits int) {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Second) // the user is waiting, and a box can make git hang
	defer cancel()
	git, err := gitFor(r.plan.Inputs).program()
	if err != nil {
		return 0
	}
	box, err := git.Start(ctx, hostgit.Folder{Path: gitDir})
	if err != nil {
		return 0
	}
	defer box.Close()
	args := []string{"rev-list", "--count"}
	for _, ref := range moved {
		if refs.IsObjectID(ref.New) {
			args = append(args, ref.New)
		}
		if refs.IsObjectID(ref.Old) {
			args = append(args, "^"+ref.Old)
		}
		args = append(args, "--exclude="+strings.TrimPrefix(ref.Name, "refs/heads/"))
	}
	count, _ := box.In(gitDir).Line(ctx, append(args, "--not", "--branches")...)
	commits, _ = strconv.Atoi(count)
	return commits
}
