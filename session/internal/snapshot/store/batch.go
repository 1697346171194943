package store

import (
	"bufio"
	"cmp"
	"context"
	"maps"
	"os"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// Past this many new files, one flush of the file system beats an fsync of each.
const manyFiles = 64

// A batch gathers new objects in tmp/. They get their names only once they are on disk, so a crash leaves no torn
// object behind. Its user holds the store's lock.
type batch struct {
	store   *Store
	prepare func() error // makes tmp/
	serial  atomic.Int64 // the number of the last file in tmp/

	mu    sync.Mutex
	has   map[tree.Digest]bool
	names map[string]string // what each finished file in tmp/ will be called
	kind  string            // of the packs that it closes

	// The open pack.
	file  *os.File
	out   *bufio.Writer
	slots []slot
	size  int
}

func (s *Store) newBatch(kind string) *batch {
	return &batch{store: s, kind: kind, has: map[tree.Digest]bool{}, names: map[string]string{},
		prepare: sync.OnceValue(func() error {
			return cmp.Or(os.RemoveAll(s.path("tmp")), os.Mkdir(s.path("tmp"), 0o700))
		})}
}

func (b *batch) create() (*os.File, error) {
	if err := b.prepare(); err != nil {
		return nil, err
	}
	return openFile(b.store.path("tmp/"+strconv.FormatInt(b.serial.Add(1), 10)), unix.O_RDWR|unix.O_CREAT|unix.O_EXCL)
}

func (b *batch) holds(sum tree.Digest) bool {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.has[sum]
}

// addFile takes a finished file from create, which holds one object.
func (b *batch) addFile(sum tree.Digest, f *os.File, name string) {
	b.mu.Lock()
	defer b.mu.Unlock()
	b.has[sum], b.names[f.Name()] = true, name
}

// addPacked takes a small object as it is stored, and the size of its content.
func (b *batch) addPacked(sum tree.Digest, stored []byte, size int) (err error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.has[sum] {
		return nil
	}
	if b.file == nil {
		if b.file, err = b.create(); err != nil {
			return err
		}
		b.out = bufio.NewWriterSize(b.file, 64<<10)
	}
	if _, err := b.out.Write(stored); err != nil {
		return err
	}
	b.slots = append(b.slots, slot{sum, uint32(b.size), uint32(len(stored)), uint32(size)})
	b.has[sum] = true
	if b.size += len(stored); b.size >= packSize {
		return b.closePack()
	}
	return nil
}

func (b *batch) closePack() error {
	if b.file == nil {
		return nil
	}
	_, err := b.out.Write(appendIndex(nil, b.slots))
	err = cmp.Or(err, b.out.Flush())
	// This only starts the writing, so that the disk works while the walk goes on.
	_ = unix.SyncFileRange(int(b.file.Fd()), 0, 0, unix.SYNC_FILE_RANGE_WRITE)
	err = cmp.Or(err, b.file.Close())
	b.names[b.file.Name()] = newPackName(b.kind)
	b.file, b.slots, b.size = nil, b.slots[:0], 0
	return err
}

// commit makes the objects durable under their names. AlsoLoose asks it to flush objects/ in any case, since the tree
// relies on a file there that a killed writer may not have flushed.
func (b *batch) commit(ctx context.Context, alsoLoose bool) error {
	if err := b.closePack(); err != nil {
		return err
	}
	if err := b.flush(); err != nil {
		return err
	}
	for temp, name := range b.names {
		if err := cmp.Or(ctx.Err(), unix.Rename(temp, b.store.path(name))); err != nil {
			return err
		}
		alsoLoose = alsoLoose || strings.HasPrefix(name, "objects/")
	}
	if _, err := b.store.listPacks(); err != nil {
		return err
	}
	if alsoLoose {
		return syncPaths(b.store.path("packs"), b.store.path("objects"))
	}
	return syncPaths(b.store.path("packs"))
}

// flush waits until the files in tmp/ are on disk.
func (b *batch) flush() error {
	if len(b.names) > manyFiles {
		fd, err := open(b.store.dir, unix.O_RDONLY)
		if err != nil {
			return err
		}
		defer unix.Close(fd)
		return unix.Syncfs(fd)
	}
	return syncPaths(slices.Collect(maps.Keys(b.names))...)
}

// discard frees what was not committed. What it misses, the next batch removes.
func (b *batch) discard() {
	if b.file != nil {
		b.file.Close()
	}
	if b.serial.Load() > 0 {
		_ = os.RemoveAll(b.store.path("tmp"))
	}
}
