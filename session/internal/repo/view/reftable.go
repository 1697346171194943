package view

import (
	"encoding/hex"

	"github.com/nsbox/nsbox/session/internal/repo"
)

// maxRefCost is the most memory that one ref of a table takes: its name, and the name that it points to.
const maxRefCost = 2 * maxRefName

const maxRefName = 512

// parseTable returns the refs in a table (see git's Documentation/technical/reftable). A deleted
// ref has an empty value. It stops at the first fault, and when the refs may fill room bytes.
func parseTable(data []byte, room int) refValues {
	table := refValues{}
	if len(data) < 28 || string(data[:4]) != "REFT" {
		return table
	}
	header, hashSize := 24, 20
	if data[4] == 2 {
		if header = 28; string(data[24:28]) == "s256" {
			hashSize = 32
		}
	}
	// The first block includes the header. Blocks of refs come first, and may be padded with zeros.
	for start := 0; len(data) >= start+header+4 && data[start+header] == 'r'; header = 0 {
		end := start + uint24(data[start+header+1:])
		if end > len(data) || end < start+header+6 {
			break
		}
		restarts := 2 + 3*(int(data[end-2])<<8|int(data[end-1]))
		records := recordReader{rest: data[start+header+4 : max(end-restarts, start+header+4)]}
		for len(records.rest) > 0 {
			name, value := records.next(hashSize)
			if records.failed || len(table)*maxRefCost >= room {
				return table
			}
			table[name] = value
		}
		for start = end; start < len(data) && data[start] == 0; {
			start++
		}
	}
	return table
}

func uint24(data []byte) int { return int(data[0])<<16 | int(data[1])<<8 | int(data[2]) }

// recordReader reads the records of one block. Each name shares a prefix with the one before.
type recordReader struct {
	rest   []byte
	name   string
	failed bool
}

func (r *recordReader) next(hashSize int) (name, value string) {
	prefix, suffixAndType := r.number(), r.number()
	if prefix > len(r.name) || prefix+suffixAndType>>3 > maxRefName {
		r.failed = true
		return "", ""
	}
	r.name = r.name[:prefix] + string(r.take(suffixAndType>>3))
	r.number() // when it was written
	switch suffixAndType & 7 {
	case 0: // deleted
	case 1:
		value = hex.EncodeToString(r.take(hashSize))
	case 2: // a tag, and what it points to
		value = hex.EncodeToString(r.take(hashSize))
		r.take(hashSize)
	case 3:
		value = string(r.take(r.number()))
	default:
		r.failed = true
	}
	return r.name, value
}

func (r *recordReader) take(size int) (data []byte) {
	if r.failed = r.failed || size > min(len(r.rest), maxRefName); !r.failed {
		data, r.rest = r.rest[:size], r.rest[size:]
	}
	return data
}

func (r *recordReader) number() int {
	value, size := repo.Varint(r.rest)
	r.rest, r.failed = r.rest[size:], r.failed || size == 0
	return value
}
