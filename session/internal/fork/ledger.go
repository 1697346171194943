package fork

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/merge"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/state"
)

// The file "applied" is a ledger of the files that each apply brought to the project, which git cannot know. The next
// merge takes those versions as its base. So the fork can change a line twice, and the user can edit what was applied.
const (
	appliedFile = "applied"
	maxApplied  = 1 << 30

	applyLine = "apply %d\n"
	pathLine  = "path %s %q\n"
	markLine  = "marked %q\n"
	doneLine  = "done %d\n"

	untouched = "-" // in place of a fingerprint: the project had that change already
)

type ledger struct {
	text  string
	paths map[string][]appliedPath

	lastDone int // the session of the fork's store for the last apply that was finished, or Base
	cutShort int // the same for the first apply after that one, which was cut short; or 0
}

// An apply is one run of nsbox apply.
type apply struct {
	kept    int // the session of the fork's store that holds what was applied
	done    bool
	session int // of the project, or 0 if no file had to change

	marked    map[string]bool // the paths at which it left a conflict to the user
	takenBack bool            // the user has taken back one of its other paths
}

// An appliedPath is what one apply did at one path.
type appliedPath struct {
	*apply
	before string // the fingerprint of what the project had
}

func (f *Fork) readLedger() (*ledger, error) {
	data, err := state.ReadFile(filepath.Join(f.Dir, appliedFile), 0, maxApplied)
	if err != nil && !safefs.Missing(err) {
		return nil, safefs.PathError("read", filepath.Join(f.Dir, appliedFile), err)
	}
	return parseLedger(string(data)), nil
}

// LastApply returns the session of the fork's store for the last apply that was finished, or 0.
func (f *Fork) LastApply() int {
	l, err := f.readLedger()
	if err != nil || l.lastDone == Base {
		return 0
	}
	return l.lastDone
}

func parseLedger(text string) *ledger {
	l := &ledger{text: text, lastDone: Base, paths: map[string][]appliedPath{}}
	last := &apply{marked: map[string]bool{}}
	for line := range strings.Lines(l.text) {
		var number int
		var value, path string
		is := func(format string, fields ...any) bool {
			_, err := fmt.Sscanf(line, format, fields...)
			return err == nil
		}
		switch {
		case is(pathLine, &value, &path):
			l.paths[path] = append(l.paths[path], appliedPath{last, value})
		case is(markLine, &path):
			last.marked[path] = true
		case is(applyLine, &number):
			last, l.cutShort = &apply{kept: number, marked: map[string]bool{}}, cmp.Or(l.cutShort, number)
		case is(doneLine, &number):
			last.done, last.session, l.lastDone, l.cutShort = true, number, last.kept, 0
		}
	}
	return l
}

// note adds lines to the ledger, and returns once it is on disk.
func (w *Work) note(lines string) error {
	dir, err := safefs.Open(safefs.Cwd, w.Dir, safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		w.ledger.text += lines
		err = safefs.Replace(dir, appliedFile, []byte(w.ledger.text), safefs.Attributes{Durable: true})
	}
	return safefs.PathError("write", filepath.Join(w.Dir, appliedFile), err)
}

// Begin notes in the ledger that an apply is about to write the project. It notes what the project has at the paths
// that will change, and which of them get conflict markers.
func (w *Work) Begin(ctx context.Context, willChange map[string]bool, marked []merge.Conflict) error {
	// If a power cut emptied the fork's files after this, the next apply would take that for an edit.
	if err := safefs.Sync(w.files, w.Paths); err != nil {
		return safefs.PathError("flush", w.Files(), err)
	}
	var lines strings.Builder
	fmt.Fprintf(&lines, applyLine, w.kept)
	for _, path := range w.Paths {
		before := untouched
		if willChange[path] {
			before = fingerprintAt(ctx, w.project, path)
		}
		fmt.Fprintf(&lines, pathLine, before, path)
	}
	for _, conflict := range marked {
		fmt.Fprintf(&lines, markLine, conflict.Path)
	}
	return w.note(lines.String())
}

// Done notes in the ledger that the apply is finished, and which of the project's sessions records it. It flushes the
// files first, so that the ledger never claims more than a power cut leaves.
func (w *Work) Done(session int) error {
	if err := safefs.Sync(w.project, w.Paths); err != nil {
		return safefs.PathError("flush", w.Project, err)
	}
	return w.note(fmt.Sprintf(doneLine, session))
}

// fingerprint returns a short text that stands for the mode and the content of a node.
func fingerprint(n *tree.Node) string {
	if n == nil {
		return "none"
	}
	return fmt.Sprintf("%o-%x", n.Mode, sha256.Sum256(append(n.Sum[:], n.Target...)))
}

// fingerprintAt returns the fingerprint of what an open folder has at a path. A file that cannot be read gets one that
// matches no content.
func fingerprintAt(ctx context.Context, root int, path string) string {
	fd, err := safefs.Open(root, path, safefs.AsIs)
	if err != nil {
		return fingerprint(nil)
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st)
	n := &tree.Node{Meta: tree.MetaOf(&st)}
	if n.Is(tree.Link) {
		n.Target, _ = safefs.Readlink(fd, "")
	} else if n.Is(tree.File) {
		if file, err := project.OpenFile(root, path); err == nil {
			defer file.Close()
			n.Sum, _, _ = tree.HashCopy(ctx, nil, file)
		}
	}
	return fingerprint(n)
}
