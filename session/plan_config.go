package session

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"

	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

const (
	byConfig = "nsbox's config"
	byState  = "nsbox's state"
)

// resolveOwn resolves a path of nsbox's own. No mount can hold a link in place,
// so a box that could replace one on the way would choose what is there next time.
func (p *plan) resolveOwn(what, path, variable string) (hostpath.Path, error) {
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
func (p *plan) protectConfig() error {
	file, err := p.resolveOwn(byConfig, p.configPath, "XDG_CONFIG_HOME")
	if errors.Is(err, syscall.ENOTDIR) { // as with XDG_CONFIG_HOME=/dev/null
		return nil
	} else if err != nil {
		return err
	}
	inProject := hostpath.Within(p.project.path, file.Real)
	switch exists := p.user.Data != nil; {
	case !exists && p.resolver.Writable(file.Real) == "":
	case !exists && inProject:
		return hint.Errorf("the box could create %q, which is where nsbox looks for your config", file.Real).
			Hint("mkdir -p %s && touch %s", hostpath.Quote(filepath.Dir(file.Real)), hostpath.Quote(file.Real))
	case inProject:
		p.layout.Freeze(byConfig, file.Real)
	case !exists:
		p.emptyConfig = file.Real
		fallthrough
	default:
		p.layout.Conceal(byConfig, file.Real)
	}
	return nil
}

// makeEmptyConfig gives the mount that hides the config something to cover.
func (p *plan) makeEmptyConfig() error {
	if p.emptyConfig == "" {
		return nil
	}
	err := os.MkdirAll(filepath.Dir(p.emptyConfig), 0o700)
	if err == nil {
		var file *os.File
		if file, err = os.OpenFile(p.emptyConfig, os.O_CREATE|os.O_EXCL, 0o600); err == nil {
			file.Close()
		}
	}
	if err != nil && !errors.Is(err, fs.ErrExist) {
		return hint.Errorf("cannot keep the box from creating your config: %w", err).Hint("create %s yourself", hostpath.Quote(p.emptyConfig))
	}
	return nil
}
