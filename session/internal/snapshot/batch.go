package snapshot

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strconv"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"
)

// Past this many new objects, as in a first snapshot, one flush of the file system beats an fsync of each.
const manyObjects = 2000

// A batch gathers new objects in tmp/. They get their names only once they are on disk, so a crash leaves no
// torn object behind. Its user holds the store's lock.
type batch struct {
	store   *Store
	prepare func() error
	used    bool
	serial  atomic.Int64

	mu     sync.Mutex
	staged map[digest]int64 // to the number of the file in tmp/
	bytes  int64
}

func (s *Store) newBatch() *batch {
	b := &batch{store: s, staged: map[digest]int64{}}
	b.prepare = sync.OnceValue(func() error {
		b.used = true
		return cmp.Or(os.RemoveAll(s.path("tmp")), os.Mkdir(s.path("tmp"), 0o700))
	})
	return b
}

func (b *batch) tempPath(number int64) string {
	return b.store.path("tmp/" + strconv.FormatInt(number, 10))
}

// add stores content, unless the store has a sound copy. If fd is not -1, it is the file that holds the content.
func (b *batch) add(ctx context.Context, content *io.SectionReader, fd int) (digest, int64, error) {
	sum, size, err := hashCopy(ctx, nil, content)
	if err != nil {
		return sum, size, err
	}
	b.mu.Lock()
	_, staged := b.staged[sum]
	b.mu.Unlock()
	if staged || b.store.verify(ctx, sum) == nil {
		return sum, size, nil
	}
	sum, size, err = b.stage(ctx, io.NewSectionReader(content, 0, size), fd)
	if err != nil && ctx.Err() == nil {
		// Not wrapped: the walk must not take the store's EACCES or ENOENT for the project's, and leave the file out.
		err = storeError{err}
	}
	return sum, size, err
}

// stage names the copy by its own hash, since the original may have changed since it was hashed.
func (b *batch) stage(ctx context.Context, content *io.SectionReader, fd int) (sum digest, size int64, err error) {
	if err := b.prepare(); err != nil {
		return sum, 0, err
	}
	number := b.serial.Add(1)
	f, err := openFile(b.tempPath(number), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
	if err != nil {
		return sum, 0, err
	}
	if fd >= 0 && content.Size() >= chunkSize && unix.IoctlFileClone(int(f.Fd()), fd) == nil {
		if err = f.Truncate(content.Size()); err == nil {
			sum, size, err = hashCopy(ctx, nil, f)
		}
	} else {
		sum, size, err = hashCopy(ctx, f, content)
	}
	if err = cmp.Or(err, f.Close()); err != nil {
		return sum, 0, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	b.staged[sum] = number
	b.bytes += size
	return sum, size, nil
}

// commit makes the objects durable under their names.
func (b *batch) commit(ctx context.Context) error {
	if err := b.flush(ctx); err != nil {
		return err
	}
	if b.bytes > 0 {
		u := b.store.readUsage()
		u.added += b.bytes
		b.store.writeUsage(u)
	}
	for sum, number := range b.staged {
		if err := cmp.Or(ctx.Err(), unix.Rename(b.tempPath(number), b.store.objectPath(sum))); err != nil {
			return err
		}
	}
	return syncPaths(b.store.path("objects"))
}

func (b *batch) flush(ctx context.Context) error {
	if len(b.staged) > manyObjects {
		fd, err := open(b.store.dir, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Syncfs(fd)
	}
	// Calls that wait together share a commit of the journal.
	todo := make(chan int64, len(b.staged))
	for _, number := range b.staged {
		todo <- number
	}
	close(todo)
	errs := make([]error, min(len(b.staged), 16))
	var wg sync.WaitGroup
	for i := range errs {
		wg.Go(func() {
			for number := range todo {
				if errs[i] = cmp.Or(ctx.Err(), syncPaths(b.tempPath(number))); errs[i] != nil {
					return
				}
			}
		})
	}
	wg.Wait()
	return cmp.Or(errs...)
}

// discard frees what was not committed. What it misses, the next batch removes.
func (b *batch) discard() {
	if b.used {
		_ = os.RemoveAll(b.store.path("tmp"))
	}
}

// A storeError is a failure to write the store. Of the errnos, errors.Is sees only those of a full disk.
type storeError struct{ cause error }

func (e storeError) Error() string { return fmt.Sprint("cannot store it: ", e.cause) }

func (e storeError) Is(target error) bool {
	return (target == unix.ENOSPC || target == unix.EDQUOT) && errors.Is(e.cause, target)
}
