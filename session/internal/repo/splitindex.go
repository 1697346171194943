package repo

import (
	"bytes"
	"encoding/binary"
	"encoding/hex"
	"slices"
)

// parseLink reads the split index extension. It skips the bitmap of deleted
// entries: checking a repository too many does no harm.
func (idx *index) parseLink(content []byte, hashSize int) (err error) {
	if len(content) < hashSize {
		return errIndex
	}
	hash, rest := content[:hashSize], content[hashSize:]
	if bytes.Count(hash, []byte{0}) < hashSize {
		idx.shared = "sharedindex." + hex.EncodeToString(hash)
	}
	if len(rest) == 0 {
		return nil
	}
	for range 2 {
		if len(rest) < 12 || int(u32(rest[4:])) > (len(rest)-12)/8 {
			return errIndex
		}
		size := 8 * int(u32(rest[4:]))
		idx.bitmap, rest = rest[8:8+size], rest[12+size:]
	}
	return nil
}

// replaced returns the positions in the shared index of the nameless nested
// entries. The bitmap is EWAH: a marker word gives a run of equal bits and the
// number of literal words that follow.
func (idx *index) replaced() ([]uint32, error) {
	var positions []uint32
	wanted, pos, ones := idx.nameless, uint64(0), uint64(0)
	run := func(length uint64, set bool) {
		if set {
			for ; len(wanted) > 0 && uint64(wanted[0]) < ones+length; wanted = wanted[1:] {
				positions = append(positions, uint32(pos+uint64(wanted[0])-ones))
			}
			ones += length
		}
		pos += length
	}
	literals := uint64(0)
	for chunk := range slices.Chunk(idx.bitmap, 8) {
		word := binary.BigEndian.Uint64(chunk)
		if literals == 0 {
			run(64*(word>>1&0xffffffff), word&1 != 0)
			literals = word >> 33
		} else {
			for bit := range 64 {
				run(1, word>>bit&1 != 0)
			}
			literals--
		}
		if pos > maxIndex {
			return nil, errIndex
		}
	}
	if len(wanted) > 0 {
		return nil, errIndex
	}
	return positions, nil
}
