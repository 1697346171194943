package store

import (
	"bufio"
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	"github.com/pierrec/lz4/v4"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// ErrDamaged means that something in the store is missing or does not match its hash.
var ErrDamaged = errors.New("the stored copy is damaged or missing")

// compressed ends the name of an object's own file, if that is an LZ4 frame, as format 2 wrote them.
const compressed = ".lz4"

func looseName(sum tree.Digest) string { return "objects/" + sum.String() }

func parseDigest(text string) (d tree.Digest, ok bool) {
	raw, err := hex.DecodeString(text)
	copy(d[:], raw)
	return d, err == nil && len(raw) == len(d)
}

// A location is where an object may be: in a pack, or in a file of its own.
type location struct {
	name   string // relative to the store
	packed bool
	slot
}

// search calls try with each location of an object, until try finds one that is neither damaged nor missing.
func (s *Store) search(sum tree.Digest, try func(location) error) error {
	packs, err := s.packs()
	if err != nil {
		return err
	}
	for _, p := range packs {
		x, err := p.index()
		if err != nil {
			return err
		}
		if slot, found := x.find(sum); found {
			if err := try(location{p.name, true, slot}); !lost(err) {
				return err
			}
		}
	}
	for _, name := range [...]string{looseName(sum), looseName(sum) + chunkList, looseName(sum) + compressed} {
		if err := try(location{name: name, slot: slot{sum: sum}}); !lost(err) {
			return err
		}
	}
	return ErrDamaged
}

func lost(err error) bool { return errors.Is(err, ErrDamaged) || errors.Is(err, fs.ErrNotExist) }

// need is search for an object that must exist. Readers take no lock, so a writer may have moved the object to a new
// pack. It therefore searches again for as long as the list of packs changes.
func (s *Store) need(sum tree.Digest, try func(location) error) error {
	for {
		before, _ := s.packs() // search reports the error
		if err := s.search(sum, try); !errors.Is(err, ErrDamaged) {
			return err
		}
		after, err := s.listPacks()
		if err != nil {
			return err
		}
		if slices.Equal(before, after) {
			s.noteDamage()
			return ErrDamaged
		}
	}
}

// noteDamage makes the next snapshot read every file, which repairs each object whose content the project still has.
func (s *Store) noteDamage() { _ = os.WriteFile(s.path("damaged"), nil, 0o600) }

// Verify returns ErrDamaged unless the store has a sound copy of the content.
func (s *Store) Verify(ctx context.Context, sum tree.Digest) error {
	return s.need(sum, func(at location) error { return s.check(ctx, at, nil) })
}

// Stream writes some content. It writes nothing that it has not verified.
func (s *Store) Stream(to io.Writer, sum tree.Digest) error {
	return s.need(sum, func(at location) error {
		return s.check(context.Background(), at, func(content io.Reader) error {
			_, err := io.Copy(to, content)
			return err
		})
	})
}

// CopyTo is [Store.Stream] into an empty file. It makes a reflink or leaves holes where it can.
func (s *Store) CopyTo(ctx context.Context, dst *os.File, file *tree.Node) error {
	return s.need(file.Sum, func(at location) error {
		return s.check(ctx, at, func(content io.Reader) error {
			plain, ok := content.(*os.File)
			if ok && file.Size >= tree.ChunkSize && unix.IoctlFileClone(int(dst.Fd()), int(plain.Fd())) == nil {
				return nil
			}
			_, _, err := tree.HashCopy(ctx, dst, content)
			return err
		})
	})
}

// readers are kept for their buffers.
var readers = sync.Pool{New: func() any { return new(reader) }}

// check compares an object with its hash. If they match and use is not nil, it then passes the content to use.
func (s *Store) check(ctx context.Context, at location, use func(content io.Reader) error) error {
	if at.packed {
		r := readers.Get().(*reader)
		defer readers.Put(r)
		defer r.close()
		r.store = s
		data, err := r.load(at)
		if err != nil || use == nil {
			return err
		}
		return use(bytes.NewReader(data))
	}
	err := s.withLoose(at, func(content io.Reader) error {
		got, _, err := tree.HashCopy(ctx, nil, content)
		if err == nil && got != at.sum {
			return ErrDamaged
		}
		return err
	})
	if err != nil || use == nil {
		return err
	}
	return s.withLoose(at, use)
}

// withLoose opens an object that has a file of its own.
func (s *Store) withLoose(at location, use func(content io.Reader) error) error {
	f, err := openFile(s.path(at.name), unix.O_RDONLY)
	if err != nil {
		return err
	}
	defer f.Close()
	switch filepath.Ext(at.name) {
	case chunkList:
		chunks := &reader{store: s}
		defer chunks.close()
		return use(&chunkReader{list: bufio.NewReader(f), chunks: chunks})
	case compressed:
		return use(decompressor{lz4.NewReader(f)})
	}
	return use(f)
}

// A decompressor tells a damaged frame from a failure to read it.
type decompressor struct{ frame *lz4.Reader }

func (d decompressor) Read(p []byte) (int, error) {
	n, err := d.frame.Read(p)
	if _, unreadable := errors.AsType[*fs.PathError](err); err == nil || unreadable {
		return n, err
	} else if errors.Is(err, io.EOF) {
		return n, io.EOF // the hash shows whether that came too soon
	}
	return n, ErrDamaged
}

func verified(data []byte, sum tree.Digest) ([]byte, error) {
	if sha256.Sum256(data) != sum {
		return nil, ErrDamaged
	}
	return data, nil
}

const maxOpenPacks = 64

// A reader loads whole objects into memory. It keeps packs open until close, and reuses its buffers, so a result is
// valid only until the next call.
type reader struct {
	store         *Store
	files         map[string]*os.File
	stored, plain []byte // the last packed object, as it is on disk and decompressed
}

func (r *reader) close() {
	for _, f := range r.files {
		f.Close()
	}
	r.files = nil
}

func (r *reader) read(sum tree.Digest) (data []byte, err error) {
	err = r.store.need(sum, func(at location) (err error) {
		data, err = r.load(at)
		return err
	})
	return data, err
}

// load returns the object at a location, if it matches its hash.
func (r *reader) load(at location) (data []byte, err error) {
	if !at.packed {
		err = r.store.check(context.Background(), at, func(content io.Reader) (err error) {
			data, err = io.ReadAll(content)
			return err
		})
		return data, err
	}
	if r.files[at.name] == nil {
		f, err := openFile(r.store.path(at.name), unix.O_RDONLY)
		if err != nil {
			return nil, err
		}
		if r.files == nil || len(r.files) == maxOpenPacks {
			r.close()
			r.files = map[string]*os.File{}
		}
		r.files[at.name] = f
	}
	return r.unpack(r.files[at.name], at.slot)
}

func (r *reader) unpack(pack io.ReaderAt, at slot) ([]byte, error) {
	if at.size > maxPacked || at.length > at.size {
		return nil, ErrDamaged
	}
	r.stored = slices.Grow(r.stored[:0], int(at.length))[:at.length]
	if _, err := pack.ReadAt(r.stored, int64(at.offset)); errors.Is(err, io.EOF) {
		return nil, ErrDamaged
	} else if err != nil {
		return nil, err
	}
	if at.length == at.size {
		return verified(r.stored, at.sum)
	}
	r.plain = slices.Grow(r.plain[:0], int(at.size))[:at.size]
	if size, err := lz4.UncompressBlock(r.stored, r.plain); err != nil || size != len(r.plain) {
		return nil, ErrDamaged
	}
	return verified(r.plain, at.sum)
}
