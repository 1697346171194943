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
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
)

// errLater reports work that cannot arrive while its box runs.
var errLater = errors.New("that has to wait for the end of the box")

// errLocked reports that the user's git holds the index, as git commit -a does while its editor is open. Nothing
// arrives then. If the branch arrived without the index, the user's next commit would take the box's work back.
var errLocked = errors.New("your git holds index.lock")

var errCollision = errors.New("you changed it too")

// indexPatience is how long an arrival waits for that lock. An editor's git status has it only for a moment.
const indexPatience = 2 * time.Second

// An arrival is one attempt to bring a copy home.
type arrival struct {
	*Repository
	report *Report
	final  bool // the box has ended

	base image // the copy when it last agreed with the host; it takes on each part of box that has arrived
	box  image // the copy as it is now
}

// bringHome lets the box's work arrive. Final says that the box has ended.
func (r *Repository) bringHome(ctx context.Context, report *Report, final bool) error {
	report.Box = r.Box
	a := arrival{Repository: r, report: report, final: final}
	_, unchanged, err := r.listCopy()
	if err == nil && !unchanged {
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
	if a.box, steady, err = read(a.path(gitName), mayHoldWork); err != nil {
		return err
	} else if !steady {
		return errLater
	}
	// A submodule comes before the index that has it as a gitlink.
	for _, dir := range slices.Backward(a.box.dirs()) {
		if !repo.IsRecord(dir) {
			err = errors.Join(err, a.repository(ctx, dir))
		}
	}
	signature := a.box.signature()
	if err != nil || a.isBehind() {
		signature = ""
	}
	return errors.Join(err, a.saveBase(a.base), a.save(madeName, "", signature))
}

// isBehind reports whether the refs, the index or the operation of some checkout have not been settled.
func (a *arrival) isBehind() bool {
	return slices.ContainsFunc(a.box.dirs(), func(dir string) bool {
		return a.base[dir] == nil || a.hasChanged(dir, repo.Ref, repo.Index, repo.Operation)
	})
}

func (a *arrival) hasChanged(dir string, wanted ...repo.Class) bool {
	return slices.ContainsFunc(wanted, func(c repo.Class) bool { return len(a.base[dir].changed(a.box[dir], c)) > 0 })
}

// settle makes the box's files of some classes the base, once they have arrived or the user has been told why not.
func (a *arrival) settle(dir string, done ...repo.Class) {
	if a.base[dir] == nil {
		a.base[dir] = files{}
	}
	maps.DeleteFunc(a.base[dir], func(name string, _ file) bool { return slices.Contains(done, repo.ClassOf(name)) })
	for name, f := range a.box[dir] {
		if slices.Contains(done, repo.ClassOf(name)) {
			a.base[dir][name] = f
		}
	}
}

func (a *arrival) onHostAt(dir string, names ...string) string {
	return filepath.Join(a.GitDir, dir, filepath.Join(names...))
}

func (a *arrival) note(err error) { a.report.Notes = append(a.report.Notes, err) }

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
		if err != nil && a.staysLocked(c) {
			err = errLocked
		} else if err != nil && a.checkout(ctx, c) == nil { // the user's git held a lock for a moment
			err = nil
		}
		failed = errors.Join(failed, err)
	}
	return errors.Join(failed, a.removeRecords(dir))
}

// staysLocked waits for the user's git to release the index of a checkout that the box has changed. It reports if that does not happen.
func (a *arrival) staysLocked(c *checkout) bool {
	ctx, cancel := context.WithTimeout(context.Background(), indexPatience)
	defer cancel()
	return a.hasChanged(c.dir, repo.Index) && safefs.Retry(ctx, func() error {
		if unix.Access(a.onHostAt(c.dir, "index.lock"), unix.F_OK) == nil {
			return unix.EAGAIN
		}
		return nil
	}) != nil
}

// makeRepository gives the host an empty git directory for a submodule that the box has cloned.
func (a *arrival) makeRepository(dir string) error {
	// If it could lie inside another git directory, the box could choose its name so as to write that one's files.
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
	a.base[dir] = skeleton
	return errors.Join(os.MkdirAll(a.onHostAt(dir, "objects/pack"), 0o777), a.makeGitDir(dir, skeleton))
}

// makeGitDir gives the host a new git directory with some files, and with its folder of refs.
func (a *arrival) makeGitDir(dir string, skeleton files) error {
	err := os.MkdirAll(a.onHostAt(dir, "refs"), 0o777)
	for name, f := range skeleton {
		path := a.onHostAt(dir, name)
		err = errors.Join(err, os.MkdirAll(filepath.Dir(path), 0o777), os.WriteFile(path, []byte(f.data), 0o666))
	}
	return err
}

// settings passes on the harmless keys, and keeps the other keys, hooks and unknown files for the project's later boxes.
func (a *arrival) settings(dir string) (err error) {
	for _, name := range a.base[dir].changed(a.box[dir], repo.Config) {
		if written, exists := a.box[dir][name]; exists {
			failed := a.own(dir).At(name).Publish([]byte(a.base[dir][name].data), []byte(written.data))
			err = errors.Join(err, safefs.PathError("write", a.onHostAt(dir, name), failed))
		}
	}
	for _, name := range a.base[dir].changed(a.box[dir], repo.Unknown) {
		if _, exists := a.box[dir][name]; exists {
			err = errors.Join(err, copyFile(a.path(gitName, dir), a.own(dir).Dir, name))
		} else if root, missing := os.OpenRoot(a.own(dir).Dir); missing == nil {
			_ = root.Remove(name) // if the file was the user's, there is no private one, and the user's stays
			root.Close()
		}
	}
	if err == nil {
		a.settle(dir, repo.Config, repo.Unknown)
	}
	return err
}

// plainFiles says nothing about a file that git overwrites all the time, such as FETCH_HEAD.
func (a *arrival) plainFiles(dir string) error {
	return a.swapFiles(dir, repo.Plain, func(name string) bool { return topOf(name) == "info" || name == refs.Shallow })
}

// swapFiles gives the host the box's version of each file of a class. Where the user has changed
// the file too, theirs stays, and they are told if matters is true of its name.
func (a *arrival) swapFiles(dir string, c repo.Class, matters func(name string) bool) error {
	for _, name := range a.base[dir].changed(a.box[dir], c) {
		if err := a.swapFile(dir, name); err != nil && !errors.Is(err, errCollision) {
			return err
		} else if err != nil && matters(name) {
			a.note(hint.Errorf("you and the box both changed %q, and yours stays", a.onHostAt(dir, name)))
		}
	}
	a.settle(dir, c)
	return nil
}

// swapFile gives the host the box's version of a file, or removes the file if the box has.
// It is a compare-and-swap: if the host no longer has the version of the base, the error is errCollision.
func (a *arrival) swapFile(dir, name string) error {
	path := a.onHostAt(dir, name)
	isAsIn := func(im image, now []byte) bool {
		f, exists := im[dir][name]
		return exists == (now != nil) && (string(now) == f.data || string(now) == forHost(name, f.data))
	}
	if to, exists := a.box[dir][name]; exists {
		if err := os.MkdirAll(filepath.Dir(path), 0o777); err != nil {
			return err
		}
		// Git trusts an index entry only if the index is younger than the file, so the time comes along.
		return safefs.PathError("write", path, repo.ReplaceLocked(path, to.modified, func(now []byte) ([]byte, error) {
			if !isAsIn(a.base, now) && !isAsIn(a.box, now) {
				return nil, errCollision
			}
			return append([]byte{}, forHost(name, to.data)...), nil
		}))
	}
	now, err := safefs.ReadFile(safefs.Cwd, path, maxFile)
	if safefs.Missing(err) {
		return nil
	} else if err == nil && !isAsIn(a.base, now.Data) {
		return errCollision
	}
	// The folders go too, since git takes an empty rebase-merge for a rebase.
	for err = os.Remove(path); err == nil && strings.Contains(name, "/") && filepath.Dir(name) != "reftable"; {
		name = filepath.Dir(name)
		_ = unix.Rmdir(a.onHostAt(dir, name)) // it fails if the folder is not empty
	}
	return err
}

// forHost returns the version of a file that the host gets. It is empty if the text is not allowed.
func forHost(name, text string) string {
	switch use := repo.UseOf(name); {
	case use.Disarm != nil:
		return use.Disarm(text)
	case use.Valid != nil && !use.Valid(text), !repo.StaysInRefs(text): // git can take any of these files for a ref
		return ""
	}
	return text
}
