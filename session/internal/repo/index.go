package repo

import (
	"bytes"
	"encoding/binary"
	"errors"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

var errIndex = errors.New("not a valid git index")

// index holds what nsbox needs of a git index (see gitformat-index(5)).
type index struct {
	// nested lists where git may enter another repository: the gitlinks and,
	// with a final slash, the folders that a sparse index does not spell out.
	nested []string

	// In a split index, shared names the file that holds the other entries.
	// The first entries here have no names; they replace the shared ones that
	// the bitmap marks, and nameless says which of them are nested.
	shared   string
	bitmap   []byte
	nameless []uint32
}

// block is a run of entries that one of git's threads reads by itself.
type block struct{ offset, count uint32 }

func u32(data []byte) uint32 { return binary.BigEndian.Uint32(data) }

// Gitlinks returns where an index leads git into other repositories: its gitlinks, and the folders of which
// [IsSparseFolder] is true. The shared part of a split index is read from gitDir, where no box can write it.
func Gitlinks(data []byte, gitDir string, hashSize int) ([]string, error) {
	return indexParser{hashSize: hashSize}.gitlinks(data, gitDir)
}

// GitlinksOf is [Gitlinks] for the index that a git directory has. Without an index there are none.
func GitlinksOf(gitDir string, hashSize int) ([]string, error) {
	data, err := readIndex(gitDir, "index")
	if safefs.Missing(err) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	return Gitlinks(data, gitDir, hashSize)
}

// IsSparseFolder reports whether a result of [Gitlinks] is a folder that a sparse index does not spell out.
// Such a folder could hold any gitlink.
func IsSparseFolder(name string) bool { return strings.HasSuffix(name, "/") }

func readIndex(gitDir, name string) ([]byte, error) {
	file, err := safefs.ReadFile(safefs.Cwd, gitDir+"/"+name, maxIndex)
	return file.Data, err
}

// An indexParser reads an index of version 2, 3 or 4.
type indexParser struct {
	hashSize int          // the bytes in an object name
	extra    []uint32     // the sorted positions of entries that count as nested, whatever their mode
	visit    func([]byte) // if set, gets the name of each entry that git compares with the working tree
}

func (p indexParser) gitlinks(data []byte, gitDir string) ([]string, error) {
	idx, err := p.parse(data)
	if err != nil || idx.shared == "" {
		return idx.nested, err
	}
	if p.extra, err = idx.replaced(); err != nil {
		return nil, err
	}
	if data, err = readIndex(gitDir, idx.shared); err != nil {
		return nil, err
	}
	shared, err := p.parse(data)
	return append(idx.nested, shared.nested...), err
}

func (p indexParser) parse(data []byte) (index, error) {
	hashSize := p.hashSize
	if len(data) < 12+hashSize || string(data[:4]) != "DIRC" || u32(data[4:]) < 2 || u32(data[4:]) > 4 {
		return index{}, errIndex
	}
	body := data[:len(data)-hashSize]
	idx, end, err := p.entries(body, nil)
	if err != nil {
		return index{}, err
	}
	// Git's threads find the extensions through the table EOIE, and the entries through IEOT.
	// With a forged table, git would see entries that this reading from the start passes over.
	for _, size := range [...]int{20, hashSize} {
		if at := len(body) - 12 - size; at >= 12 && string(body[at:at+4]) == "EOIE" && int(u32(body[at+8:])) != end {
			return index{}, errIndex
		}
	}
	seen := ""
	for rest := body[end:]; len(rest) > 0; {
		if len(rest) < 8 || int(u32(rest[4:])) > len(rest)-8 {
			return index{}, errIndex
		}
		name, content := string(rest[:4]), rest[8:8+int(u32(rest[4:]))]
		rest = rest[8+len(content):]
		if name != "link" && name != "IEOT" {
			continue
		}
		if strings.Contains(seen, name) {
			return index{}, errIndex
		}
		seen += name
		if name == "link" {
			err = idx.parseLink(content, hashSize)
		} else {
			err = checkBlocks(body, hashSize, content)
		}
		if err != nil {
			return index{}, err
		}
	}
	return idx, nil
}

// entries also returns where the entries end. If blocks are given, they must divide the entries exactly.
func (p indexParser) entries(body []byte, blocks []block) (idx index, pos int, err error) {
	compressed, fixed := u32(body[4:]) == 4, 40+p.hashSize+2
	var name []byte
	nextBlock, checking := uint32(0), blocks != nil
	pos = 12
	for i := range u32(body[8:]) {
		start := pos
		if pos += fixed; pos+2 > len(body) {
			return idx, 0, errIndex
		}
		flags := binary.BigEndian.Uint16(body[pos-2:])
		ignored := flags&0x8000 != 0 // assume-unchanged
		if flags&0x4000 != 0 {
			ignored = ignored || body[pos]&0x40 != 0 // skip-worktree
			pos += 2
		}
		keep := 0
		if compressed {
			strip, size := Varint(body[pos:])
			if keep = len(name) - strip; size == 0 || keep < 0 {
				return idx, 0, errIndex
			}
			pos += size
		}
		length := bytes.IndexByte(body[pos:], 0)
		if length < 0 || min(keep+length, 0xfff) != int(flags&0xfff) {
			return idx, 0, errIndex
		}
		if compressed {
			name = append(name[:keep], body[pos:pos+length]...)
			pos += length + 1
		} else {
			name = body[pos : pos+length]
			pos = start + (pos-start+length+8)&^7
		}
		if checking && i == nextBlock {
			if len(blocks) == 0 || int(blocks[0].offset) != start || blocks[0].count == 0 || keep != 0 {
				return idx, 0, errIndex
			}
			nextBlock, blocks = i+blocks[0].count, blocks[1:]
		}

		if leavesWorkTree(name) {
			return idx, 0, errIndex
		}
		if p.visit != nil && !ignored {
			p.visit(name)
		}
		format := u32(body[start+24:]) & 0o170000
		nested := format == 0o160000 || format == 0o040000
		if len(p.extra) > 0 && p.extra[0] == i {
			nested, p.extra = true, p.extra[1:]
		}
		switch {
		case !nested:
		case len(idx.nested)+len(idx.nameless) == maxGitlinks:
			return idx, 0, errIndex
		case len(name) == 0:
			idx.nameless = append(idx.nameless, i)
		case len(name) > maxPath, format == 0o040000 && name[len(name)-1] != '/':
			return idx, 0, errIndex
		default:
			idx.nested = append(idx.nested, string(name))
		}
	}
	if pos > len(body) || checking && (len(blocks) > 0 || nextBlock != u32(body[8:])) {
		return idx, 0, errIndex
	}
	return idx, pos, nil
}

// leavesWorkTree reports whether a name leads outside, or into a git directory. Git checks
// a name when it adds it, but not when it reads an index and checks its files out.
func leavesWorkTree(name []byte) bool {
	if bytes.HasPrefix(name, []byte("/")) {
		return true
	}
	for rest, more := name, true; more; {
		dot := bytes.IndexByte(rest, '.')
		if dot < 0 {
			break
		}
		startsPart := dot == 0 || rest[dot-1] == '/'
		var part []byte
		part, rest, more = bytes.Cut(rest[dot:], []byte("/"))
		if startsPart && (string(part) == ".." || bytes.EqualFold(part, []byte(".git"))) {
			return true
		}
	}
	return false
}

// Varint reads git's variable-length number. Size is 0 if it is invalid.
func Varint(data []byte) (value, size int) {
	for i, b := range data[:min(len(data), 4)] {
		value |= int(b & 0x7f)
		if b < 0x80 {
			return value, i + 1
		}
		value = (value + 1) << 7
	}
	return 0, 0
}

func checkBlocks(body []byte, hashSize int, table []byte) error {
	if len(table)%8 != 4 {
		return errIndex
	}
	blocks := []block{}
	for pair := range slices.Chunk(table[4:], 8) {
		blocks = append(blocks, block{u32(pair), u32(pair[4:])})
	}
	_, _, err := indexParser{hashSize: hashSize}.entries(body, blocks)
	return err
}
