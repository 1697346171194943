package fork

import (
	"bytes"
	"hash/maphash"
	"unicode"
)

// A trace has the bytes of the lines that a change added or removed, and how many of those bytes a file has also gained
// or lost.
type trace struct{ all, found int }

// traceOf looks in a file for the change from before to after. Any edit can add an empty line or a brace, so those
// count only if the change has nothing else.
func traceOf(before, after, file []byte) (added, removed trace) {
	type tally struct {
		times   [3]int
		size    int
		hasWord bool
	}
	lines := map[uint64]tally{}
	for side, text := range [][]byte{before, after, file} {
		for line := range bytes.Lines(text) {
			line = bytes.TrimRight(line, "\r\n")
			key := maphash.Bytes(seed, line)
			t := lines[key]
			t.times[side]++
			t.size, t.hasWord = len(line)+1, bytes.ContainsFunc(line, func(r rune) bool { return unicode.In(r, unicode.L, unicode.N) })
			lines[key] = t
		}
	}
	for _, hasWord := range []bool{true, false} {
		for _, t := range lines {
			of, change, shown := &added, t.times[1]-t.times[0], t.times[2]-t.times[0]
			if change < 0 {
				of, change, shown = &removed, -change, -shown
			}
			if t.hasWord == hasWord {
				of.all, of.found = of.all+change*t.size, of.found+min(max(shown, 0), change)*t.size
			}
		}
		if added.all+removed.all > 0 {
			break
		}
	}
	return added, removed
}
