package store

import (
	"bufio"
	"cmp"
	"context"
	"crypto/sha256"
	"errors"
	"io"
	"os"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Content that is too large for a pack is stored as chunks, with a file that lists their hashes. So a database that
// changes in every turn, or a log that grows, costs only the chunks that differ.
const (
	chunkSize = 256 << 10
	chunkList = ".list" // ends the name of that file
)

// A huge file is stored only if a tenth of the disk stays free, or hugeSpare of a large disk.
const (
	hugeFile  = 100 << 20
	hugeSpare = 10 << 30
)

// ErrNoRoom means that a large file was not stored. The writer can go on without it.
var ErrNoRoom = errors.New("there is no room for it")

// AddFile is Add for the open file fd, of which the store may hold an earlier version. It can fail with [ErrNoRoom].
func (w *Writer) AddFile(ctx context.Context, content *io.SectionReader, fd int, earlier *tree.Node) (tree.Digest, int64, error) {
	size := content.Size()
	if size <= maxPacked {
		return w.Add(ctx, content, fd)
	}
	// Small files cannot be left out, so some of the room stays for them.
	how := adding{limit: min(w.room-w.room/4, w.disk.room(diskSpare, 4))}
	if size > hugeFile {
		how.limit = min(how.limit, w.disk.room(hugeSpare, 10))
		w.oneHuge.Lock() // two that fit only alone would both fail half way
		defer w.oneHuge.Unlock()
	}
	growth := size
	if earlier.HasContent() {
		growth, how.trusting = size-earlier.Size, w.session != nil
		if mayBeWhole := earlier.Links == 0 && growth == 0; mayBeWhole { // formats 1 and 2 stored it whole
			if sum, size, err := tree.HashCopy(ctx, nil, io.NewSectionReader(content, 0, size)); err != nil || w.has(ctx, sum, size, false) {
				return sum, size, err
			}
		}
	}
	if growth > 0 && w.reserved.Load()+growth > how.limit {
		return tree.Digest{}, 0, ErrNoRoom
	}
	return w.add(ctx, content, fd, how)
}

// A disk has the total and the free bytes of the store's file system.
type disk struct{ size, free int64 }

// room returns how many bytes can be written while spare bytes stay free. On a small disk, one part in oneIn stays free
// instead.
func (d disk) room(spare, oneIn int64) int64 {
	if d.size == 0 { // some file systems do not tell
		return forever
	}
	return d.free - min(spare, d.size/oneIn)
}

func (w *Writer) addChunks(ctx context.Context, content io.Reader, how adding) (sum tree.Digest, size int64, err error) {
	f, err := w.batch.create()
	if err != nil {
		return sum, 0, blameStore(ctx, err)
	}
	defer f.Close()
	whole, list := sha256.New(), bufio.NewWriter(f)
	for n := chunkSize; n == chunkSize; size += int64(n) {
		var chunk tree.Digest
		if chunk, n, err = w.addPiece(ctx, io.TeeReader(content, whole), chunkSize, how); err != nil {
			return sum, 0, err
		}
		_, _ = list.Write(chunk[:]) // Flush reports a failure
	}
	if size <= maxPacked {
		return sum, 0, project.ErrChanged // it has shrunk, and only larger content may have a list
	}
	sum = tree.Digest(whole.Sum(nil))
	w.batch.addFile(sum, f, looseName(sum)+chunkList)
	return sum, size, blameStore(ctx, cmp.Or(list.Flush(), w.reserve(0)))
}

// addClone stores a file as a reflink, which takes no room until the file changes. It hashes the clone, since the
// original may change meanwhile.
func (w *Writer) addClone(ctx context.Context, fd int, size int64) (sum tree.Digest, cloned bool, err error) {
	f, err := w.batch.create()
	if err != nil {
		return sum, false, err
	}
	defer f.Close()
	if unix.IoctlFileClone(int(f.Fd()), fd) != nil {
		w.cannotClone.Store(true)
		return sum, false, os.Remove(f.Name())
	}
	if err = f.Truncate(size); err == nil {
		sum, _, err = tree.HashCopy(ctx, nil, f)
	}
	if err != nil || w.has(ctx, sum, size, false) {
		return sum, true, cmp.Or(err, os.Remove(f.Name()))
	}
	w.batch.addFile(sum, f, looseName(sum))
	return sum, true, w.reserve(size)
}

// A chunkReader joins the chunks that a list names.
type chunkReader struct {
	list   io.Reader
	chunks *reader
	rest   []byte
}

func (c *chunkReader) Read(p []byte) (int, error) {
	for len(c.rest) == 0 {
		sum, err := nextChunk(c.list)
		if err == nil {
			c.rest, err = c.chunks.read(sum)
		}
		if err != nil {
			return 0, err
		}
	}
	n := copy(p, c.rest)
	c.rest = c.rest[n:]
	return n, nil
}

// nextChunk returns io.EOF at the end of a list. The hash of the whole shows whether that came too soon.
func nextChunk(list io.Reader) (sum tree.Digest, err error) {
	if _, err = io.ReadFull(list, sum[:]); errors.Is(err, io.ErrUnexpectedEOF) {
		err = io.EOF
	}
	return sum, err
}
