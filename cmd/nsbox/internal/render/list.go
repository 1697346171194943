package render

import (
	"cmp"
	"context"
	"fmt"
	"io"

	"github.com/nsbox/nsbox/session"
)

// stat writes a line for each changed file, then the moved refs and the totals.
func (p printer) stat(ctx context.Context) error {
	d := p.diff
	countErr := d.CountLines(ctx)
	if ctx.Err() != nil {
		return ctx.Err()
	}
	colors := map[string]color{"added": green, "deleted": red}
	insertions, deletions := 0, 0
	for _, change := range d.Changes {
		size := fmt.Sprintf("+%d -%d", change.Insertions, change.Deletions)
		if change.Binary {
			size = "binary"
		}
		p.line(colors[change.Status], fmt.Sprintf("%-7s %12s  %s", change.Status, size, label(change)))
		insertions, deletions = insertions+change.Insertions, deletions+change.Deletions
	}
	p.footer(false)
	if len(d.Changes) > 0 {
		p.line(bold, fmt.Sprintf("%d changed, %d added, %d deleted; +%d -%d lines", d.Changed, d.Added, d.Deleted, insertions, deletions))
	}
	return cmp.Or(p.Flush(), countErr)
}

// Plan writes a line for each thing that an undo, a revert or an apply will do, and for each that it leaves.
func Plan(w io.Writer, plan *session.Plan, style Style) error {
	rewrite, create := "revert", "restore"
	if plan.Work != nil {
		rewrite, create = "change", "add"
	}
	for _, folder := range plan.Folders() {
		if !differs(folder) && len(folder.Kept) == 0 {
			continue
		}
		p := newPrinter(w, style, plan.Diff, folder)
		for _, change := range folder.Changes {
			verb, color := rewrite, plain
			switch {
			case change.Stays:
				verb, color = "leave", yellow
			case change.Status == "added":
				verb, color = "remove", red
			case change.Status == "deleted":
				verb, color = create, green
			}
			p.line(color, fmt.Sprintf("%-7s  %s", verb, label(change)))
		}
		for _, kept := range folder.Kept {
			p.line(yellow, fmt.Sprintf("%-7s  %s (%s)", "keep", quote(kept.Path), kept.Reason))
		}
		p.footer(true)
		if err := p.Flush(); err != nil {
			return err
		}
	}
	return nil
}
