package tree

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"io"
	"os"
	"sync"
)

// A Digest is the SHA-256 hash that names some content.
type Digest [sha256.Size]byte

func (d Digest) String() string { return hex.EncodeToString(d[:]) }

// ChunkSize is how much content is read at once.
const ChunkSize = 128 << 10

var chunks = sync.Pool{New: func() any { return new([ChunkSize]byte) }}

// HashCopy hashes src, and writes it to the empty file dst unless that is nil. Chunks of zeros become holes.
func HashCopy(ctx context.Context, dst *os.File, src io.Reader) (sum Digest, size int64, err error) {
	buf := chunks.Get().(*[ChunkSize]byte)
	defer chunks.Put(buf)
	hash, endsInHole := sha256.New(), false
	for ctx.Err() == nil {
		n, err := src.Read(buf[:])
		hash.Write(buf[:n])
		if n > 0 && dst != nil {
			endsInHole = bytes.Count(buf[:n], []byte{0}) == n
			if !endsInHole {
				if _, err := dst.WriteAt(buf[:n], size); err != nil {
					return sum, size, err
				}
			}
		}
		size += int64(n)
		switch atEnd := errors.Is(err, io.EOF); {
		case atEnd && endsInHole:
			return Digest(hash.Sum(nil)), size, dst.Truncate(size)
		case atEnd:
			return Digest(hash.Sum(nil)), size, nil
		case err != nil:
			return sum, size, err
		}
	}
	return sum, size, ctx.Err()
}
