package held

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
	"github.com/nsbox/nsbox/session/internal/words"
)

const (
	// Each path is a request of its own, unless its folder is new, or has more than maxInFolder, or the project more than maxRequests.
	maxInFolder, maxRequests = 20, 100
	// maxDetail bounds what is shown of one request.
	maxDetail = 64 << 10
)

// A Change is what one answer is about.
type Change struct {
	Request requests.Request

	paths    []string        // sorted
	modeOnly map[string]bool // those that are folders before and after
}

// group makes changes of sorted paths.
func (r *Review) group(paths []string) (changes []Change) {
	byTop := map[string][]string{}
	for _, path := range paths {
		top := r.topOf(path)
		byTop[top] = append(byTop[top], path)
	}
	var others []string
	// The nearer a file is to the project's top, the sooner it runs.
	byDepth := func(a, b string) int {
		return cmp.Or(strings.Count(a, "/")-strings.Count(b, "/"), strings.Compare(a, b))
	}
	for _, top := range slices.SortedFunc(maps.Keys(byTop), byDepth) {
		switch inside := byTop[top]; {
		case len(changes) >= maxRequests:
			others = append(others, inside...)
		case len(inside) > maxInFolder:
			changes = append(changes, r.change(top, inside))
		default:
			changes = append(changes, r.byNewFolder(top, inside)...)
		}
	}
	if slices.Sort(others); len(others) > 0 {
		changes = append(changes, r.change(".", others))
	}
	return changes
}

// byNewFolder makes one change of the files in each new folder beneath top, such as .husky/_, and one of each other path.
func (r *Review) byNewFolder(top string, paths []string) (changes []Change) {
	groups := map[string][]string{}
	for _, path := range paths {
		subject := path
		for dir := filepath.Dir(path); len(dir) > len(top) && !r.record.entries[dir].exists(); dir = filepath.Dir(dir) {
			subject = dir
		}
		groups[subject] = append(groups[subject], path)
	}
	for _, subject := range slices.Sorted(maps.Keys(groups)) {
		inside := groups[subject]
		if len(inside) == 1 {
			subject = inside[0]
		}
		changes = append(changes, r.change(subject, inside))
	}
	return changes
}

func (r *Review) change(subject string, paths []string) Change {
	c := Change{paths: paths, modeOnly: map[string]bool{}}
	var detail strings.Builder
	shown := 0
	for _, path := range paths {
		if r.record.entries[path].isFolder() && r.now[path].isFolder() {
			c.modeOnly[path] = true
		}
		if detail.Len() < maxDetail {
			if len(paths) > 1 {
				fmt.Fprintf(&detail, "%q was %s\n", path, r.verb(path))
			}
			detail.WriteString(r.detail(path))
			shown++
		}
	}
	if shown < len(paths) {
		fmt.Fprintf(&detail, "NOT SHOWN: %s more\n", words.Plural(len(paths)-shown, "file"))
	}
	sum := sha256.New()
	fmt.Fprintln(sum, r.record.salt)
	for _, path := range c.beneath(r.record.entries, r.now) {
		e := r.now[path]
		if e.isFolder() {
			e.data = ""
		} else if e.data == "" { // it was not read, so no answer may hold for another
			e.data = fmt.Sprint(e.inode, e.changed)
		}
		fmt.Fprintf(sum, "%q %o %q\n", path, e.mode, e.data)
	}
	text := fmt.Sprintf("%q was %s while a box ran", subject, r.verb(paths[0]))
	if subject != paths[0] || len(paths) > 1 {
		text = fmt.Sprintf("%s in %q changed while a box ran", words.Plural(len(paths), "file"), subject)
	}
	c.Request = requests.New(requests.Request{Kind: requests.Held, Subject: subject, Text: text,
		Detail: strings.ToValidUTF8(detail.String(), "\uFFFD"), Value: hex.EncodeToString(sum.Sum(nil))})
	return c
}

func (r *Review) verb(path string) string {
	switch before, now := r.record.entries[path], r.now[path]; {
	case !before.exists():
		return "added"
	case !now.exists():
		return "deleted"
	}
	return "changed"
}

// detail shows a change as a diff, and says in words what a diff cannot.
func (r *Review) detail(path string) string {
	before, now := r.record.entries[path], r.now[path]
	old, _ := r.copyOf(before)
	if rest, ok := r.rest[path]; ok {
		old = []byte(rest)
	}
	data, readable := r.content(path)
	var text string
	if plain := now.kind() == unix.S_IFREG && (now.mode == before.mode || !before.exists()); !plain && now.exists() {
		text = fmt.Sprintf("it was %s, and is %s\n", before.describe(), now.describe())
	}
	switch {
	case now.kind() == unix.S_IFREG && !readable, !compare.IsText(data), len(data) > 16*maxDetail:
		return text + "NOT SHOWN: " + now.describe() + ", which is too large or no text\n"
	case bytes.Equal(old, data):
		return text
	case !compare.IsText(old):
		old = nil
	}
	_, hunks, _ := bytes.Cut(diff.Diff("a", old, "b", data), []byte("+++ b\n"))
	if len(hunks) > maxDetail {
		return fmt.Sprintf("%s%s\nNOT SHOWN: %d more bytes\n", text, hunks[:maxDetail], len(hunks)-maxDetail)
	}
	return text + string(hunks)
}

func (e entry) describe() string {
	switch {
	case !e.exists():
		return "missing"
	case e.kind() == unix.S_IFLNK:
		return fmt.Sprintf("a link to %q", e.data)
	case e.kind() == unix.S_IFREG:
		return fmt.Sprintf("a file of %d bytes with the mode %03o", e.size, e.mode&0o7777)
	case e.marks&crowded != 0:
		return "a folder with too many files to show"
	case e.isFolder():
		return fmt.Sprintf("a folder with the mode %03o", e.mode&0o7777)
	}
	return "a FIFO or a socket"
}
