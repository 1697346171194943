package session

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/snapshot/render"
)

// Diff is a comparison of the folder at its Path: the Changes to files, and the Repositories with the refs that moved.
// Its Parts have the same for the session's folders outside the project. It is fit for encoding/json, after
// CountLines. Close it.
type Diff struct {
	*snapshot.Diff
	nothing error // what to say if it is empty
	named   bool  // the user named paths
}

// Diff returns how the project differs from the start of the session or the turn.
func (h *History) Diff(ctx context.Context) (*Diff, error) {
	diff, err := h.review(ctx, (*snapshot.Store).Diff, unchanged)
	if err == nil || len(h.Paths) == 0 || len(h.Request.Options) > 0 {
		return diff, err
	}
	// Apply and drop take a fork's bare name, so people try that here.
	if in, f, failed := h.findFork(h.Paths[0]); failed == nil && f != nil {
		if complete, _ := f.Complete(); complete {
			return nil, hint.Of(err).Hint("for the fork: nsbox diff%s --fork %s", in.OptionsToFindProject(), f.Name)
		}
	}
	return nil, err
}

// Show returns what the session or the turn alone changed.
func (h *History) Show(ctx context.Context) (*Diff, error) {
	return h.review(ctx, (*snapshot.Store).Show, func(diff *snapshot.Diff) error {
		return withEarlier(hint.Errorf("%s changed nothing", diff.Title()), diff, "nsbox show")
	})
}

func (h *History) review(ctx context.Context, compare func(*snapshot.Store, context.Context, snapshot.Query) (*snapshot.Diff, error), nothing func(*snapshot.Diff) error) (*Diff, error) {
	in, snapshots, paths, err := h.open()
	if err != nil {
		return nil, err
	}
	query := h.query(paths)
	if in.Fork != nil && h.Session == 0 {
		snapshots, query.ID = in.baseOf(in.Fork, nil), fork.Base
		if !h.JSON && len(paths) == 0 {
			defer in.sayCommits(ctx, in.Fork)
		}
		nothing = func(*snapshot.Diff) error { return hint.Errorf("nothing has changed in the fork %s", in.Fork.Name) }
	}
	diff, err := compare(snapshots, ctx, query)
	if err != nil {
		return nil, err
	}
	h.Request.notify(problems(diff)...)
	h.tellOfOverlap(diff)
	return &Diff{diff, nothing(diff), len(paths) > 0}, nil
}

// WhyEmpty returns a notice for a diff that is empty.
func (d *Diff) WhyEmpty() string { return d.nothing.Error() }

// Format says how a diff is written. The zero value is a patch that is safe on a terminal.
type Format struct {
	Stat     bool // one line for each file
	Color    bool
	Raw      bool // for git apply: control characters stay, binary files are in, and what git ignores is out
	Condense bool // renames are paired, and the files that git ignores are folded into one line
}

// Write writes the diff as text, with each part under its path.
func (d *Diff) Write(ctx context.Context, out io.Writer, format Format) (err error) {
	for _, folder := range d.Folders() {
		if folder.Report.Empty() {
			continue
		}
		if format.Condense {
			folder.Condense(ctx)
		} else if format.Raw && !format.Stat {
			if err := folder.AsCommit(ctx, out); err != nil {
				return err
			}
		}
		write := render.Patch
		// A part's patch would be applied to the project's files of the same names.
		if format.Stat || format.Raw && folder != d.Diff && (!d.named || !d.Report.Empty()) {
			write = render.Stat
		}
		writeHeading(out, folder)
		err = errors.Join(err, write(ctx, out, folder.Report, render.Style{Color: format.Color, Raw: format.Raw}))
	}
	return err
}

func writeHeading(out io.Writer, folder *snapshot.Diff) {
	if folder.Kind() != "" {
		fmt.Fprintf(out, "# in %q:\n", folder.Path)
	}
}

// problems returns what kept a diff from seeing some refs.
func problems(diff *snapshot.Diff) (all []error) {
	for _, folder := range diff.Folders() {
		all = append(all, folder.Problems()...)
	}
	return all
}

// tellOfOverlap says when other work may count as that of the session or the turn, or some of its own is missing.
func (h *History) tellOfOverlap(diff *snapshot.Diff) {
	h.Request.notify(diff.Missed()...)
	for _, id := range diff.Beside() {
		h.Request.notify(hint.Errorf("session %d ran here at the same time, and what it changed meanwhile cannot be told apart", id))
	}
	if diff.Endless() {
		h.Request.notify(hint.Errorf("the end of session %d is not stored, so all that changed before the next session counts as its work", diff.Session.ID))
	}
}

func unchanged(diff *snapshot.Diff) error {
	return withEarlier(hint.Errorf("nothing has changed since %s began", diff.Title()), diff, "--session")
}

func withEarlier(notice hint.Message, diff *snapshot.Diff, naming string) error {
	if diff.Earlier != nil {
		return notice.Hint("an earlier session did change something: %s %d", naming, diff.Earlier.ID)
	}
	return notice
}
