package private

import (
	"cmp"
	"context"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Unsaved names what is new in the repository, and cannot be shown to be in the project. No box may be using the fork.
// If it names nothing, it also gives the project the new objects that no ref leads to, which git keeps for two weeks.
func (f Fork) Unsaved(ctx context.Context, project string) ([]string, error) {
	a, err := f.begin(ctx)
	if err != nil {
		return nil, err
	} else if a.now.Damaged && !a.made.Damaged {
		return nil, errors.New("its refs are damaged")
	}
	im, err := list(a.from, mayHoldWork)
	if err = cmp.Or(err, im["."].checkPlain(isInObjects)); err != nil {
		return nil, err
	}
	commits, err := a.unsavedCommits(ctx)
	if err != nil {
		return commits, err
	}
	staged, errStaged := a.unsavedStaged(ctx, im)
	unknown, errUnknown := a.unsavedFiles(im, a.from)
	// The hooks and the unknown names that a guarded box wrote lie in the state folder.
	private, errPrivate := a.unsavedFiles(im, repo.OwnOf(f.State, project, a.from).Dir)
	unsaved := slices.Concat(commits, staged, unknown, private)
	if err := cmp.Or(errStaged, errUnknown, errPrivate); err != nil || len(unsaved) > 0 {
		return unsaved, err
	}
	return nil, a.sendFiles(ctx, slices.DeleteFunc(slices.Collect(maps.Keys(im["."])), func(name string) bool { return a.madeWith(name) != nil }), fsck)
}

func (f Fork) madeWith(name string) *tree.Node { return f.Made.Root.Find(tree.Join(f.Dir, name)) }

// loggedAtFirst returns the commits in a reflog, or a folder of them, when the fork was made.
func (f Fork) loggedAtFirst(name string) (ids []string) {
	for _, entry := range refs.ParseLog(f.Made.Text(tree.Join(f.Dir, name))) {
		ids = append(ids, entry.ID)
	}
	for child := range tree.Pairs(f.madeWith(name), nil) {
		ids = append(ids, f.loggedAtFirst(name+"/"+child.Name)...)
	}
	return ids
}

// unsavedCommits names what holds an object that is new, and to which no ref or reflog of the project leads.
func (a *forkArrival) unsavedCommits(ctx context.Context) (unsaved []string, err error) {
	logged, err := loggedIn(ctx, a.Git, a.from)
	if err != nil {
		return nil, err
	}
	holders := map[string]string{}
	const reflog = "commits that only a reflog holds"
	for _, id := range logged {
		holders[id] = reflog
	}
	// A commit of the project can name any commit of a submodule, and git prunes that all the same.
	if a.isSubmodule && a.Home != "" {
		own, errOwn := commitsIn(ctx, a.Git, a.from)
		known, errKnown := commitsIn(ctx, a.Git, a.to)
		if err := cmp.Or(errOwn, errKnown); err != nil {
			return nil, err
		}
		for id := range own {
			if !known[id] || holders[id] != "" {
				holders[id] = "commits on no branch of the submodule"
			}
		}
	}
	for name, head := range a.now.Heads {
		holders[head] = "HEAD of the worktree " + name
	}
	for _, stash := range a.now.Stashes {
		holders[stash.ID] = refs.Stash
	}
	for _, name := range slices.Sorted(maps.Keys(a.now.Values)) {
		if refs.IsListed(name) {
			holders[a.now.Values[name]] = name
		}
	}
	old := slices.Concat(objectIDs(a.made.Values), a.loggedAtFirst("logs"))
	for _, stash := range a.made.Stashes {
		old = append(old, stash.ID)
	}
	for _, id := range old {
		delete(holders, id)
	}
	maps.DeleteFunc(holders, func(id, _ string) bool { return !refs.IsObjectID(id) })
	if len(holders) == 0 {
		return nil, nil
	}
	kept, err := loggedIn(ctx, a.Git, a.to)
	if err != nil {
		return nil, err
	}
	both, err := a.reader(ctx, true, lines(a.shallow()))
	if err != nil {
		return nil, err
	}
	defer both.Box.Close()
	ids, err := walk(ctx, both, slices.Collect(maps.Keys(holders)), slices.Concat(old, kept, objectIDs(a.host.Values)))
	ids = slices.DeleteFunc(ids, func(id string) bool { return holders[id] == "" })
	rewritten := a.rewritten(ctx, both, ids, old)
	for _, id := range ids {
		if holders[id] != reflog || !rewritten[id] {
			unsaved = append(unsaved, holders[id])
		}
	}
	slices.Sort(unsaved)
	return slices.Compact(unsaved), err
}

// commitsIn returns every commit that a repository stores, also those that nothing leads to.
func commitsIn(ctx context.Context, git hostgit.Lazy, gitDir string) (map[string]bool, error) {
	words, err := ask(ctx, git, gitDir, "cat-file", "--batch-all-objects", "--unordered", "--batch-check=%(objecttype):%(objectname)")
	commits := map[string]bool{}
	for _, word := range words {
		if id, isCommit := strings.CutPrefix(word, "commit:"); isCommit {
			commits[id] = true
		}
	}
	return commits, err
}

// rewritten picks the commits that were replaced by a new commit on one of the fork's branches. A squash keeps the files.
// An amend keeps the parents and a rebase keeps the subject, and both keep the author and the time of writing.
func (a *forkArrival) rewritten(ctx context.Context, git hostgit.Repository, commits, old []string) map[string]bool {
	if len(commits) == 0 {
		return nil
	}
	log := func(revisions []string, option string) (all [][]string) {
		text, _ := git.Run(ctx, lines(revisions), "log", "--format=%H%x00%T%x00%at %ae %P%x00%at %ae %s", "--ignore-missing", option, "--stdin") // a failure shows no successor
		for line := range strings.Lines(text) {
			all = append(all, strings.Split(line, "\x00"))
		}
		return all
	}
	branches := maps.Clone(a.now.Values)
	maps.DeleteFunc(branches, func(name, _ string) bool { return name != "HEAD" && !strings.HasPrefix(name, "refs/heads/") })
	tips, current, rewritten := objectIDs(branches), map[string]bool{}, map[string]bool{}
	for _, id := range old {
		tips = append(tips, "^"+id)
	}
	for _, commit := range log(tips, "--do-walk") {
		for _, trait := range commit[1:] {
			current[trait] = true
		}
	}
	for _, commit := range log(commits, "--no-walk") {
		rewritten[commit[0]] = slices.ContainsFunc(commit[1:], func(trait string) bool { return current[trait] })
	}
	return rewritten
}

// unsavedStaged names the files whose staged content is new, and neither committed nor in the working tree.
func (a *forkArrival) unsavedStaged(ctx context.Context, im image) (unsaved []string, err error) {
	for _, dir := range im.dirs() {
		before := a.Made.Text(filepath.Join(a.Dir, dir, "index"))
		if now, _ := safefs.ReadFile(safefs.Cwd, a.path(dir, "index"), maxFile); repo.CommonOf(dir) == "." && string(now.Data) != before {
			names, failed := a.stagedIn(ctx, dir, before)
			unsaved, err = append(unsaved, names...), cmp.Or(err, failed)
		}
	}
	return unsaved, err
}

func (a *forkArrival) stagedIn(ctx context.Context, dir, before string) (unsaved []string, err error) {
	git, err := startReader(ctx, a.Git, a.from, hostgit.Folder{Path: "/.indexes", Files: map[string]string{"before": before}})
	if err != nil {
		return nil, err
	}
	defer git.Box.Close()
	git = git.Box.In(a.path(dir))
	old, _ := listIndex(ctx, git, "/.indexes/before") // if there was none, all is new
	now, errNow := listIndex(ctx, git, a.path(dir, "index"))
	committed, errHead := listCommit(ctx, git, a.now.Resolve(a.now.Heads[headName(dir)]))
	for _, name := range slices.Sorted(maps.Keys(now)) {
		e := now[name]
		isSafe := e.lines == old[name].lines || e.lines == committed[name] || e.isGitlink()
		if !isSafe && (dir != "." || a.Tree == "" || !IsBlob(filepath.Join(a.Files, a.Tree, name), e.object())) {
			unsaved = append(unsaved, "the staged "+name)
		}
	}
	return unsaved, cmp.Or(errNow, errHead)
}

// IsBlob reports whether a file has the content of an object. It does not read one of over a gigabyte.
func IsBlob(path, id string) bool {
	f, size, err := openPlain(path)
	if err != nil {
		return false
	}
	defer f.Close()
	sum := sha256.New()
	if len(id) == 2*sha1.Size {
		sum = sha1.New()
	}
	fmt.Fprintf(sum, "blob %d\x00", size)
	if size <= maxContent {
		_, err = io.CopyN(sum, f, size)
	}
	return err == nil && hex.EncodeToString(sum.Sum(nil)) == id
}

// unsavedFiles names the new and changed files that are not safe to lose. Folder is laid out as the git directory is.
func (a *forkArrival) unsavedFiles(im image, folder string) (unsaved []string, err error) {
	err = filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		inside, _ := filepath.Rel(folder, path) // the walk stays in that folder
		if err != nil || entry.IsDir() {
			if err == nil && im[inside] != nil && repo.CommonOf(inside) != "." {
				return fs.SkipDir // a submodule is checked as a repository of its own
			}
			return err
		}
		name := inside
		if parts := strings.SplitN(inside, "/", 3); len(parts) == 3 && im[parts[0]+"/"+parts[1]] != nil {
			name = parts[2]
		}
		if top := topOf(inside); !a.isSaved(path, inside, name) {
			if slices.Contains(Unfinished, top) {
				inside = top
			}
			unsaved = append(unsaved, ".git/"+inside)
		}
		return nil
	})
	if safefs.Missing(err) {
		err = nil
	}
	return slices.Compact(unsaved), err
}

// notes are the files that git writes as it works, and can do without.
var notes = strings.Fields("COMMIT_EDITMSG TAG_EDITMSG FETCH_HEAD ORIG_HEAD shallow locked rr-cache " + repo.MadeInBox)

// isSaved reports whether a file is safe to lose. Inside is its path in the git directory,
// and name is the same without the record of a worktree.
func (a *forkArrival) isSaved(path, inside, name string) bool {
	top := topOf(name)
	switch c := repo.ClassOf(name); {
	case isLargeFile(name):
		info, err := os.Lstat(filepath.Join(a.to, name))
		own, unreadable := os.Lstat(path)
		return a.madeWith(inside) != nil || err == nil && unreadable == nil && info.Size() == own.Size()
	case c == repo.Object:
		return looseID(name) != "" || filepath.Dir(name) == "objects/pack" || a.madeWith(inside) != nil
	case c == repo.Transient, c == repo.Ref, c == repo.Index, c == repo.Pointer, c == repo.Operation && name == top && !slices.Contains(Unfinished, top), slices.Contains(notes, top):
		return true
	}
	before := a.madeWith(inside)
	if target, notLink := os.Readlink(path); notLink == nil {
		return before.Is(tree.Link) && before.Target == target
	}
	now, err := safefs.ReadFile(safefs.Cwd, path, maxOwnFile)
	text := a.Made.Text(tree.Join(a.Dir, inside))
	if err == nil && repo.ClassOf(name) == repo.Config {
		// The box's private settings are a list in JSON.
		return string(now.Data) == "[]" || slices.Equal(chosenSettings(string(now.Data)), chosenSettings(text))
	}
	return err == nil && before != nil && string(now.Data) == text
}

// chosenSettings returns the settings that someone has chosen. It leaves out those that git and Git LFS write by themselves.
func chosenSettings(text string) (list []string) {
	settings, err := gitconfig.Parse(text)
	if err != nil {
		return []string{text}
	}
	for _, s := range settings {
		if section, _, name, _ := s.Parts(); section != "lfs" && section != "submodule" && (section != "branch" || name == "description") {
			list = append(list, s.Key+"="+s.Value)
		}
	}
	return list
}
