package private

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/words"
)

func (a *arrival) gitlinks(im image, dir string) ([]string, error) {
	f, exists := im[dir]["index"]
	if !exists {
		return nil, nil
	}
	// The shared part of a split index never arrives, so the box cannot change it after this check.
	return repo.Gitlinks([]byte(f.data), a.onHostAt(dir), repo.HashSize(a.onHostAt(repo.CommonOf(dir))))
}

// newGitlinks returns where the box's index would newly lead the host's git status into a folder. A checkout
// whose .git the box could write has nothing to protect: git enters it only if the user does.
func (a *arrival) newGitlinks(c *checkout) []string {
	if a.Trees[a.onHostAt(c.dir)] == "" || !a.hasChanged(c.dir, repo.Index) {
		return nil
	}
	before, _ := a.gitlinks(a.base, c.dir) // after an error, all count as new
	now, _ := a.gitlinks(a.box, c.dir)     // an index that cannot be read is refused later
	slices.Sort(before)
	return slices.DeleteFunc(now, func(name string) bool {
		_, had := slices.BinarySearch(before, name)
		return had && !repo.IsSparseFolder(name)
	})
}

// isOpenToAnotherBox reports whether another box could still put a repository in a folder, since that box
// started before the gitlink came. The box that brings a killed one's work home is always such a box.
func (a *arrival) isOpenToAnotherBox(path string) bool {
	return a.real < 0 || slices.ContainsFunc(a.sessions(), func(other *Repository) bool {
		return other.Box != a.Box && hostpath.WithinAny(other.Writable, path)
	})
}

// index gives the host the box's index if the user's has not changed, and else the box's changes to it.
func (a *arrival) index(ctx context.Context, c *checkout) error {
	if _, exists := a.box[c.dir]["index"]; !exists || !a.hasChanged(c.dir, repo.Index) {
		a.settle(c.dir, repo.Index)
		return nil
	}
	if _, err := a.gitlinks(a.box, c.dir); err != nil {
		return fmt.Errorf("the index in %q: %w", c.dir, err)
	}
	isSafe := func(name string) bool {
		path := filepath.Join(c.tree, name)
		return !a.isOpenToAnotherBox(path) && a.isSafeToEnter(path, path, 0)
	}
	err := errCollision
	if !c.stays && !slices.ContainsFunc(a.newGitlinks(c), func(name string) bool { return repo.IsSparseFolder(name) || !isSafe(name) }) {
		err = a.swapFile(c.dir, "index")
	}
	if errors.Is(err, errCollision) {
		err = a.mergeIndex(ctx, c, func(name string) bool { return a.Trees[a.onHostAt(c.dir)] == "" || a.final && isSafe(name) })
	}
	if err == nil {
		a.settle(c.dir, repo.Index)
	}
	return err
}

// An entry is what an index has for one path: a line "MODE OBJECT STAGE" for each stage.
type entry struct {
	lines string
	skip  bool // a sparse checkout leaves it out
}

func (e entry) isGitlink() bool { return strings.Contains("\n"+e.lines, "\n160000 ") }

// object returns the ID of the entry's file, or "" if it is absent or has a conflict.
func (e entry) object() string {
	if fields := strings.Fields(e.lines); len(fields) == 3 && fields[2] == "0" {
		return fields[1]
	}
	return ""
}

func listIndex(ctx context.Context, git hostgit.Repository, path string) (map[string]entry, error) {
	listed, err := git.Do(ctx, hostgit.Command{Args: []string{"ls-files", "-z", "-t", "--stage"}, Env: []string{"GIT_INDEX_FILE=" + path}})
	entries := map[string]entry{}
	for line := range strings.SplitSeq(listed, "\x00") {
		if about, name, ok := strings.Cut(line, "\t"); ok && len(about) > 2 {
			entries[name] = entry{entries[name].lines + about[2:] + "\n", about[0] == 'S'}
		}
	}
	return entries, err
}

// listCommit returns the lines that an index would have for each file of a commit. An unborn branch has none.
func listCommit(ctx context.Context, git hostgit.Repository, commit string) (map[string]string, error) {
	lines := map[string]string{}
	if !refs.IsObjectID(commit) {
		return lines, nil
	}
	listed, err := git.Run(ctx, "", "ls-tree", "-r", "-z", commit)
	for line := range strings.SplitSeq(listed, "\x00") {
		about, name, _ := strings.Cut(line, "\t")
		if fields := strings.Fields(about); len(fields) == 3 {
			lines[name] = fields[0] + " " + fields[2] + " 0\n"
		}
	}
	return lines, err
}

// Unfinished lists the names that exist only while an operation is under way.
var Unfinished = []string{"rebase-merge", "rebase-apply", "sequencer", "MERGE_HEAD", "CHERRY_PICK_HEAD", "REVERT_HEAD"}

// leftOut names staged files that the user's index did not take, and says how to read the first that has content.
func leftOut(format string, names []string, box map[string]entry) error {
	var quoted []string
	for _, name := range names {
		quoted = append(quoted, hostpath.Quote(name))
	}
	note := hint.Errorf(format, words.Some(quoted))
	if at := slices.IndexFunc(names, func(name string) bool { return box[name].object() != "" }); at >= 0 {
		return note.Hint("for the box's version of %s: git show %s", quoted[at], box[names[at]].object())
	}
	return note
}

// mergeIndex applies the box's changes to the user's index, at each path that the user has left alone. This is common,
// since even git status rewrites the index. If the host's HEAD does not follow the box's, two kinds of change are left out:
// what the box has committed, which is on its branch, and conflicts, which belong to an operation that does not arrive.
func (a *arrival) mergeIndex(ctx context.Context, c *checkout, mayLink func(name string) bool) error {
	sides := map[string]string{"box": a.box[c.dir]["index"].data}
	if f, exists := a.base[c.dir]["index"]; exists {
		sides["base"] = f.data
	}
	git, err := startWriter(ctx, a.Git, a.onHostAt(repo.CommonOf(c.dir)), hostgit.Folder{Path: "/.indexes", Files: sides})
	if err != nil {
		return err
	}
	defer git.Box.Close()
	git.Dir = a.onHostAt(c.dir)
	base, errBase := listIndex(ctx, git, "/.indexes/base")
	box, errBox := listIndex(ctx, git, "/.indexes/box")
	host, errHost := listIndex(ctx, git, filepath.Join(git.Dir, "index"))
	if err := errors.Join(errBase, errBox, errHost); err != nil {
		return err
	}
	var committed map[string]string
	if c.stays {
		if committed, err = listCommit(ctx, git, c.commit); err != nil {
			return err
		}
	}
	// The user's unfinished merge or rebase would commit or discard all that is staged.
	busy := c.stays && slices.ContainsFunc(Unfinished, func(name string) bool { return unix.Access(a.onHostAt(c.dir, name), unix.F_OK) == nil })
	names := maps.Clone(base)
	maps.Copy(names, box)
	var changes, skipped strings.Builder
	var both, untimely, withheld []string
	none := strings.Repeat("0", 2*repo.HashSize(a.onHostAt(repo.CommonOf(c.dir))))
	for _, name := range slices.Sorted(maps.Keys(names)) {
		switch wanted := box[name]; {
		case wanted == base[name] || wanted == host[name]:
		case c.stays && (wanted.lines == committed[name] || wanted.lines != "" && wanted.object() == ""):
		case busy:
			untimely = append(untimely, name)
		case host[name] != base[name]:
			both = append(both, name)
		case wanted.isGitlink() && !host[name].isGitlink() && !mayLink(name):
			withheld = append(withheld, hostpath.Quote(name))
		default:
			fmt.Fprintf(&changes, "0 %s 0\t%s\x00", none, name)
			for line := range strings.Lines(wanted.lines) {
				fmt.Fprintf(&changes, "%s\t%s\x00", strings.TrimSuffix(line, "\n"), name)
			}
			if wanted.skip {
				skipped.WriteString(name + "\x00")
			}
		}
	}
	update := func(input string, how ...string) error {
		return a.noting(c.dir, repo.Index, func() error {
			_, err := git.Run(ctx, input, append([]string{"update-index", "-z"}, how...)...)
			return err
		})
	}
	if changes.Len() > 0 {
		err = update(changes.String(), "--index-info")
	}
	if err == nil && skipped.Len() > 0 {
		err = update(skipped.String(), "--skip-worktree", "--stdin")
	}
	if err == nil && len(both) > 0 {
		a.note(leftOut("you and the box both staged %s, and the index keeps yours", both, box))
	}
	if len(untimely) > 0 {
		a.note(leftOut("the box staged %s, which your unfinished merge or rebase does without", untimely, box))
	}
	if err == nil && len(withheld) > 0 {
		a.note(hint.Errorf("your index does without the box's repository in %s, since git status would obey its settings", words.Some(withheld)).
			Hint("once you have reviewed its .git: git -C %s add -- %s", hostpath.Quote(c.tree), withheld[0]))
	}
	return err
}
