package fork

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/state"
	"github.com/nsbox/nsbox/session/internal/words"
)

// Each box or command that uses a fork has a shared lock on its folder. Making or deleting it takes the exclusive lock.

// ErrInUse means that a box or another command has the fork.
var ErrInUse = errors.New("is in use")

// Open keeps the fork from being dropped until release is called. If the fork is not complete, it first empties its
// folder and calls fill. Of several callers at once, one does that and the others wait.
func (f *Fork) Open(ctx context.Context, fill func(context.Context) error) (release func(), err error) {
	var dir int
	err = safefs.Retry(ctx, func() (err error) {
		if dir, err = f.lockToUse(); !errors.Is(err, errIncomplete) {
			return err
		}
		if dir, err = f.lock(unix.LOCK_EX); err != nil {
			return err
		}
		defer safefs.Release(dir)
		if complete, err := f.Complete(); !complete && err == nil {
			if err := f.create(ctx, dir, fill); err != nil {
				return err
			}
		}
		return unix.EAGAIN // the next try takes the shared lock
	})
	if err != nil {
		return nil, err
	}
	return func() { safefs.Release(dir) }, nil
}

// Use is [Fork.Open] for an apply, whose fork has to exist. It also waits for other applies to the same project, since
// each merges into what the last has left. It calls waiting before it waits.
func (f *Fork) Use(ctx context.Context, waiting func()) (release func(), err error) {
	dir, err := -1, errIncomplete
	if _, missing := os.Lstat(f.Dir); missing == nil {
		dir, err = f.lockToUse()
	}
	switch {
	case errors.Is(err, errIncomplete):
		return nil, f.Missing()
	case errors.Is(err, unix.EAGAIN):
		return nil, hint.Errorf("the fork %q is being made or dropped", f.Name).Hint("try again when that has finished")
	case err != nil:
		return nil, err
	}
	queue, err := safefs.Open(dir, "..", safefs.ForListing)
	release = func() { safefs.Release(queue); safefs.Release(dir) }
	if err == nil && unix.Flock(queue, unix.LOCK_EX|unix.LOCK_NB) != nil {
		waiting()
		err = safefs.Lock(ctx, queue)
	}
	if err != nil {
		release()
		return nil, err
	}
	return release, nil
}

// Missing is the error for a fork that does not exist.
func (f *Fork) Missing() error {
	if _, err := os.Lstat(f.Files()); err == nil {
		return hint.Errorf("%q has no fork called %q yet, since its copy is not complete", f.Project, f.Name).Hint("nsbox --fork %s AGENT makes it", f.Name)
	}
	missing := hint.Errorf("%q has no fork called %q", f.Project, f.Name)
	all, _ := List(f.stateDir(), f.Project) // they are only for the hint
	var others []string
	for _, other := range all {
		if other.Name != f.Name {
			others = append(others, other.Name)
		}
	}
	if len(others) > 0 {
		return missing.Hint("it has %s", words.Some(others))
	}
	return missing.Hint("nsbox --fork %s AGENT makes it", f.Name)
}

var errIncomplete = errors.New("the fork is not complete")

func (f *Fork) lockToUse() (int, error) {
	dir, err := f.lock(unix.LOCK_SH)
	if err != nil {
		return -1, err
	}
	complete, err := f.Complete()
	if complete {
		return dir, nil
	}
	safefs.Release(dir)
	return -1, cmp.Or(err, errIncomplete)
}

// lock makes the folder if it is missing. It gives EAGAIN if another has the lock, or has just deleted the folder.
func (f *Fork) lock(how int) (int, error) {
	dir, err := safefs.MkdirAll(f.Dir, safefs.ForListing)
	if err != nil {
		return -1, safefs.PathError("open", f.Dir, err)
	}
	var st unix.Stat_t
	if err = unix.Flock(dir, how|unix.LOCK_NB); err == nil {
		err = unix.Fstat(dir, &st)
	}
	if err == nil && st.Nlink == 0 {
		err = unix.EAGAIN
	}
	if err != nil {
		safefs.Release(dir)
		return -1, err
	}
	return dir, nil
}

func (f *Fork) create(ctx context.Context, dir int, fill func(context.Context) error) error {
	leftovers, err := os.ReadDir(f.Dir)
	for _, entry := range leftovers {
		err = errors.Join(err, safefs.RemoveAll(filepath.Join(f.Dir, entry.Name())))
	}
	if err == nil {
		err = fill(ctx)
	}
	if err == nil { // or a power cut would leave empty files, which apply would take for the agent's work
		err = unix.Syncfs(dir)
	}
	if err == nil {
		err = safefs.Replace(dir, formatFile, []byte(formatLine+"\n"+state.Key(f.stateDir(), f.Project)+"\n"), safefs.Attributes{Durable: true})
	}
	if err == nil { // the next start would empty a fork without that file
		err = unix.Fsync(dir)
	}
	if err == nil {
		return nil
	}
	_ = safefs.RemoveAll(f.Dir) // what stays is not complete, so the next try removes it
	cause := err
	if errors.Is(err, unix.EAGAIN) { // it must not pass for a busy lock
		cause = errors.New(cause.Error())
	}
	return hint.Default(fmt.Errorf("cannot make the fork %q: %w", f.Name, cause),
		cmp.Or(hint.Of(err).Fix, "nothing is lost; if the disk is full, make room with nsbox gc or nsbox drop, or set XDG_STATE_HOME"))
}

// Locked is a fork in which no box runs, and in which none can start until it is unlocked.
type Locked struct {
	*Fork
	dir int
}

// LockToDrop fails with [ErrInUse] if a box or another command is using the fork.
func (f *Fork) LockToDrop() (*Locked, error) {
	if _, err := os.Lstat(f.Dir); err != nil {
		return nil, f.Missing()
	}
	dir, err := f.lock(unix.LOCK_EX)
	if errors.Is(err, unix.EAGAIN) {
		return nil, fmt.Errorf("the fork %q %w", f.Name, ErrInUse)
	} else if err != nil {
		return nil, err
	}
	return &Locked{f, dir}, nil
}

// Unlock lets boxes start in the fork again, if it is still there.
func (f *Locked) Unlock() { safefs.Release(f.dir) }

// Delete deletes the fork.
func (f *Locked) Delete() (err error) {
	if err = unix.Unlinkat(f.dir, formatFile, 0); err == nil {
		err = unix.Fsync(f.dir) // or a power cut could leave a fork that seems to have deleted the project's files
	}
	if err != nil && !safefs.Missing(err) {
		return safefs.PathError("remove", filepath.Join(f.Dir, formatFile), err)
	}
	return safefs.RemoveAll(f.Dir)
}
