package render

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/session"
	"github.com/nsbox/nsbox/session/escape"
)

// A Format says how [Diff] writes.
type Format struct {
	Style
	Stat  bool // each file gets one line, and no patch
	Named bool // the user has named paths
}

// Diff writes each folder of a diff as a patch with git's headers, and then its moved refs. If the stored copy of a file
// is damaged, the text says so, and Diff returns [session.ErrDamaged] once it has written the rest.
func Diff(ctx context.Context, w io.Writer, diff *session.Diff, format Format) (err error) {
	for _, folder := range diff.Folders() {
		if !differs(folder) {
			continue
		}
		// Git would apply the patch of a part to the project's files of the same names. So a part gets one only if it is
		// all that the user asked for.
		isAlone := format.Named && !differs(diff)
		p := newPrinter(w, format.Style, diff, folder)
		if format.Stat || format.Raw && folder != diff && !isAlone {
			err = errors.Join(err, p.stat(ctx))
		} else {
			err = errors.Join(err, p.patches(ctx))
		}
	}
	return err
}

const risky = "can make a tool outside the box run commands"

func (p printer) patches(ctx context.Context) (damage error) {
	for _, change := range p.diff.Folded {
		if change.Risky {
			p.note(yellow, change.Path, risky)
		}
	}
	for _, change := range p.diff.Changes {
		if change.Risky {
			p.note(yellow, change.Path, risky)
		}
		if text := author(change.Since, change.User); text != "" {
			p.note(yellow, change.Path, text)
		}
		// A patch cannot change the type of a path, so it deletes the old one and adds the new one.
		steps := []session.Change{change}
		if change.Old != nil && change.New != nil && change.Old.Type != change.New.Type {
			steps = append(steps, change)
			steps[0].New, steps[1].Old = nil, nil
		}
		for _, step := range steps {
			if err := p.change(step); damage == nil && errors.Is(err, session.ErrDamaged) {
				damage = fmt.Errorf("%q: %w", change.Path, err)
			}
		}
		if err := cmp.Or(ctx.Err(), p.Flush()); err != nil {
			return err
		}
	}
	p.footer(false)
	return cmp.Or(p.Flush(), damage)
}

// change writes the patch for a path that keeps its type, and a note for what a patch cannot express.
func (p printer) change(ch session.Change) error {
	old, now := ch.Old, ch.New
	hunks, err := p.diff.Hunks(ch)
	// Git apply takes no patch of 1 GiB, and a box can make a sparse file of a terabyte in a moment.
	binary := p.Raw && errors.Is(err, session.ErrBinary) && ch.LeftOut == "" && max(sizeOf(old), sizeOf(now)) < 1<<30
	if binary {
		err = nil
	}
	oldMode, newMode := gitMode(old), gitMode(now)
	hasPatch := err == nil && (hunks != "" || binary || oldMode != newMode || ch.From != "")
	switch {
	case old == nil && !hasPatch:
		p.note(green, ch.Path, "added "+now.Type+", mode "+now.Mode)
	case now == nil && !hasPatch:
		p.note(red, ch.Path, "deleted "+old.Type+", mode "+old.Mode)
	case old != nil && now != nil && old.Mode != now.Mode && (!hasPatch || oldMode != "10"+old.Mode || newMode != "10"+now.Mode):
		p.note(bold, ch.Path, fmt.Sprintf("mode %s -> %s", old.Mode, now.Mode))
	}
	if old != nil && now != nil && ch.Xattrs {
		p.note(bold, ch.Path, "extended attributes differ")
	}
	switch {
	case errors.Is(err, session.ErrBinary):
		p.note(bold, ch.Path, fmt.Sprintf("binary or large, %d -> %d bytes", sizeOf(old), sizeOf(now)))
	case err != nil:
		p.note(yellow, ch.Path, "not shown: "+escape.Content(err.Error()))
	case ch.InGit && p.Raw: // git apply refuses a whole patch if one path is in .git
		for line := range strings.Lines(hunks) {
			p.content("# " + line)
		}
	case hasPatch:
		p.patch(cmp.Or(ch.From, ch.Path), ch.Path, oldMode, newMode, hunks)
		if binary {
			return p.binary(ch)
		}
	}
	return err
}

// note writes a line that patch and git apply pass over.
func (p printer) note(c color, path, text string) { p.line(c, "# "+quote(path)+": "+text) }

// patch writes git's header and the hunks. The modes are as [gitMode] returns them.
func (p printer) patch(from, path, oldMode, newMode, hunks string) {
	a, b := patchName("a/"+from), patchName("b/"+path)
	p.line(bold, "diff --git "+a+" "+b)
	switch {
	case oldMode == "":
		p.line(bold, "new file mode "+newMode)
		a = "/dev/null"
	case newMode == "":
		p.line(bold, "deleted file mode "+oldMode)
		b = "/dev/null"
	case oldMode != newMode:
		p.line(bold, "old mode "+oldMode)
		p.line(bold, "new mode "+newMode)
	case oldMode == linkMode:
		p.line(bold, "index 1..2 "+linkMode) // only this line tells patch that the path is a link
	}
	if from != path {
		p.line(bold, "rename from "+quote(from))
		p.line(bold, "rename to "+quote(path))
	}
	if hunks == "" {
		return
	}
	p.line(bold, "--- "+a)
	p.line(bold, "+++ "+b)
	for line := range strings.Lines(hunks) {
		p.content(line)
	}
}

// patchName is [quote] that also quotes a name with a space, since patch would end the name there.
func patchName(name string) string {
	name = quote(name)
	if name[0] != '"' && strings.Contains(name, " ") {
		return `"` + name + `"`
	}
	return name
}

const linkMode = "120000"

// gitMode returns the mode that git records for an entry. It is empty for nil, and for a type that git does not track.
func gitMode(e *session.Entry) string {
	if e != nil && e.Type == "link" {
		return linkMode
	} else if e == nil || e.Type != "file" {
		return ""
	}
	if mode, _ := strconv.ParseUint(e.Mode, 8, 32); mode&0o100 != 0 {
		return "100755"
	}
	return "100644"
}

func sizeOf(e *session.Entry) int64 {
	if e == nil {
		return 0
	}
	return e.Size
}
