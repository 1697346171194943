package refs

import (
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"path/filepath"
	"strings"
)

// maxUnpacked bounds the work on one loose object. A larger one counts as sound.
const maxUnpacked = 256 << 20

// IsFalseObject reports a file that has a loose object's name, and not its content. Git would trust it.
func (v View) IsFalseObject(path string) bool {
	id, n := filepath.Base(filepath.Dir(path))+filepath.Base(path), v.Root.Find(path)
	if !IsObjectID(id) || !n.HasContent() || n.Size > maxFileSize {
		return false
	}
	packed := v.Text(path)
	if int64(len(packed)) != n.Size { // git may have packed it meanwhile
		return false
	}
	content, err := zlib.NewReader(strings.NewReader(packed))
	if err != nil {
		return true
	}
	hash := sha256.New()
	if len(id) == 2*sha1.Size {
		hash = sha1.New()
	}
	size, err := io.Copy(hash, io.LimitReader(content, maxUnpacked))
	return err != nil || size < maxUnpacked && hex.EncodeToString(hash.Sum(nil)) != id
}
