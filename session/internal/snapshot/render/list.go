package render

import (
	"bufio"
	"cmp"
	"context"
	"fmt"
	"io"
	"slices"

	"github.com/nsbox/nsbox/session/internal/snapshot/compare"
)

// Stat writes a line for each changed file, the moved refs, and the totals.
func Stat(ctx context.Context, w io.Writer, d *compare.Report, style Style) error {
	countErr := d.CountLines(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	p := printer{bufio.NewWriter(w), style}
	colors := map[compare.Status]color{compare.Added: green, compare.Deleted: red}
	insertions, deletions := 0, 0
	for _, ch := range d.Changes {
		size := fmt.Sprintf("+%d -%d", ch.Insertions, ch.Deletions)
		if ch.Binary {
			size = "binary"
		}
		p.line(colors[ch.Status], fmt.Sprintf("%-7s %12s  %s", ch.Status, size, label(ch)))
		insertions, deletions = insertions+ch.Insertions, deletions+ch.Deletions
	}
	p.footer(d, false)
	if len(d.Changes) > 0 {
		p.line(bold, fmt.Sprintf("%d changed, %d added, %d deleted; +%d -%d lines", d.Changed, d.Added, d.Deleted, insertions, deletions))
	}
	return cmp.Or(p.Flush(), countErr)
}

// Verbs say what is done to a path that changes, and to one that the project lacks.
type Verbs struct{ Change, Add string }

// List writes a line for each thing that an undo or a merge will do, and for each that it cannot.
func List(w io.Writer, d *compare.Report, style Style, verbs Verbs) error {
	out := printer{bufio.NewWriter(w), style}
	for _, ch := range slices.Concat(d.Changes, d.Settings()) {
		verb, color := verbs.Change, plain
		switch {
		case ch.StaysPut():
			verb, color = "leave", yellow
		case ch.Status == compare.Added:
			verb, color = "remove", red
		case ch.Status == compare.Deleted:
			verb, color = verbs.Add, green
		}
		out.line(color, fmt.Sprintf("%-7s  %s", verb, label(ch)))
	}
	for _, kept := range d.Kept() {
		out.line(yellow, fmt.Sprintf("%-7s  %s (%s)", "keep", quote(kept.Path), kept.Reason))
	}
	out.footer(d, true)
	return out.Flush()
}
