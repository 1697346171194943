package private

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// errLater holds a repository back while its box runs.
var errLater = errors.New("that has to wait for the end of the box")

// errLocked holds a repository back while the user's git has the index, as git commit -a does with its editor open.
// If the branch arrived without the index, the user's next commit would take the box's work back.
var errLocked = errors.New("your git holds index.lock")

// indexPatience is how long an arrival waits for that lock. An editor's git status has it only for a moment.
const indexPatience = 2 * time.Second

// An arrival is one attempt to bring a copy home.
type arrival struct {
	*Repository
	report *Report
	final  bool // the box has ended

	base image // gets each part of box that is settled
	box  image
}

func (r *Repository) bringHome(ctx context.Context, report *Report, final bool) error {
	report.Box = r.Box
	a := arrival{Repository: r, report: report, final: final}
	now, err := list(r.path(gitName), inCopy)
	if _, agreed := r.made(); err == nil && now.signature() != agreed {
		ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
		defer cancel()
		err = a.run(ctx)
	}
	if final {
		err = errors.Join(err, a.fillSubmodules(ctx))
	}
	return err
}

func (a *arrival) run(ctx context.Context) (err error) {
	if identityOf(a.GitDir) != a.identity {
		return errors.New("the repository has been moved or replaced")
	}
	a.clearLocks()
	var steady bool
	if a.base, err = a.Repository.base(); err != nil {
		return err
	}
	if a.box, steady, err = read(a.path(gitName), inCopy); err != nil {
		return err
	} else if !steady {
		return errLater
	}
	// A submodule comes before the index that has it as a gitlink.
	for _, dir := range slices.Backward(a.box.dirs()) {
		if !isRecord(dir) {
			err = errors.Join(err, a.repository(ctx, dir))
		}
	}
	signature := a.box.signature()
	if err != nil || a.isBehind() {
		signature = ""
	}
	return errors.Join(err, a.saveBase(a.base), a.save(madeName, "", signature))
}

// isBehind reports whether some checkout has yet to arrive, or to be named.
func (a *arrival) isBehind() bool {
	return slices.ContainsFunc(a.box.dirs(), func(dir string) bool { return a.base[dir] == nil || a.hasChanged(dir, ref, index, operation) })
}

func (a *arrival) hasChanged(dir string, wanted ...class) bool {
	return slices.ContainsFunc(wanted, func(c class) bool { return len(a.base[dir].changed(a.box[dir], c)) > 0 })
}

// settle notes that the files of some classes need no more attention.
func (a *arrival) settle(dir string, done ...class) {
	if a.base[dir] == nil {
		a.base[dir] = files{}
	}
	maps.DeleteFunc(a.base[dir], func(name string, _ file) bool { return slices.Contains(done, classOf(name)) })
	for name, f := range a.box[dir] {
		if slices.Contains(done, classOf(name)) {
			a.base[dir][name] = f
		}
	}
}

func (a *arrival) onHostAt(dir string, names ...string) string {
	return filepath.Join(a.GitDir, dir, filepath.Join(names...))
}

// repository brings home one repository of the copy, with its worktrees.
func (a *arrival) repository(ctx context.Context, dir string) error {
	checkouts := a.checkoutsOf(dir)
	if !a.final && slices.ContainsFunc(checkouts, func(c *checkout) bool { return len(a.newGitlinks(c)) > 0 }) {
		return errLater // the box could still put a repository there
	}
	if slices.ContainsFunc(checkouts, a.staysLocked) {
		return errLocked
	}
	if a.base[dir] == nil {
		if err := a.makeRepository(dir); err != nil {
			return fmt.Errorf("%q: %w", dir, err)
		}
	}
	// Settings come first, since they can say how the rest is stored. A failure there need not hold up the commits.
	failed := a.settings(dir)
	if err := errors.Join(a.objects(ctx, dir), a.plainFiles(dir)); err != nil {
		return errors.Join(failed, err)
	}
	if err := a.refs(ctx, dir, checkouts); err != nil {
		return errors.Join(failed, err)
	}
	for _, c := range checkouts {
		err := a.checkout(ctx, c)
		if err != nil && strings.Contains(err.Error(), "index.lock") && !a.staysLocked(c) { // it came in between
			err = a.checkout(ctx, c)
		}
		if err != nil && a.staysLocked(c) {
			err = errLocked
		}
		failed = errors.Join(failed, err)
	}
	return errors.Join(failed, a.removeRecords(dir))
}

// staysLocked waits until the host's index can take the changes of a checkout, and reports if it cannot.
func (a *arrival) staysLocked(c *checkout) bool {
	ctx, cancel := context.WithTimeout(context.Background(), indexPatience)
	defer cancel()
	return a.hasChanged(c.dir, index) && safefs.Retry(ctx, func() error {
		if unix.Access(a.onHostAt(c.dir, "index.lock"), unix.F_OK) == nil {
			return unix.EAGAIN
		}
		return nil
	}) != nil
}

// makeRepository gives the host an empty git directory for a submodule that the box has cloned.
func (a *arrival) makeRepository(dir string) error {
	// Inside another git directory, it would have the names of that one's files to choose from.
	for above := filepath.Dir(dir); a.base[above] == nil && a.box[above] == nil; above = filepath.Dir(above) {
		if _, err := os.Lstat(a.onHostAt(above, "HEAD")); err == nil {
			return errors.New("it lies in another git directory")
		}
	}
	if names, _ := os.ReadDir(a.onHostAt(dir)); len(names) > 0 {
		return errors.New("the host has made that git directory too")
	}
	skeleton := files{"HEAD": {data: "ref: refs/heads/.invalid\n"}}
	if _, isReftable := a.box[dir]["reftable/tables.list"]; isReftable {
		skeleton["reftable/tables.list"] = file{}
	} else if head := a.box[dir]["HEAD"]; repo.ValidHead(head.data) {
		skeleton["HEAD"] = file{data: "ref: refs/heads/nsbox/none\n"}
	}
	err := errors.Join(os.MkdirAll(a.onHostAt(dir, "objects/pack"), 0o777), os.MkdirAll(a.onHostAt(dir, "refs"), 0o777))
	for name, f := range skeleton {
		err = errors.Join(err, a.swap(dir, name, nil, &f))
	}
	a.base[dir] = skeleton
	return err
}

// settings passes on the harmless keys, and keeps the other keys, hooks and unknown files for the project's later boxes.
func (a *arrival) settings(dir string) (err error) {
	for _, name := range a.base[dir].changed(a.box[dir], config) {
		if written, exists := a.box[dir][name]; exists {
			failed := a.own(dir).At(name).Publish([]byte(a.base[dir][name].data), []byte(written.data))
			err = errors.Join(err, safefs.PathError("write", a.onHostAt(dir, name), failed))
		}
	}
	for _, name := range a.base[dir].changed(a.box[dir], own) {
		if _, exists := a.box[dir][name]; exists {
			err = errors.Join(err, copyFile(a.path(gitName, dir), a.own(dir).Dir, name))
		} else if root, missing := os.OpenRoot(a.own(dir).Dir); missing == nil {
			_ = root.Remove(name) // it may have been one of the user's, which stays
			root.Close()
		}
	}
	if err == nil {
		a.settle(dir, config, own)
	}
	return err
}

// plainFiles lets the user's version win, and names those of the box's that anyone would miss.
func (a *arrival) plainFiles(dir string) error {
	for _, name := range a.base[dir].changed(a.box[dir], plain) {
		err := a.swapFile(dir, name)
		if errors.Is(err, errCollision) && (strings.HasPrefix(name, "info/") || name == "shallow") {
			a.note(hint.Errorf("you and the box both changed %q, and yours stays", a.onHostAt(dir, name)))
		} else if err != nil && !errors.Is(err, errCollision) {
			return err
		}
	}
	a.settle(dir, plain)
	return nil
}

func (a *arrival) note(err error) { a.report.Notes = append(a.report.Notes, err) }

var errCollision = errors.New("you changed it too")

// swapFile gives the host the box's version of a file, if the host still has the base's.
func (a *arrival) swapFile(dir, name string) error {
	var from, to *file
	if f, ok := a.base[dir][name]; ok {
		from = &f
	}
	if f, ok := a.box[dir][name]; ok {
		to = &f
	}
	return a.swap(dir, name, from, to)
}

// swap changes a file of the host's by compare-and-swap. Nil stands for no file.
func (a *arrival) swap(dir, name string, from, to *file) error {
	path := a.onHostAt(dir, name)
	isAs := func(now []byte, f *file) bool {
		return f == nil && now == nil || f != nil && now != nil && (string(now) == f.data || string(now) == forHost(name, f.data))
	}
	if to == nil {
		now, err := safefs.ReadFile(safefs.Cwd, path, maxFile)
		if safefs.Missing(err) {
			return nil
		} else if err == nil && !isAs(now.Data, from) {
			return errCollision
		}
		// Git takes an empty rebase-merge for a rebase.
		for err = os.Remove(path); err == nil && strings.Contains(name, "/") && filepath.Dir(name) != "reftable"; {
			name = filepath.Dir(name)
			_ = unix.Rmdir(a.onHostAt(dir, name)) // it may hold more
		}
		return err
	}
	if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
		return err
	}
	// Git trusts an index entry only if the index is younger than the file, so the time comes along.
	return safefs.PathError("write", path, repo.ReplaceLocked(path, to.modified, func(now []byte) ([]byte, error) {
		if !isAs(now, from) && !isAs(now, to) {
			return nil, errCollision
		}
		return append([]byte{}, forHost(name, to.data)...), nil
	}))
}

// forHost returns the version of a file that the host gets.
func forHost(name, text string) string {
	if disarm := repo.Disarmer(name); disarm != nil {
		return disarm(text)
	}
	// Git can take any of these files for a ref, and passes BISECT_START to git checkout.
	if !repo.StaysInRefs(text) || name == "BISECT_START" && strings.HasPrefix(strings.TrimSpace(text), "-") {
		return ""
	}
	return text
}

// removeRecords follows git worktree remove and prune, for the worktrees that the box could write.
func (a *arrival) removeRecords(repository string) (err error) {
	for _, dir := range a.base.dirs() {
		if a.box[dir] != nil || !isRecord(dir) || commonOf(dir) != repository {
			continue
		}
		tree := a.tree(dir)
		if _, gone := os.Lstat(filepath.Join(tree, ".git")); hostpath.WithinAny(a.Writable, tree) && safefs.Missing(gone) {
			err = errors.Join(err, os.RemoveAll(a.onHostAt(dir)))
			_ = unix.Rmdir(a.onHostAt(filepath.Dir(dir))) // it may hold more
		}
		delete(a.base, dir)
	}
	return err
}
