package snapshot

import (
	"bufio"
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/rogpeppe/go-internal/diff"
)

const (
	maxTextSize  = 4 << 20
	maxTextLines = 200_000
)

var errBinary = errors.New("binary or large")

// CountLines fills in each Change's Insertions, Deletions and Binary. It reads every changed file.
func (d *Diff) CountLines(ctx context.Context) error {
	var damage error
	for i := 0; i < len(d.Changes) && ctx.Err() == nil; i++ {
		ch := &d.Changes[i]
		hunks, err := d.hunks(ch)
		ch.Binary = errors.Is(err, errBinary)
		ch.Insertions, ch.Deletions = strings.Count(hunks, "\n+"), strings.Count(hunks, "\n-")
		damage = cmp.Or(damage, damageAt(ch.Path, err))
	}
	return cmp.Or(ctx.Err(), damage)
}

// WriteStat writes a line for each changed file, the moved refs, and the totals.
func (d *Diff) WriteStat(ctx context.Context, w io.Writer, style Style) error {
	countErr := d.CountLines(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p := printer{bufio.NewWriter(w), style}
	insertions, deletions := 0, 0
	for _, ch := range d.Changes {
		size := fmt.Sprintf("+%d -%d", ch.Insertions, ch.Deletions)
		if ch.Binary {
			size = "binary"
		}
		p.line(colorOf(ch.Status), fmt.Sprintf("%-7s %12s  %s", ch.Status, size, ch.label()))
		insertions, deletions = insertions+ch.Insertions, deletions+ch.Deletions
	}
	p.footer(d)
	if len(d.Changes) > 0 {
		p.line(bold, fmt.Sprintf("%d changed, %d added, %d deleted; +%d -%d lines", d.Changed, d.Added, d.Deleted, insertions, deletions))
	}
	return cmp.Or(p.Flush(), countErr)
}

// hunks returns the lines of a unified diff from the first "@@" on. The algorithm is O(n log n) on any input.
func (d *Diff) hunks(ch *Change) (string, error) {
	if max(sizeOf(ch.old), sizeOf(ch.now)) > maxTextSize {
		return "", errBinary
	}
	if ch.LeftOut != 0 {
		return "", errors.New(ch.LeftOut.String())
	}
	before, err := d.oldContent(ch.old)
	if err != nil {
		return "", err
	}
	after, err := d.newContent(ch.Path, ch.now)
	if err != nil || bytes.Equal(before, after) {
		return "", err
	}
	if !isText(before) || !isText(after) {
		return "", errBinary
	}
	text := diff.Diff("a", before, "b", after)
	return string(text[bytes.Index(text, []byte("@@")):]), nil
}

func isText(data []byte) bool {
	return bytes.IndexByte(data, 0) < 0 && bytes.Count(data, []byte("\n")) <= maxTextLines
}

func damageAt(path string, err error) error {
	if !errors.Is(err, ErrDamaged) {
		return nil
	}
	return fmt.Errorf("%q: %w", path, err)
}

func sizeOf(n *node) int64 {
	if n == nil {
		return 0
	}
	return n.size
}
