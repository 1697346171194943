package merge

import (
	"bytes"
	"fmt"
	"slices"

	"github.com/rogpeppe/go-internal/diff"
)

// An edit replaces the lines of the base from one index up to another.
type edit struct {
	from, to int
	text     []byte
}

// edits reads them off a unified diff, which takes O(n log n) on any input.
func edits(base, other []byte) (all []edit) {
	lines := slices.Collect(bytes.Lines(other))
	patch := diff.Diff("a", base, "b", other)
	_, hunks, _ := bytes.Cut(patch, []byte("+++ b\n"))
	x, y, open := 0, 0, false // the next line of each text, and whether the last edit goes on
	for line := range bytes.Lines(hunks) {
		if !open && (line[0] == '-' || line[0] == '+') {
			all, open = append(all, edit{from: x, to: x}), true
		}
		switch line[0] {
		case '@':
			var removed, added int
			_, _ = fmt.Sscanf(string(line), "@@ -%d,%d +%d,%d @@", &x, &removed, &y, &added) // the library wrote it
			// A range counts from 1, unless it is empty.
			x, y, open = x-min(removed, 1), y-min(added, 1), false
		case ' ':
			x, y, open = x+1, y+1, false
		case '-':
			x++
			all[len(all)-1].to = x
		case '+':
			all[len(all)-1].text = append(all[len(all)-1].text, lines[y]...)
			y++
		}
	}
	return all
}

// Lines merges two versions of a text. As in git, changes conflict if they overlap or touch, unless they agree.
func Lines(base, ours, theirs []byte) (merged []byte, ok bool) {
	lines := slices.Collect(bytes.Lines(base))
	a, b := edits(base, ours), edits(base, theirs)
	done := 0
	for len(a)+len(b) > 0 {
		i, j, end := nextGroup(a, b)
		left, right := apply(lines, done, end, a[:i]), apply(lines, done, end, b[:j])
		switch {
		case i == 0:
			merged = append(merged, right...)
		case j == 0 || bytes.Equal(left, right):
			merged = append(merged, left...)
		default:
			return nil, false
		}
		a, b, done = a[i:], b[j:], end
	}
	return append(merged, bytes.Join(lines[done:], nil)...), true
}

// nextGroup counts the edits of each side that overlap or touch the first of all, directly or through one another.
func nextGroup(a, b []edit) (i, j, end int) {
	if len(b) == 0 || len(a) > 0 && a[0].from <= b[0].from {
		end = a[0].from
	} else {
		end = b[0].from
	}
	for {
		switch {
		case i < len(a) && a[i].from <= end:
			end, i = max(end, a[i].to), i+1
		case j < len(b) && b[j].from <= end:
			end, j = max(end, b[j].to), j+1
		default:
			return i, j, end
		}
	}
}

// apply returns a range of lines with some edits made.
func apply(lines [][]byte, from, to int, edits []edit) (text []byte) {
	for _, e := range edits {
		text = append(append(text, bytes.Join(lines[from:e.from], nil)...), e.text...)
		from = e.to
	}
	return append(text, bytes.Join(lines[from:to], nil)...)
}
