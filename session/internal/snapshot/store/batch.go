package store

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"sync"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Past this many new objects, as in a first snapshot, one flush of the file system beats an fsync of each.
const manyObjects = 2000

func (w *Writer) tempPath(number int64) string {
	return w.store.path("tmp/" + strconv.FormatInt(number, 10))
}

// Add stores content, unless the store has a sound copy. If fd is not -1, it is the file that holds the content.
// Several goroutines may call it at once.
func (w *Writer) Add(ctx context.Context, content *io.SectionReader, fd int) (tree.Digest, int64, error) {
	sum, size, err := tree.HashCopy(ctx, nil, content)
	if err != nil {
		return sum, size, err
	}
	w.mu.Lock()
	_, staged := w.staged[sum]
	w.mu.Unlock()
	if staged || w.store.check(ctx, sum) == nil {
		return sum, size, nil
	}
	if err := w.reserve(size); err != nil {
		return sum, size, err
	}
	sum, size, err = w.stage(ctx, io.NewSectionReader(content, 0, size), fd)
	if err != nil && ctx.Err() == nil {
		// If the walk saw the store's EACCES or ENOENT, it would blame the project and leave the file out.
		err = storeError{err}
	}
	return sum, size, err
}

// stage names the copy by its own hash, since the original may have changed since it was hashed.
func (w *Writer) stage(ctx context.Context, content *io.SectionReader, fd int) (sum tree.Digest, size int64, err error) {
	if err := w.prepare(); err != nil {
		return sum, 0, err
	}
	number := w.serial.Add(1)
	f, err := openFile(w.tempPath(number), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return sum, 0, err
	}
	if fd >= 0 && content.Size() >= tree.ChunkSize && unix.IoctlFileClone(int(f.Fd()), fd) == nil {
		err = f.Truncate(content.Size())
		if err == nil {
			sum, size, err = tree.HashCopy(ctx, nil, f)
		}
	} else {
		sum, size, err = tree.HashCopy(ctx, f, content)
	}
	if err := cmp.Or(err, f.Close()); err != nil {
		return sum, 0, err
	}
	w.mu.Lock()
	defer w.mu.Unlock()
	w.staged[sum] = number
	w.bytes += size
	return sum, size, nil
}

// nameObjects makes the objects durable under their names.
func (w *Writer) nameObjects(ctx context.Context) error {
	if err := w.flush(ctx); err != nil {
		return err
	}
	if w.bytes > 0 {
		u := w.store.readUsage()
		u.added += w.bytes
		w.store.writeUsage(u)
	}
	for sum, number := range w.staged {
		if err := cmp.Or(ctx.Err(), unix.Rename(w.tempPath(number), w.store.objectPath(sum))); err != nil {
			return err
		}
	}
	return syncPaths(w.store.path("objects"))
}

func (w *Writer) flush(ctx context.Context) error {
	if len(w.staged) > manyObjects {
		fd, err := open(w.store.dir, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Syncfs(fd)
	}
	// Calls that wait together share a commit of the journal.
	numbers := slices.Collect(maps.Values(w.staged))
	errs := make([]error, min(len(numbers), 16))
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for next := i; next < len(numbers) && errs[i] == nil; next += len(errs) {
				errs[i] = cmp.Or(ctx.Err(), syncPaths(w.tempPath(numbers[next])))
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// A storeError is a failure to write the store. Of the errnos, errors.Is sees only those of a full disk.
type storeError struct{ cause error }

func (e storeError) Error() string { return fmt.Sprint("cannot store it: ", e.cause) }

func (e storeError) Is(target error) bool {
	return (target == unix.ENOSPC || target == unix.EDQUOT) && errors.Is(e.cause, target)
}
