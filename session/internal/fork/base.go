package fork

import (
	"bytes"
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"io"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/hostgit"
	"github.com/nsbox/nsbox/session/internal/repo/private"
	"github.com/nsbox/nsbox/session/internal/safefs"
	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A baseline works out the base of the merge. That is the fork as it was made, but with each path as the project last
// had it from the fork, whether through git or through an apply.
type baseline struct {
	*Work
	over    overlay
	applied map[string][]appliedPath // the applies of each path, except those that a commit has superseded

	views   map[int]refs.View     // the fork at each apply, by session of Store
	fromGit map[*tree.Node][]byte // the content that comes from git, and is not in Store
	err     error                 // the first failure to read Store
}

// findBase sets the work's Base, Committed and Declined.
func findBase(ctx context.Context, w *Work) error {
	ctx, cancel := context.WithTimeout(ctx, hostgit.Patience)
	defer cancel()
	b := &baseline{Work: w, applied: maps.Clone(w.ledger.paths), views: map[int]refs.View{Base: w.made}, fromGit: map[*tree.Node][]byte{},
		over: overlay{nodes: map[string]*tree.Node{}, names: map[string]map[string]bool{}, like: w.Now.Root}}
	w.Base.Copy = func(to io.Writer, path string, n *tree.Node) error {
		if data, ok := b.fromGit[n]; ok {
			_, err := to.Write(data)
			return err
		}
		return w.made.Copy(to, path, n)
	}
	for checkout, gitDir := range checkouts(w.made) {
		if headOf(ctx, w.Repositories, gitDir, w.Now) != headOf(ctx, w.Repositories, gitDir, w.made) {
			w.Committed = true
			b.addMerged(ctx, &history{ctx: ctx, checkout: checkout, gitDir: gitDir})
		}
	}
	b.addApplied(ctx)
	w.Base.Root = b.over.onto(".", w.made.Root)
	return cmp.Or(b.err, ctx.Err())
}

// addMerged adds the versions of files that the project has had through the fork's commits in one repository.
func (b *baseline) addMerged(ctx context.Context, h *history) {
	defer h.open(b.Work)()
	heads := map[int]string{} // the commit that the fork had checked out at each apply
	for path, edits := range h.theirs.edits {
		now := b.Now.Root.Find(path)
		if now.Omitted() || fingerprint(now) == fingerprintAt(ctx, b.project, path) {
			continue
		}
		h.blobs = map[string][]byte{}
		if b.ToDrop && b.Stranded == nil && b.isCommitted(h, path, edits[len(edits)-1]) {
			b.over.set(path, now)
			delete(b.applied, path)
			continue
		} else if now != nil && now.Size > maxText {
			continue
		}
		last, found := h.lastMerged(path)
		if !found {
			continue
		}
		if n, ok := b.checkedOut(h, path, last); ok {
			b.over.set(path, n)
			// An apply from before that commit no longer matters.
			b.applied[path] = slices.DeleteFunc(slices.Clone(b.applied[path]), func(older appliedPath) bool {
				if heads[older.kept] == "" {
					heads[older.kept] = headOf(ctx, b.Repositories, h.gitDir, b.forkAt(older.kept))
				}
				return h.theirs.commits[heads[older.kept]] < h.theirs.commits[last.commit]
			})
		}
	}
}

// addApplied adds the version of each path from the last apply that the user has not taken back.
func (b *baseline) addApplied(ctx context.Context) {
	inForce := map[string]int{}
	for path, entries := range b.applied {
		inForce[path] = b.inForce(ctx, path, entries)
		for _, entry := range entries[inForce[path]:] {
			entry.takenBack = entry.takenBack || entry.before != untouched && !entry.marked[path]
		}
	}
	isCommitted, done := b.usersCommits(ctx)
	defer done()
	for path, entries := range b.applied {
		count := inForce[path]
		if b.ToDrop && count < len(entries) && isCommitted(path, b.version(path, entries[len(entries)-1])) {
			count = len(entries)
		}
		// A conflict that the user settled for their own side looks like a change that they took back. It counts as
		// settled if they took back nothing else of its apply.
		for i, entry := range entries {
			if i >= count && !b.ToDrop && len(b.Named) == 0 && entry.marked[path] && entry.done && !entry.takenBack && !b.Undone(entry.session) {
				count, b.Declined = i+1, append(b.Declined, path)
			}
		}
		if count > 0 {
			b.over.set(path, b.version(path, entries[count-1]))
		}
	}
	b.Declined = slices.Compact(slices.Sorted(slices.Values(b.Declined)))
}

// forkAt returns the fork as a session of its store has it. A failure is left in b.err.
func (b *baseline) forkAt(session int) refs.View {
	if _, known := b.views[session]; !known {
		view, err := b.Store.Kept(session)
		b.views[session], b.err = view, cmp.Or(b.err, err)
	}
	return b.views[session]
}

// version returns what the fork had at a path at the time of an apply.
func (b *baseline) version(path string, entry appliedPath) *tree.Node {
	return b.forkAt(entry.kept).Root.Find(path)
}

// inForce counts the applies of a path, up to the last one that has not been taken back.
func (b *baseline) inForce(ctx context.Context, path string, entries []appliedPath) int {
	first, merged := b.over.nodes[path] // the fork's version that the project had before them
	if !merged {
		first = b.made.Root.Find(path)
	}
	now := fingerprintAt(ctx, b.project, path)
	if i := slices.IndexFunc(entries, func(entry appliedPath) bool { return entry.before == now }); i >= 0 {
		entries = entries[:i]
	}
	for i, entry := range slices.Backward(entries) {
		if !entry.done {
			continue
		}
		n := b.version(path, entry)
		wentBackTo := func(older appliedPath) bool { return b.wentBack(path, b.version(path, older), n) }
		switch {
		case fingerprint(n) == now,
			n == nil && entry.before == untouched, // the fork deleted it and the project kept it, a conflict that the user has seen
			!b.Undone(entry.session) && !b.wentBack(path, first, n) && !slices.ContainsFunc(entries[:i], wentBackTo):
			return i + 1
		}
	}
	return 0
}

// wentBack reports whether the project's file lacks the change from one of the fork's versions to another, as after
// "git checkout" and an edit. For an apply, it does so only if no line of the change is left, since the user may edit
// what was applied. For a drop, it does so unless half of what was added is left, since the fork may have the only
// copy.
func (b *baseline) wentBack(path string, from, to *tree.Node) bool {
	ours, err := safefs.ReadFile(b.project, path, maxText)
	switch {
	case to == nil:
		return err == nil && from.HasContent()
	case to.IsDir(), from != nil && from.Sum == to.Sum && from.Target == to.Target:
		return false
	case err != nil || !to.HasContent() || to.Size > maxText || from.HasContent() && from.Size > maxText:
		return b.ToDrop
	}
	var before []byte
	if from.HasContent() {
		before, _ = b.Base.Read(path, from) // a store that is damaged fails the merge
	}
	after, _ := b.Base.Read(path, to)
	added, removed := traceOf(before, after, ours.Data)
	if b.ToDrop && added.all > 0 {
		return 2*added.found < added.all
	} else if b.ToDrop {
		return removed.found == 0 && len(after) > 0
	}
	return from.HasContent() && added.all+removed.all > 0 && added.found+removed.found == 0
}

// usersCommits returns a test of whether the user has committed a version of a fork's file, on any branch and perhaps
// with edits of their own. It starts git when it is first needed, which runs until done is called.
func (b *baseline) usersCommits(ctx context.Context) (isCommitted func(path string, n *tree.Node) bool, done func()) {
	h, stop := &history{ctx: ctx, checkout: ".", gitDir: ".git"}, func() {}
	edits := sync.OnceValue(func() map[string][]edit {
		if stop = h.open(b.Work); h.common == "" {
			return nil
		}
		return h.log(headOf(ctx, b.Repositories, h.gitDir, b.made), "HEAD", "--branches").edits
	})
	return func(path string, n *tree.Node) bool {
		if !n.HasContent() || n.Size > maxText {
			return false
		}
		// Reading an object takes a process. Comparing hashes settles the usual case without one.
		isSame := func(e edit) bool { return private.IsBlob(filepath.Join(b.Files(), path), e.new) }
		if fingerprint(n) == fingerprint(b.Now.Root.Find(path)) && slices.ContainsFunc(edits()[path], isSame) {
			return true
		}
		h.blobs = map[string][]byte{}
		return slices.ContainsFunc(edits()[path], func(e edit) bool {
			after, err := b.Base.Read(path, n)
			added, _ := traceOf([]byte(b.made.Text(path)), after, h.blob(e.new))
			return err == nil && (added.all > 0 && added.found == added.all || bytes.Equal(after, h.blob(e.new)))
		})
	}, func() { stop() }
}

// isCommitted reports whether a path of the fork is exactly as a commit's edit left it, so that the project's git can
// make it again. For a file of Git LFS, the project must have its object too.
func (b *baseline) isCommitted(h *history, path string, e edit) bool {
	now := b.Now.Root.Find(path)
	if now.Is(tree.File) && (e.mode == "100755") == (now.Mode&0o100 != 0) && private.IsBlob(filepath.Join(b.Files(), path), e.new) {
		return true
	}
	n, ok := b.checkedOut(h, path, e)
	if !ok || fingerprint(n) != fingerprint(now) {
		return false
	} else if isPointer := n.Is(tree.File) && n.Size != int64(len(b.fromGit[n])); !isPointer {
		return true
	}
	_, missing := os.Lstat(fmt.Sprintf("%s/lfs/objects/%x/%x/%x", h.common, n.Sum[:1], n.Sum[1:2], n.Sum[:]))
	return missing == nil
}

// checkedOut returns what git would have made of an edit in the fork's folder, which is nil for a deletion. Git does
// not store permissions or the kind of line end, so those are as in the fork.
func (b *baseline) checkedOut(h *history, path string, e edit) (n *tree.Node, ok bool) {
	if e.mode == "000000" {
		return nil, true
	}
	like, data := cmp.Or(b.Now.Root.Find(path), b.made.Root.Find(path)), h.blob(e.new)
	n = &tree.Node{Name: filepath.Base(path), Meta: tree.Meta{Mode: uint32(tree.File) | 0o644}}
	if e.mode == "120000" {
		n.Mode, n.Target = uint32(tree.Link)|0o777, string(data)
		return n, data != nil
	} else if like.HasContent() {
		*n = *like
	}
	if runs := e.mode == "100755"; runs && n.Mode&0o100 == 0 {
		n.Mode |= n.Mode & 0o444 >> 2
	} else if !runs && n.Mode&0o100 != 0 {
		n.Mode &^= 0o111
	}
	if now := b.Now.Text(path); !bytes.ContainsAny(data, "\r\x00") && strings.Contains(now, "\r\n") && strings.Count(now, "\n") == strings.Count(now, "\r\n") {
		data = bytes.ReplaceAll(data, []byte("\n"), []byte("\r\n"))
	}
	n.Sum, n.Size = sha256.Sum256(data), int64(len(data))
	var sum string
	if _, notPointer := fmt.Sscanf(string(data[:min(len(data), 200)]), "version https://git-lfs.github.com/spec/v1\noid sha256:%64s\nsize %d\n", &sum, &n.Size); notPointer == nil {
		_, _ = hex.Decode(n.Sum[:], []byte(sum)) // a bad one matches no file
	}
	b.fromGit[n] = data
	return n, data != nil
}
