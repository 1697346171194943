package home

import (
	"crypto/sha256"
	"encoding/hex"
	"path/filepath"
	"time"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

// These suffixes name the files beside a login's record.
const (
	contentSuffix = ".content"  // what the record is the hash of
	asideSuffix   = ".aside"    // the latest version of the box's that the host's replaced
	earlierSuffix = ".earlier-" // with a time after it: the host's file before a renewal
)

// loginRecord holds the hash of the content that both sides last had of a login.
// Times alone cannot say which side has changed, since a box can touch a stale
// copy. It lies beside the sandbox home, out of the box's reach.
type loginRecord struct {
	path string
	text string // empty if there is none
}

func recordPath(home, entry string) string {
	return filepath.Join(filepath.Dir(home), "login-"+digest([]byte(entry))[:16])
}

func readRecord(home, entry string) loginRecord {
	path := recordPath(home, entry)
	file, _ := safefs.ReadFile(safefs.Cwd, path, maxSmall)
	return loginRecord{path, string(file.Data)}
}

func recordOf(data []byte) string { return "nsbox-login 1 " + digest(data) + "\n" }

func (r loginRecord) isOf(data []byte) bool { return r.text == recordOf(data) }

// content returns what both sides last had, or nil. The first release stored only the hash.
func (r loginRecord) content() []byte {
	if file, err := safefs.ReadFile(safefs.Cwd, r.path+contentSuffix, maxSmall); err == nil && r.isOf(file.Data) {
		return file.Data
	}
	return nil
}

func (r loginRecord) set(data []byte) error {
	if r.isOf(data) && r.content() != nil {
		return nil
	}
	if err := writeRecord(r.path+contentSuffix, data); err != nil {
		return err
	}
	return writeRecord(r.path, []byte(recordOf(data)))
}

// maxEarlier is how many of the host's earlier files are kept of one login.
const maxEarlier = 30

// keepEarlier saves the host's file before a renewal replaces it. It keeps the first
// of each day, so that a box cannot push the user's own out by renewing again and again.
func (r loginRecord) keepEarlier(data []byte) error {
	suffix := earlierSuffix + time.Now().Format(time.DateOnly)
	if unix.Access(r.path+suffix, unix.F_OK) == nil {
		return writeRecord(r.path+earlierSuffix+"last", data)
	}
	old, _ := filepath.Glob(hostpath.QuoteGlob(r.path+earlierSuffix) + "[0-9]*") // the pattern is well-formed
	for _, path := range old[:max(0, len(old)-maxEarlier+1)] {
		_ = unix.Unlink(path) // one more file does no harm
	}
	return writeRecord(r.path+suffix, data)
}

func digest(data []byte) string {
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:])
}
