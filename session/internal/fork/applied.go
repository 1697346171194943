package fork

import (
	"context"
	"crypto/sha256"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/project"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
	"github.com/nsbox/nsbox/session/internal/state"
)

// The file "applied" says what the project has had from the fork. The next merge starts from there, so that a line
// can change twice, and the user can edit what was applied. A path that was taken back counts as not applied.
const (
	appliedFile = "applied"
	maxApplied  = 1 << 30

	applyLine  = "apply %d\n"
	pathLine   = "path %s %q\n"
	doneLine   = "done %d\n"
	commitLine = "commit %s %q\n"

	untouched = "-" // in place of a fingerprint: the project had that change already
)

type ledger struct {
	text    string
	paths   map[string][]appliedPath
	commits map[string]string // the last that arrived, by checkout

	lastDone int // the session of the fork's store for the last apply that was finished, or Base
}

type apply struct {
	kept    int // the session of the fork's store that holds what was applied
	done    bool
	session int // of the project, or 0 if no file had to change
}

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
	l := &ledger{text: text, lastDone: Base, paths: map[string][]appliedPath{}, commits: map[string]string{}}
	last := new(apply)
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
		case is(applyLine, &number):
			last = &apply{kept: number}
		case is(doneLine, &number):
			last.done, last.session, l.lastDone = true, number, last.kept
		case is(commitLine, &value, &path):
			l.commits[path] = value
		}
	}
	return l
}

func (w *Work) note(lines string) error {
	dir, err := safefs.Open(safefs.Cwd, w.fork.Dir, safefs.AsFolder)
	if err == nil {
		defer unix.Close(dir)
		w.ledger.text += lines
		err = safefs.Replace(dir, appliedFile, []byte(w.ledger.text), safefs.Attributes{Durable: true})
	}
	return safefs.PathError("write", filepath.Join(w.fork.Dir, appliedFile), err)
}

// Begin notes, before the project is written, what it has at the paths that will change.
func (w *Work) Begin(ctx context.Context, willChange map[string]bool) error {
	var lines strings.Builder
	fmt.Fprintf(&lines, applyLine, w.kept)
	for _, path := range w.Paths {
		before := untouched
		if willChange[path] {
			before = w.inProject(ctx, path)
		}
		fmt.Fprintf(&lines, pathLine, before, path)
	}
	return w.note(lines.String())
}

// Done notes that the project has the work, since that session of its own.
func (w *Work) Done(session int) error { return w.note(fmt.Sprintf(doneLine, session)) }

// advance returns the base with each path as it was last applied.
func (w *Work) advance(ctx context.Context, base *tree.Node) (*tree.Node, error) {
	o := overlay{nodes: map[string]*tree.Node{}, names: map[string]map[string]bool{}}
	trees := map[int]*tree.Node{}
	for path, history := range w.ledger.paths {
		now := w.inProject(ctx, path)
		for i, entry := range slices.Backward(history) {
			if entry.before == now {
				history = history[:i]
				break
			}
		}
		for _, entry := range slices.Backward(history) {
			if !entry.done {
				continue
			}
			if trees[entry.kept] == nil {
				view, err := w.Store.Kept(entry.kept)
				if err != nil {
					return nil, err
				}
				trees[entry.kept] = view.Root
			}
			n := trees[entry.kept].Find(path)
			if stands := fingerprint(n) == now || !w.Undone(entry.session); stands {
				o.set(path, n)
				break
			}
		}
	}
	return o.onto(".", base), ctx.Err()
}

func fingerprint(n *tree.Node) string {
	if n == nil {
		return "none"
	}
	return fmt.Sprintf("%o-%x", n.Mode, sha256.Sum256(append(n.Sum[:], n.Target...)))
}

// inProject returns the fingerprint of what the project has at a path.
func (w *Work) inProject(ctx context.Context, path string) string {
	fd, err := safefs.Open(safefs.Cwd, filepath.Join(w.fork.Project, path), safefs.AsIs)
	if err != nil {
		return fingerprint(nil)
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	_ = unix.Fstat(fd, &st) // whatever cannot be read matches nothing that can
	n := &tree.Node{Meta: tree.MetaOf(&st)}
	if n.Is(tree.Link) {
		n.Target, _ = safefs.Readlink(fd, "")
	} else if n.Is(tree.File) {
		n.Sum = w.hash(ctx, path)
	}
	return fingerprint(n)
}

func (w *Work) hash(ctx context.Context, path string) (sum tree.Digest) {
	if file, err := project.OpenFile(w.project, path); err == nil {
		defer file.Close()
		sum, _, _ = tree.HashCopy(ctx, nil, file)
	}
	return sum
}
