package compare

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/rogpeppe/go-internal/diff"

	"github.com/nsbox/nsbox/session/internal/snapshot/refs"
	"github.com/nsbox/nsbox/session/internal/snapshot/store"
	"github.com/nsbox/nsbox/session/internal/snapshot/tree"
)

// A Report is a comparison as the user sees it.
type Report struct {
	Summary
	Changes      []Change        // outside .git folders, and the risky ones inside
	Repositories []Repository    // what changed inside .git folders
	LeftOut      []tree.Omission // what the session's snapshot does not hold
	Folded       []Change        // what git ignores, if [Report.Fold] took it out of Changes

	found    *Result
	old, now refs.View
}

// Report returns the comparison for the user. It reads content from the two views only when that is needed.
func (c *Result) Report(old, now refs.View) *Report {
	r := &Report{Summary: c.Summary(), Changes: make([]Change, 0, len(c.Changes)), Repositories: c.repositories(), found: c, old: old, now: now}
	for _, omission := range c.Before.Omissions() {
		if c.Only.Covers(omission.Path) {
			r.LeftOut = append(r.LeftOut, omission)
		}
	}
	for _, ch := range c.Changes {
		// A path that the user named inside .git is shown as a file.
		named := c.Only.Names(ch.Path) && !ch.Before.IsDir() && !ch.After.IsDir()
		shown := !ch.InGit() || ch.Risky || named
		if shown && !ch.Implied {
			r.Changes = append(r.Changes, ch)
		}
	}
	return r
}

// Kept returns what an undo leaves in place.
func (r *Report) Kept() []Kept { return r.found.Kept }

// Settings returns the changes to a repository's own config, which Changes does not list.
func (r *Report) Settings() (all []Change) {
	for _, ch := range r.found.Changes {
		if ch.gitPath == ".git/config" && ch.Status == Changed && !slices.ContainsFunc(r.Changes, func(listed Change) bool { return listed.Path == ch.Path }) {
			all = append(all, ch)
		}
	}
	return all
}

// Empty reports whether there is nothing to show.
func (r *Report) Empty() bool { return r.Summary.Empty() && len(r.Changes) == 0 }

// Now returns the newer side.
func (r *Report) Now() refs.View { return r.now }

// A Side is a changed path, before or after. Its Node may be nil.
type Side struct {
	*tree.Node
	path string
	view refs.View
}

// Sides returns the old side of a change and the new one.
func (r *Report) Sides(ch *Change) (old, now Side) {
	return Side{ch.Before, cmp.Or(ch.From, ch.Path), r.old}, Side{ch.After, ch.Path, r.now}
}

// CopyTo writes nothing unless the side is a file or a link.
func (s Side) CopyTo(to io.Writer) (err error) {
	if s.Is(tree.Link) {
		_, err = io.WriteString(to, s.Target)
	} else if s.HasContent() {
		err = s.view.Copy(to, s.path, s.Node)
	}
	return err
}

func (s Side) content() ([]byte, error) {
	var content bytes.Buffer
	err := s.CopyTo(&content)
	return content.Bytes(), err
}

// The largest file that counts as text.
const (
	MaxTextSize  = 4 << 20
	maxTextLines = 200_000
)

// ErrBinary means that a file is not compared line by line.
var ErrBinary = errors.New("binary or large")

// CountLines fills in each Change's Insertions, Deletions and Binary. It reads every changed file.
func (r *Report) CountLines(ctx context.Context) error {
	var damage error
	for i := 0; i < len(r.Changes) && ctx.Err() == nil; i++ {
		ch := &r.Changes[i]
		hunks, err := r.Hunks(ch)
		ch.Binary = errors.Is(err, ErrBinary)
		ch.Insertions, ch.Deletions = strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
		if errors.Is(err, store.ErrDamaged) {
			damage = cmp.Or(damage, fmt.Errorf("%q: %w", ch.Path, err))
		}
	}
	return cmp.Or(ctx.Err(), damage)
}

// Hunks returns the lines of a unified diff from the first "@@" on. The algorithm is O(n log n) on any input.
func (r *Report) Hunks(ch *Change) (string, error) {
	if ch.Before != nil && ch.Before.Size > MaxTextSize || ch.After != nil && ch.After.Size > MaxTextSize {
		return "", ErrBinary
	}
	if ch.LeftOut != 0 {
		return "", errors.New(ch.LeftOut.String())
	}
	old, now := r.Sides(ch)
	before, err := old.content()
	if err != nil {
		return "", err
	}
	after, err := now.content()
	if err != nil || bytes.Equal(before, after) {
		return "", err
	}
	if !IsText(before) || !IsText(after) {
		return "", ErrBinary
	}
	text := diff.Diff("a", before, "b", after)
	return string(text[bytes.Index(text, []byte("@@")):]), nil
}

// IsText reports whether content can be compared line by line.
func IsText(data []byte) bool {
	return bytes.IndexByte(data, 0) < 0 && bytes.Count(data, []byte("\n")) <= maxTextLines
}
