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
	maxInFolder = 20       // with more changed paths than this, a folder of settings is one request
	maxRequests = 100      // all further paths together are one request
	maxDetail   = 64 << 10 // the bytes that are shown of one request
)

// A Change is one or more changed paths that the user accepts or refuses together.
type Change struct {
	Request requests.Request

	paths    []string        // sorted
	modeOnly map[string]bool // those that are folders before and after, so that only their mode has changed
}

func newChange(paths []string, before, after entries) Change {
	c := Change{paths: paths, modeOnly: map[string]bool{}}
	for _, path := range paths {
		c.modeOnly[path] = before[path].isFolder() && after[path].isFolder()
	}
	return c
}

// pathsIn returns the paths in some scans that belong to the change: its own, and those beneath them.
func (c Change) pathsIn(scans ...entries) (paths []string) {
	for _, scan := range scans {
		for path := range scan {
			for at := path; at != "."; at = filepath.Dir(at) {
				if _, ok := slices.BinarySearch(c.paths, at); ok && (at == path || !c.modeOnly[at]) {
					paths = append(paths, path)
					break
				}
			}
		}
	}
	return sortedSet(paths)
}

// group divides sorted paths into changes. Each path is a change of its own, unless its folder is new or a limit is passed.
func group(c *comparison, paths []string) (changes []Change) {
	byTop := map[string][]string{}
	for _, path := range paths {
		top := c.topOf(path)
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
			changes = append(changes, describeChange(c, top, inside))
		default:
			changes = append(changes, byNewFolder(c, top, inside)...)
		}
	}
	if slices.Sort(others); len(others) > 0 {
		changes = append(changes, describeChange(c, ".", others))
	}
	return changes
}

// byNewFolder makes one change of the files in each new folder beneath top, such as .husky/_, and one of each other path.
func byNewFolder(c *comparison, top string, paths []string) (changes []Change) {
	groups := map[string][]string{}
	for _, path := range paths {
		subject := path
		for dir := filepath.Dir(path); len(dir) > len(top) && !c.record.entries[dir].exists(); dir = filepath.Dir(dir) {
			subject = dir
		}
		groups[subject] = append(groups[subject], path)
	}
	for _, subject := range slices.Sorted(maps.Keys(groups)) {
		inside := groups[subject]
		if len(inside) == 1 {
			subject = inside[0]
		}
		changes = append(changes, describeChange(c, subject, inside))
	}
	return changes
}

// describeChange makes a change with its request. The request's ID follows from the new content, so an answer holds only for that.
func describeChange(c *comparison, subject string, paths []string) Change {
	change := newChange(paths, c.record.entries, c.now)
	var detail strings.Builder
	shown := 0
	for _, path := range paths {
		if detail.Len() < maxDetail {
			if len(paths) > 1 {
				fmt.Fprintf(&detail, "%q was %s\n", path, verb(c, path))
			}
			detail.WriteString(diffOf(c, path))
			shown++
		}
	}
	if shown < len(paths) {
		fmt.Fprintf(&detail, "NOT SHOWN: %s more\n", words.Plural(len(paths)-shown, "file"))
	}
	sum := sha256.New()
	fmt.Fprintln(sum, c.record.salt)
	for _, path := range change.pathsIn(c.record.entries, c.now) {
		e := c.now[path]
		if e.isFolder() {
			e.data = ""
		} else if e.data == "" { // its content is unknown, so the answer holds only for this very file
			e.data = fmt.Sprint(e.inode, e.changed)
		}
		fmt.Fprintf(sum, "%q %o %q\n", path, e.mode, e.data)
	}
	text := fmt.Sprintf("%q was %s while a box ran", subject, verb(c, paths[0]))
	if subject != paths[0] || len(paths) > 1 {
		text = fmt.Sprintf("%s in %q changed while a box ran", words.Plural(len(paths), "file"), subject)
	}
	change.Request = requests.New(requests.Request{Kind: requests.Held, Subject: subject, Text: text,
		Detail: strings.ToValidUTF8(detail.String(), "\uFFFD"), Value: hex.EncodeToString(sum.Sum(nil))})
	return change
}

func verb(c *comparison, path string) string {
	switch before, now := c.record.entries[path], c.now[path]; {
	case !before.exists():
		return "added"
	case !now.exists():
		return "deleted"
	}
	return "changed"
}

// diffOf shows a change as a diff, and says in words what a diff cannot.
func diffOf(c *comparison, path string) string {
	before, now := c.record.entries[path], c.now[path]
	old, _ := c.copyOf(before)
	if rest, ok := c.harmlessPart[path]; ok {
		old = []byte(rest)
	}
	data, readable := c.content(path)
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
	case e.marks&tooLarge != 0:
		return "a folder with too many files to show"
	case e.isFolder():
		return fmt.Sprintf("a folder with the mode %03o", e.mode&0o7777)
	}
	return "a FIFO or a socket"
}
