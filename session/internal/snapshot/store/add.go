package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"

	"github.com/pierrec/lz4/v4"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

var (
	buffers     = sync.Pool{New: func() any { return new([]byte) }}
	compressors = sync.Pool{New: func() any { return new(lz4.Compressor) }}
)

// Add stores content, unless the store has a sound copy. If fd is not -1, it is the file that holds the content.
// Several goroutines may call it at once.
func (w *Writer) Add(ctx context.Context, content *io.SectionReader, fd int) (tree.Digest, int64, error) {
	return w.add(ctx, content, fd, adding{limit: forever})
}

// adding says how some content is added.
type adding struct {
	limit    int64 // if the writer's total would pass this many bytes, the result is [ErrNoRoom]
	trusting bool  // chunks that are stored already are not verified, which would be slow in every turn
}

func (w *Writer) add(ctx context.Context, content *io.SectionReader, fd int, how adding) (tree.Digest, int64, error) {
	size := content.Size()
	if fd >= 0 && size >= tree.ChunkSize && !w.cannotClone.Load() {
		if sum, cloned, err := w.addClone(ctx, fd, size); cloned || err != nil {
			return sum, size, blameStore(ctx, err)
		}
	}
	if size > maxPacked {
		return w.addChunks(ctx, content, how)
	}
	sum, n, err := w.addPiece(ctx, content, int(size), how)
	return sum, int64(n), err
}

// addPiece stores the next size bytes as one object, or as many as there are.
func (w *Writer) addPiece(ctx context.Context, content io.Reader, size int, how adding) (tree.Digest, int, error) {
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], size)[:size]
	n, err := io.ReadFull(content, *buffer)
	if atEnd := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF); err != nil && !atEnd || ctx.Err() != nil {
		return tree.Digest{}, 0, cmp.Or(ctx.Err(), err)
	}
	sum, err := w.addPacked(ctx, (*buffer)[:n], how)
	return sum, n, blameStore(ctx, err)
}

func (w *Writer) addPacked(ctx context.Context, data []byte, how adding) (tree.Digest, error) {
	sum := tree.Digest(sha256.Sum256(data))
	if w.has(ctx, sum, int64(len(data)), how.trusting) {
		return sum, nil
	}
	if w.reserved.Load()+int64(len(data)) > how.limit {
		return sum, ErrNoRoom
	}
	if err := w.reserve(int64(len(data))); err != nil {
		return sum, err
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	compressor := compressors.Get().(*lz4.Compressor)
	defer compressors.Put(compressor)
	*buffer = slices.Grow((*buffer)[:0], len(data))[:len(data)]
	n, err := compressor.CompressBlock(data, *buffer)
	if shrank := err == nil && n > 0 && n < len(data); !shrank {
		return sum, w.batch.addPacked(sum, data, len(data))
	}
	return sum, w.batch.addPacked(sum, (*buffer)[:n], len(data))
}

// has reports whether the store has a sound copy of an object. It may borrow one from another store.
func (w *Writer) has(ctx context.Context, sum tree.Digest, size int64, trusting bool) bool {
	if w.batch.holds(sum) {
		return true
	}
	check := func(at location) error {
		if at.packed && trusting {
			return nil
		}
		err := w.store.check(ctx, at, nil)
		if err == nil && !at.packed {
			w.reusesLoose.Store(true)
		}
		return err
	}
	isFirst := w.Last.ID == 0
	return !isFirst && w.store.search(sum, check) == nil || w.borrow(ctx, sum, size)
}

// reserve counts an object against the writer's room, before it is written.
func (w *Writer) reserve(size int64) error {
	if w.reserved.Add(size+slotSize) > w.room {
		return w.noRoom
	}
	return nil
}

// blameStore wraps a failure to write the store. The walk would take a bare EACCES or ENOENT for the project's, and
// would leave the file out.
func blameStore(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrLimit) || errors.Is(err, ErrNoRoom) {
		return err
	}
	return storeError{err}
}

// A storeError is a failure to write the store. Of the errnos, errors.Is sees only those of a full disk.
type storeError struct{ cause error }

func (e storeError) Error() string { return fmt.Sprint("cannot store it: ", e.cause) }

func (e storeError) Is(target error) bool {
	return (target == unix.ENOSPC || target == unix.EDQUOT) && errors.Is(e.cause, target)
}
