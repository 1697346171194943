package plan

import (
	"errors"
	"fmt"
	"path/filepath"
	"syscall"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

const byState = "nsbox's state"

var byConfig = layout.Origin{Text: "nsbox's config", Kind: layout.UserConfig}

// resolveOwn resolves a path of nsbox's own. No mount can hold a link in place,
// so a box that could replace one on the way would choose what is there next time.
func (p *planner) resolveOwn(what, path, variable string) (hostpath.Path, error) {
	found, err := p.resolver.Resolve(path)
	if planted, ok := errors.AsType[*hostpath.EscapeError](err); ok {
		found.Loose = planted.Link
	}
	switch {
	case found.Loose != "":
		return found, hint.Errorf("the box could replace the link %q, which leads to %s", found.Loose, what).
			Hint("make less writable, or set %s to a folder that has no such link", variable)
	case found.Real == "":
		return found, hint.Errorf("cannot use %q for %s: %w", path, what, cause(err)).Hint("set %s to a folder of yours outside the project", variable)
	}
	return found, nil
}

// protectConfig hides the user's config: it may hold keys, and a box that could
// write or create it would widen the next one. In a project, such as the user's
// dotfiles, git has to read it, so there it is read-only.
func (p *planner) protectConfig() error {
	if machine := p.Config.Outer; machine != nil && machine.Data != nil {
		p.Layout.MakeReadOnly(byConfig, p.Real(machine.Path)) // it may be a link into a checkout
	}
	file, err := p.resolveOwn(byConfig.Text, p.ConfigPath, "XDG_CONFIG_HOME")
	if errors.Is(err, syscall.ENOTDIR) { // as with XDG_CONFIG_HOME=/dev/null
		return nil
	} else if err != nil {
		return err
	}
	inProject := hostpath.Within(p.Project.Path, file.Real)
	switch exists := p.Config.Data != nil; {
	case !exists && p.resolver.Writable(file.Real) == "":
	case !exists && inProject:
		return hint.Errorf("the box could create %q, which is where nsbox looks for your config", file.Real).
			Hint("mkdir -p %s && touch %s", hostpath.Quote(filepath.Dir(file.Real)), hostpath.Quote(file.Real))
	case inProject:
		p.Layout.MakeReadOnly(byConfig, file.Real)
	case !exists:
		p.MissingConfig = file.Real
		fallthrough
	default:
		p.Layout.Mask(byConfig, file.Real)
	}
	return nil
}

// noteKept tells of the restrictions that hold although the project's config has lost them.
func (p *planner) noteKept() error {
	if len(p.kept) == 0 {
		return nil
	}
	what := p.kept[0].String()
	if len(p.kept) > 1 {
		what += fmt.Sprintf(" and %d more", len(p.kept)-1)
	}
	p.note(hint.Errorf("%s no longer has %s, but the box stays as narrow", p.kept[0].Path(), what).
		Hint("restore the file, or accept the change with: nsbox trust%s", p.OptionsToFindProject()))
	return nil
}
