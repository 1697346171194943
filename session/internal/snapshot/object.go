package snapshot

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"sync"

	"golang.org/x/sys/unix"
)

// ErrDamaged means that something in the store is missing or does not match its hash.
var ErrDamaged = errors.New("the stored copy is damaged or missing")

const chunkSize = 128 << 10

var chunks = sync.Pool{New: func() any { return new([chunkSize]byte) }}

func (s *Store) objectPath(sum digest) string { return s.dir + "/objects/" + sum.String() }

// hashCopy hashes src, and writes it to the empty file dst unless that is nil. Chunks of zeros become holes.
func hashCopy(ctx context.Context, dst *os.File, src io.Reader) (sum digest, size int64, err error) {
	buf := chunks.Get().(*[chunkSize]byte)
	defer chunks.Put(buf)
	hash, hole := sha256.New(), false
	for ctx.Err() == nil {
		n, err := src.Read(buf[:])
		if n > 0 {
			hash.Write(buf[:n])
			if hole = dst != nil && bytes.Count(buf[:n], []byte{0}) == n; dst != nil && !hole {
				if _, err := dst.WriteAt(buf[:n], size); err != nil {
					return sum, size, err
				}
			}
			size += int64(n)
		}
		if errors.Is(err, io.EOF) {
			if err = nil; hole {
				err = dst.Truncate(size)
			}
			return digest(hash.Sum(nil)), size, err
		} else if err != nil {
			return sum, size, err
		}
	}
	return sum, size, ctx.Err()
}

// verify checks an object against its name.
func (s *Store) verify(ctx context.Context, sum digest) error {
	f, err := openFile(s.objectPath(sum), unix.O_RDONLY)
	if errors.Is(err, fs.ErrNotExist) {
		return ErrDamaged
	} else if err != nil {
		return err
	}
	defer f.Close()
	got, _, err := hashCopy(ctx, nil, f)
	if err == nil && got != sum {
		return ErrDamaged
	}
	return err
}

func (s *Store) readObject(sum digest) ([]byte, error) {
	data, err := readFile(s.objectPath(sum))
	if errors.Is(err, fs.ErrNotExist) || err == nil && sha256.Sum256(data) != sum {
		s.noteDamage()
		return nil, ErrDamaged
	}
	return data, err
}

// noteDamage makes the next snapshot read every file, which mends each object whose content the project still has.
func (s *Store) noteDamage() { _ = os.WriteFile(s.path("damaged"), nil, 0o600) }

func (s *Store) readTree(r record) (*node, error) {
	data, err := s.readObject(r.tree)
	var tree *node
	if err == nil {
		tree, err = parseManifest(data)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read the list of files of session %d: %w", r.ID, err)
	}
	return tree, nil
}
