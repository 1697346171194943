package gitguard

import (
	"hash/fnv"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// smallIndex is the size below which reading an index beats remembering it.
const smallIndex = 32 << 10

// indexCache spares reading a large index whose stamp has not changed.
type indexCache struct {
	// known maps an index's path to its stamp, the name and stamp of its
	// shared index, and its nested paths.
	known map[string][]string

	// folder, if set, keeps that between runs. It is set only while no box is
	// alive: one that holds a file mapped can write it and leave the stamp.
	folder string
}

// nested returns where the index in d leads git into other repositories.
func (c *indexCache) nested(d dir, st *unix.Stat_t, hashSize int) ([]string, error) {
	path, version := d.join("index"), stamp(st)+strconv.Itoa(hashSize)
	known := c.known[path]
	if known == nil && c.folder != "" && st.Size >= smallIndex {
		if data, err := os.ReadFile(c.file(path)); err == nil && strings.HasSuffix(string(data), "\x00\x00end") {
			known = strings.Split(string(data[:len(data)-5]), "\x00")
		}
	}
	if len(known) >= 3 && known[0] == version && (known[1] == "" || known[2] == stampOf(d, known[1])) {
		c.known[path] = known
		return known[3:], nil
	}

	now := fileClock()
	idx, err := readIndex(d, "index", hashSize, nil)
	if err != nil {
		return nil, err
	}
	known = []string{version, idx.shared, ""}
	settled := changedBefore(st, now)
	if idx.shared != "" {
		sharedStat, _ := d.stat(idx.shared)
		known[2], settled = stamp(&sharedStat), settled && changedBefore(&sharedStat, now)
		positions, err := idx.replaced()
		if err != nil {
			return nil, err
		}
		shared, err := readIndex(d, idx.shared, hashSize, positions)
		if err != nil {
			return nil, err
		}
		idx.nested = append(idx.nested, shared.nested...)
	}
	if settled && (st.Size >= smallIndex || idx.shared != "") && stampsWrites(d) {
		c.known[path] = slices.Concat(known, idx.nested)
		if c.folder != "" && st.Size >= smallIndex {
			// Without it the next start only takes longer.
			_ = os.MkdirAll(c.folder, 0o700)
			_ = os.WriteFile(c.file(path), []byte(strings.Join(c.known[path], "\x00")+"\x00\x00end"), 0o600)
		}
	}
	return idx.nested, nil
}

func readIndex(d dir, name string, hashSize int, extra []uint32) (index, error) {
	f, err := safefs.ReadFile(d.fd, name, maxIndex)
	if err != nil {
		return index{}, err
	}
	return parseIndex(f.Data, hashSize, extra)
}

func stampOf(d dir, name string) string {
	st, _ := d.stat(name)
	return stamp(&st)
}

// stampsWrites is false on tmpfs, where a write through a mapping can leave a
// file's times alone.
func stampsWrites(d dir) bool {
	var fs unix.Statfs_t
	return unix.Fstatfs(d.fd, &fs) == nil && fs.Type != unix.TMPFS_MAGIC
}

func (c *indexCache) file(path string) string {
	return filepath.Join(c.folder, digest(path))
}

// digest is a short name for text. It does not resist forgery.
func digest(text string) string {
	h := fnv.New64a()
	h.Write([]byte(text))
	return strconv.FormatUint(h.Sum64(), 36)
}
