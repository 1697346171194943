package boxes

import (
	"slices"
	"strings"
	"testing"
)

// A record is read while it grows, so a part of one must never name a folder that the whole does not.
func FuzzRecord(f *testing.F) {
	f.Add(recordFormat+"\x0012\x0034\x00run\x00/app\x007\x00/app\x00/other\x00", uint(3))
	f.Fuzz(func(t *testing.T, text string, missing uint) {
		whole, ok := parseRecord(text)
		if ok && !strings.HasPrefix(text, recordFormat+"\x00") {
			t.Errorf("took another format: %+v", whole)
		}
		part, partOK := parseRecord(text[:uint(len(text))-min(missing, uint(len(text)))])
		if partOK && (!ok || part.Project != whole.Project || !slices.Equal(part.Writable, whole.Writable[:len(part.Writable)])) {
			t.Errorf("a part is %+v, and the whole %+v", part, whole)
		}
	})
}
