package follow

import (
	"fmt"
	"path/filepath"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
)

// minDigested is the size from which a file's values are remembered. An agent's
// history can make its settings megabytes long, and too slow to search at each start.
const minDigested = 64 << 10

// value is a setting that a pattern has picked.
type value struct {
	kind      Kind
	index     int
	key, text string // key is the last key of the setting; for a server, it is the provider's name
}

// digest is the cache of the values in one version of a large file.
type digest struct{ path, version string }

func (s *search) digestOf(from source) digest {
	var st unix.Stat_t
	_ = unix.Lstat(from.real, &st) // if it has gone, no version matches
	version := fmt.Sprint(from.real, st.Ino, st.Size, st.Mtim, st.Ctim, from.Patterns, s.Project, s.Dir)
	return digest{filepath.Join(s.Digests, "digest-"+filepath.Base(from.host)), version}
}

// read returns false if the cache is for another version. The cache has the version
// and then four fields for each value. A NUL ends each of these.
func (d digest) read() (values []value, ok bool) {
	file, _ := safefs.ReadFile(safefs.Cwd, d.path, maxSmall)
	rest, ok := strings.CutPrefix(string(file.Data), d.version+"\x00")
	for f := strings.Split(rest, "\x00"); ok && len(f) > 4; f = f[4:] {
		index, _ := strconv.Atoi(f[1])
		values = append(values, value{Kind(f[0]), index, f[2], f[3]})
	}
	return values, ok
}

func (d digest) encode(values []value) []byte {
	data := []byte(d.version + "\x00")
	for _, v := range values {
		data = fmt.Appendf(data, "%s\x00%d\x00%s\x00%s\x00", v.kind, v.index, v.key, v.text)
	}
	return data
}
