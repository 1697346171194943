package store

import (
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"os"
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
	mayClone := fd >= 0 && content.Size() >= tree.ChunkSize && !w.cannotClone.Load()
	if content.Size() > maxPacked || mayClone {
		return w.addLoose(ctx, content, fd)
	}
	buffer := buffers.Get().(*[]byte)
	defer buffers.Put(buffer)
	*buffer = slices.Grow((*buffer)[:0], int(content.Size()))[:content.Size()]
	n, err := io.ReadFull(content, *buffer)
	hasShrunk := errors.Is(err, io.EOF) || errors.Is(err, io.ErrUnexpectedEOF)
	if err != nil && !hasShrunk {
		return tree.Digest{}, 0, err
	}
	sum, err := w.addPacked(ctx, (*buffer)[:n])
	return sum, int64(n), blameStore(ctx, err)
}

func (w *Writer) addPacked(ctx context.Context, data []byte) (tree.Digest, error) {
	sum := tree.Digest(sha256.Sum256(data))
	if w.has(ctx, sum, int64(len(data))) {
		return sum, nil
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

func (w *Writer) addLoose(ctx context.Context, content *io.SectionReader, fd int) (tree.Digest, int64, error) {
	sum, size, err := tree.HashCopy(ctx, nil, content)
	if err != nil || w.has(ctx, sum, size) {
		return sum, size, err
	}
	if err := w.reserve(size); err != nil {
		return sum, size, err
	}
	f, err := w.batch.create()
	if err != nil {
		return sum, size, blameStore(ctx, err)
	}
	sum, size, suffix, err := w.fill(ctx, f, io.NewSectionReader(content, 0, size), fd)
	if err := cmp.Or(err, f.Close()); err != nil {
		return sum, size, blameStore(ctx, err)
	}
	w.batch.addFile(sum, f, looseName(sum)+suffix)
	return sum, size, nil
}

// fill clones or compresses content into f. It hashes the copy, since the original may have changed meanwhile.
func (w *Writer) fill(ctx context.Context, f *os.File, content *io.SectionReader, fd int) (sum tree.Digest, size int64, suffix string, err error) {
	if fd >= 0 && unix.IoctlFileClone(int(f.Fd()), fd) == nil {
		if err = f.Truncate(content.Size()); err == nil {
			sum, size, err = tree.HashCopy(ctx, nil, f)
		}
		return sum, size, "", err
	}
	w.cannotClone.Store(true)
	stream := lz4.NewWriter(f)
	if err := stream.Apply(lz4.BlockSizeOption(lz4.Block256Kb), lz4.ChecksumOption(false)); err != nil {
		return sum, 0, "", err
	}
	sum, size, err = tree.HashCopy(ctx, nil, io.TeeReader(content, stream))
	return sum, size, compressed, cmp.Or(err, stream.Close())
}

// has reports whether the store has a sound copy of an object, or has just got one from another worktree.
func (w *Writer) has(ctx context.Context, sum tree.Digest, size int64) bool {
	if w.batch.holds(sum) {
		return true
	}
	isFirst := w.Last.ID == 0
	return !isFirst && w.reuse(ctx, w.store, sum, nil) || w.borrow(ctx, sum, size)
}

// reuse looks for a sound copy in a store, and passes it to take unless that is nil.
func (w *Writer) reuse(ctx context.Context, from *Store, sum tree.Digest, take func(location) error) bool {
	return nil == from.search(sum, func(at location) error {
		err := from.check(ctx, at)
		if err == nil && take != nil {
			err = take(at)
		}
		if err == nil && !at.packed {
			w.reusesLoose.Store(true)
		}
		return err
	})
}

// reserve counts an object against the writer's room, before it is written.
func (w *Writer) reserve(size int64) error {
	if w.reserved.Add(size+slotSize) > w.room {
		return w.noRoom
	}
	return nil
}

// blameStore hides the store's EACCES or ENOENT from the walk, which would blame the project and leave the file out.
func blameStore(ctx context.Context, err error) error {
	if err == nil || ctx.Err() != nil || errors.Is(err, ErrLimit) {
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
