package render

import (
	"cmp"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/nsbox/nsbox/session"
)

// binary writes the rest of a binary patch. Git apply can take it in both directions.
func (p printer) binary(ch session.Change) error {
	old := func(w io.Writer) error { return p.diff.CopyOld(w, ch) }
	now := func(w io.Writer) error { return p.diff.CopyNew(w, ch) }
	oldID, oldErr := p.blobID(ch.Old, old)
	newID, newErr := p.blobID(ch.New, now)
	p.line(bold, "index "+oldID+".."+newID+"\nGIT binary patch")
	return cmp.Or(oldErr, newErr, p.literal(ch.New, now), p.literal(ch.Old, old))
}

// blobID returns the name that git gives the content of an entry. Git checks both names before it applies a binary patch.
func (p printer) blobID(entry *session.Entry, copyTo func(io.Writer) error) (string, error) {
	hash := sha1.New()
	if p.diff.ObjectFormat() == "sha256" {
		hash = sha256.New()
	}
	if entry == nil {
		return strings.Repeat("00", hash.Size()), nil
	}
	fmt.Fprintf(hash, "blob %d\x00", entry.Size)
	err := copyTo(hash)
	return fmt.Sprintf("%x", hash.Sum(nil)), err
}

// literal writes the content of an entry as git's binary patches have it: deflated, and in lines of base 85.
func (p printer) literal(entry *session.Entry, copyTo func(io.Writer) error) error {
	fmt.Fprintf(p, "literal %d\n", sizeOf(entry))
	lines := &base85{out: p}
	deflated := zlib.NewWriter(lines)
	err := copyTo(deflated)
	deflated.Close()
	lines.endLine()
	p.line(plain, "")
	return err
}

const (
	lineLengths = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz" // a line begins with the letter for its number of bytes
	digits      = "0123456789" + lineLengths + "!#$%&()*+-;<=>?@^_`{|}~"
)

// A base85 encodes what is written to it in git's alphabet. It returns no error, since that of a printer shows at Flush.
type base85 struct {
	out  io.ByteWriter
	line []byte
}

func (b *base85) Write(data []byte) (int, error) {
	for _, c := range data {
		if b.line = append(b.line, c); len(b.line) == len(lineLengths) {
			b.endLine()
		}
	}
	return len(data), nil
}

func (b *base85) endLine() {
	if len(b.line) == 0 {
		return
	}
	_ = b.out.WriteByte(lineLengths[len(b.line)-1])
	for rest := append(b.line, 0, 0, 0); len(rest) >= 4; rest = rest[4:] {
		for value, unit := binary.BigEndian.Uint32(rest), uint32(85*85*85*85); unit > 0; unit /= 85 {
			_ = b.out.WriteByte(digits[value/unit%85])
		}
	}
	_ = b.out.WriteByte('\n')
	b.line = b.line[:0]
}
