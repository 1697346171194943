package store

import (
	"errors"
	"io"
	"os"
	"slices"

	"github.com/pierrec/lz4/v4"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

const maxOpenPacks = 64

// A reader loads whole objects, and keeps packs open and its buffers until close. What it returns is valid until its
// next call.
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
		err = r.store.withLoose(at, func(content io.Reader) (err error) {
			data, err = io.ReadAll(content)
			return err
		})
		if err != nil {
			return nil, err
		}
		return verified(data, at.sum)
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
