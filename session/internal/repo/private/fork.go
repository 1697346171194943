package private

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/gitconfig"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Fork is one repository of a fork. Its work arrives beside the user's refs, and moves none of them:
//
//	HEAD      refs/remotes/nsbox/NAME
//	a branch  refs/remotes/nsbox/NAME+BRANCH
//	a tag     refs/nsbox/NAME/tags/TAG, and refs/tags/TAG if that is free
type Fork struct {
	Host
	Name  string
	Files string    // the fork's folder
	Made  refs.View // what that held at first
	Dir   string    // the git directory, relative to Files
	Tree  string    // its working tree, likewise, if that is known
	Home  string    // the project's git directory that it is a copy of, or "" if there is none

	isSubmodule bool
}

// fsck has git check objects as it would a stranger's, which refuses .. and .git as names.
const fsck = "--fsck-objects"

// maxRefs bounds the branches and tags that arrive from one repository.
const maxRefs = 1000

var errTooManyRefs = fmt.Errorf("it has over %d new branches and tags", maxRefs)

// Submodules returns the repositories in the fork's git directory. The project has them in gitDir.
func (f Fork) Submodules(gitDir string) (all []Fork, err error) {
	im, err := list(f.path(), noFiles)
	for _, dir := range im.dirs() {
		if sub := f; dir != "." && !repo.IsRecord(dir) {
			sub.Dir, sub.Tree, sub.Home = tree.Join(f.Dir, dir), "", filepath.Join(gitDir, dir)
			sub.isSubmodule = true
			if _, missing := os.Lstat(sub.Home + "/HEAD"); missing != nil || gitDir == "" {
				sub.Home = ""
			}
			all = append(all, sub)
		}
	}
	return all, err
}

// Stamp changes whenever a ref does in a git directory, or in those of its submodules.
func Stamp(gitDir string) string {
	im, _ := list(gitDir, func(_, path string) bool { return repo.ClassOf(topOf(path)) == repo.Ref }) // what cannot be read cannot arrive
	return im.signature()
}

// CheckRefs fails for a repository whose refs nsbox cannot read.
func CheckRefs(gitDir string) error {
	config, _ := safefs.ReadFile(safefs.Cwd, gitDir+"/config", maxFile)
	settings, _ := gitconfig.Parse(string(config.Data)) // git says what is wrong with it
	if storage := gitconfig.Last(settings, "extensions.refstorage"); storage != "" && storage != "files" && storage != "reftable" {
		return hint.Errorf("%q keeps its refs in %q, where nsbox cannot read them", gitDir, storage).Hint("set extensions.refStorage to files or reftable")
	}
	return nil
}

func (f Fork) path(names ...string) string {
	return filepath.Join(f.Files, f.Dir, filepath.Join(names...))
}

// A forkArrival is one attempt to bring a fork's repository home.
type forkArrival struct {
	Fork
	route
	made       *refs.State
	now, host  side
	head, name string // the commit that is checked out, and its ref
}

func (f Fork) begin(ctx context.Context) (a *forkArrival, err error) {
	a = &forkArrival{Fork: f, route: route{f.Git, f.path(), f.Home}}
	a.made = refs.Repository{Project: &project.Project{Path: f.Files}, Dir: f.Dir, Git: f.Git}.Read(ctx, f.Made)
	if a.now, err = readSide(ctx, f.Git, a.from); err != nil {
		return nil, err
	}
	// In the middle of a rebase, HEAD has only some of the branch's commits.
	a.name = a.now.Values["HEAD"]
	for _, branch := range rebasedBranches(a.from) {
		if a.now.Values[branch] != "" {
			a.name = branch
		}
	}
	if a.head = a.now.Resolve(a.name); !refs.IsObjectID(a.head) {
		a.head = ""
	}
	if f.Home != "" {
		a.host, err = readSide(ctx, f.Git, f.Home)
	}
	return a, cmp.Or(err, a.made.Err)
}

func (f Fork) tracking() string { return "refs/remotes/" + refs.ForkBranch + f.Name }

func (f Fork) branch() string { return "refs/heads/" + refs.ForkBranch + f.Name }

func (f Fork) tags() string { return "refs/" + refs.ForkBranch + f.Name + "/tags/" }

// wanted returns the refs that the project should have.
func (a *forkArrival) wanted() map[string]string {
	wanted := map[string]string{}
	for name, id := range a.now.Values {
		if !refs.IsObjectID(id) || id == a.made.Values[name] || name == a.name {
			continue
		}
		if branch, ok := strings.CutPrefix(name, "refs/heads/"); ok {
			wanted[a.tracking()+"+"+branch] = id
		} else if tag, ok := strings.CutPrefix(name, "refs/tags/"); ok && a.host.Values[name] != id {
			wanted[a.tags()+tag] = id
		}
	}
	isNew := a.head != a.made.Resolve(a.made.Values["HEAD"])
	if a.head != "" && (isNew || a.host.Values[a.tracking()] != a.made.Values[a.tracking()]) {
		wanted[a.tracking()] = a.head
	}
	return wanted
}

// BringHome gives the project the fork's new commits, branches and tags, with their objects of Git LFS. When it
// returns they are on the disk.
func (f Fork) BringHome(ctx context.Context) error {
	a, err := f.begin(ctx)
	if err != nil {
		return err
	}
	if f.Home == "" || a.now.Values["HEAD"] == "" { // they stay in the fork, as Unsaved says
		return nil
	}
	wanted := a.wanted()
	stored, err := list(a.from, func(dir, path string) bool {
		return dir == "." && len(wanted) > 0 && (topOf(path) == "objects" || topOf(path) == "lfs")
	})
	if err = cmp.Or(err, stored["."].checkPlain(isInObjects)); err != nil {
		return err
	}
	// A branch or a tag that git refuses does not hold back what is checked out.
	if err := a.fetch(ctx, map[string]string{a.tracking(): wanted[a.tracking()]}); err != nil {
		return err
	}
	failed := a.largeFiles(slices.Collect(maps.Keys(stored["."])))
	others := maps.Clone(wanted)
	delete(others, a.tracking())
	if err = errTooManyRefs; len(others) <= maxRefs {
		err = a.fetch(ctx, others)
	}
	if err != nil {
		failed = errors.Join(failed, err)
		for name := range others {
			wanted[name] = a.host.Values[name]
		}
	}
	return errors.Join(failed, a.move(ctx, wanted))
}

// walk lists the objects that the commits in from lead to, and those in without do not. A missing one begins with a question mark.
func walk(ctx context.Context, git hostgit.Repository, from, without []string) ([]string, error) {
	for _, id := range without {
		from = append(from, "^"+id)
	}
	listed, err := git.Run(ctx, lines(from), "rev-list", "--objects", "--no-object-names", "--missing=print", "--ignore-missing", "--stdin")
	return strings.Fields(listed), err
}

func objectIDs(values map[string]string) []string {
	return slices.DeleteFunc(slices.Collect(maps.Values(values)), func(id string) bool { return !refs.IsObjectID(id) })
}

// shallow returns the commits whose parents one side or the other has not fetched.
func (a *forkArrival) shallow() []string {
	both := strings.Fields(a.host.view.Text(refs.Shallow) + "\n" + a.now.view.Text(refs.Shallow))
	return slices.DeleteFunc(both, func(id string) bool { return !refs.IsObjectID(id) })
}

// fetch sends what some refs lead to. It goes by what the project has now, since the user may have pruned what the
// fork was made from.
func (a *forkArrival) fetch(ctx context.Context, wanted map[string]string) error {
	has := objectIDs(a.host.Values)
	slices.Sort(has)
	tips := slices.DeleteFunc(objectIDs(wanted), func(id string) bool { _, found := slices.BinarySearch(has, id); return found })
	if len(tips) == 0 {
		return nil
	}
	// A project that has all of its history is not made shallow.
	shallow := ""
	if a.host.view.Text(refs.Shallow) != "" {
		shallow = lines(a.shallow())
	}
	theirs, err := a.reader(ctx, true, shallow)
	if err != nil {
		return err
	}
	defer theirs.Box.Close()
	ids, err := walk(ctx, theirs, tips, has)
	if err != nil {
		return err
	}
	options := []string{fsck}
	if missing := slices.IndexFunc(ids, func(id string) bool { return id[0] == '?' }); missing >= 0 && !isPartial(a.to) {
		return fmt.Errorf("the object %s is missing", ids[missing][1:])
	} else if missing >= 0 {
		ids, options = ids[:missing], append(options, "--promisor") // git lists those last
	}
	return a.send(ctx, theirs, ids, options...)
}

// move sets the fork's refs in the project, and removes those of branches that the fork no longer has.
func (a *forkArrival) move(ctx context.Context, wanted map[string]string) (note error) {
	history := sync.OnceValue(func() []string { ids, _ := loggedIn(ctx, a.Git, a.from); return ids }) // after an error, no ref counts as the fork's own
	// A ref is this fork's own if its commit is in the fork's reflogs. Otherwise another fork of this name, or the user, has set it.
	isOwn := func(name string) bool {
		return a.host.Values[name] != a.made.Values[name] && slices.Contains(history(), a.host.Values[name])
	}
	mayReplace := func(name, id string) bool {
		return a.host.Values[name] == id || a.leadsTo(ctx, a.host.Values[name], id) || isOwn(name)
	}
	// With a branch of the same name, as older versions made, git would call the name ambiguous and take the branch.
	if head := wanted[a.tracking()]; head != "" && a.host.Values[a.branch()] != "" {
		delete(wanted, a.tracking())
		inUse := slices.ContainsFunc(slices.Collect(maps.Values(a.host.Heads)), func(h string) bool { return h == a.branch() })
		if a.host.Values[a.branch()] == head || !inUse && mayReplace(a.branch(), head) {
			wanted[a.branch()] = head
		} else {
			wanted[a.tracking()+"+HEAD"] = head
			note = hint.Errorf("your branch %s%s is checked out or has commits of its own, so the fork's are on %[1]s%[2]s+HEAD", refs.ForkBranch, a.Name).Hint("rename your branch")
		}
	}
	work := refs.Work{Repository: a.host.git, Snapshot: a.host.view, Message: "nsbox: from the fork " + a.Name}
	for name, old := range a.host.Values {
		if _, stays := wanted[name]; !stays && !a.now.Damaged && a.head != "" && strings.HasPrefix(name+"+", a.tracking()+"+") && isOwn(name) {
			work.Moves = append(work.Moves, refs.Move{Name: name, From: old})
		}
	}
	for name, id := range wanted {
		old := a.host.Values[name]
		if old == id {
			continue
		}
		work.Moves = append(work.Moves, refs.Move{Name: name, From: old, To: id})
		if tag, ok := strings.CutPrefix(name, a.tags()); ok && old == "" && a.isFree(tag) {
			work.Moves = append(work.Moves, refs.Move{Name: "refs/tags/" + tag, To: id})
		} else if refs.IsObjectID(old) && !mayReplace(name, id) && a.host.Values[name+"@"+old[:8]] == "" {
			work.Moves = append(work.Moves, refs.Move{Name: name + "@" + old[:8], To: old})
		}
	}
	if len(work.Moves) > 0 && a.host.view.Text(refs.Shallow) != "" {
		work.Shallow = work.NewShallow(a.now.view)
	}
	refused, err := work.Do(ctx)
	if len(refused) > 0 {
		err = errors.Join(err, fmt.Errorf("objects are missing for %q", refused))
	}
	for _, move := range work.Moves {
		err = cmp.Or(err, flush(a.to, move.Name), flush(a.to, "logs/"+move.Name), flush(a.to, "reftable"))
	}
	return cmp.Or(err, note)
}

// isFree reports whether a tag can have its own name. Git prefers a tag to a branch, a remote and an object of the
// same name, so the fork's must not be anything that the user has, or had, a use for.
func (a *forkArrival) isFree(tag string) bool {
	isPlain := !strings.ContainsAny(tag, "/@") && !strings.HasPrefix(tag, "-") && !strings.HasSuffix(tag, "HEAD")
	if !isPlain || len(tag) >= 4 && strings.Trim(strings.ToLower(tag), "0123456789abcdef") == "" {
		return false
	}
	for _, values := range []map[string]string{a.host.Values, a.made.Values} {
		for name := range values {
			if strings.Contains(name+"/", "/"+tag+"/") && !strings.HasPrefix(name, "refs/"+refs.ForkBranch) {
				return false
			}
		}
	}
	return true
}

// leadsTo reports whether one commit is in the history of another, in the project.
func (a *forkArrival) leadsTo(ctx context.Context, old, id string) bool {
	_, err := ask(ctx, a.Git, a.to, "merge-base", "--is-ancestor", old, id)
	return err == nil
}

// loggedIn returns the commits that the reflogs of a repository name. It fails, and does not wait, if git would meet a FIFO.
func loggedIn(ctx context.Context, git hostgit.Lazy, gitDir string) ([]string, error) {
	im, err := list(gitDir, func(dir, path string) bool {
		return repo.CommonOf(dir) == "." && (repo.ClassOf(topOf(path)) >= repo.Ref || topOf(path) == "logs")
	})
	for _, all := range im {
		err = cmp.Or(err, all.checkPlain(func(string) bool { return true }))
	}
	if err != nil {
		return nil, err
	}
	// Without --stdin, git fails with its usage if no reflog has an entry, as in a repository without a commit.
	return ask(ctx, git, gitDir, "rev-list", "--no-walk", "--reflog", "--stdin")
}

// Log returns the name that the fork's checked-out commit has in the project, and what git log says of the commits
// that a checkout of the project has yet to merge. Both are empty if no commit has arrived.
func (f Fork) Log(ctx context.Context, gitDir string, options ...string) (name, text string, err error) {
	a, err := f.begin(ctx)
	if err != nil || f.Home == "" || a.head == "" || a.head == a.made.Resolve(a.made.Values["HEAD"]) {
		return "", "", err
	}
	for _, full := range []string{a.branch(), a.tracking(), a.tracking() + "+HEAD"} {
		if a.host.Values[full] == a.head {
			name = full[strings.Index(full, refs.ForkBranch):]
		}
	}
	if name == "" {
		return "", "", nil
	}
	ours, err := startReader(ctx, a.Git, f.Home)
	if err != nil {
		return "", "", err
	}
	defer ours.Box.Close()
	text, err = ours.Box.In(gitDir).Run(ctx, "", slices.Concat([]string{"log", "--ignore-missing"}, options, []string{a.head, "^HEAD", "--"})...)
	return name, text, err
}
