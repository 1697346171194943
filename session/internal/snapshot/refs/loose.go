package refs

import (
	"bytes"
	"compress/zlib"
	"crypto/sha1"
	"crypto/sha256"
	"encoding/hex"
	"hash"
	"io"
	"path/filepath"
	"slices"
)

// maxUnpacked bounds the work on one loose object. A larger one counts as sound.
const maxUnpacked = 256 << 20

// packParts are the kinds of file in objects/pack that end with the hash of their content.
var packParts = []string{".pack", ".idx", ".rev", ".bitmap", ".mtimes"}

// IsFalseObject reports a loose object, or a part of a pack, whose content does not match its hash. Git would trust it.
func (v View) IsFalseObject(path string) bool {
	folder, n := filepath.Base(filepath.Dir(path)), v.Root.Find(path)
	id := folder + filepath.Base(path)
	inPack := folder == "pack" && slices.Contains(packParts, filepath.Ext(path))
	if !inPack && !IsObjectID(id) || !n.HasContent() || n.Size > maxFileSize {
		return false
	}
	data, err := v.Read(path, n)
	if err != nil || int64(len(data)) != n.Size { // git may have packed it meanwhile
		return false
	}
	if inPack {
		return !endsWithHash(data, sha1.New()) && !endsWithHash(data, sha256.New())
	}
	return isFalseLoose(id, data)
}

func endsWithHash(data []byte, h hash.Hash) bool {
	end := max(len(data)-h.Size(), 0)
	h.Write(data[:end])
	return bytes.Equal(h.Sum(nil), data[end:])
}

func isFalseLoose(id string, packed []byte) bool {
	content, err := zlib.NewReader(bytes.NewReader(packed))
	if err != nil {
		return true
	}
	h := sha256.New()
	if len(id) == 2*sha1.Size {
		h = sha1.New()
	}
	size, err := io.Copy(h, io.LimitReader(content, maxUnpacked))
	return err != nil || size < maxUnpacked && hex.EncodeToString(h.Sum(nil)) != id
}
