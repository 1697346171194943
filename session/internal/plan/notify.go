package plan

import (
	"fmt"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// planNotify takes the command that runs outside the box from the user alone. One of
// the project's could run a script that the box has changed since the user trusted it.
func (p *planner) planNotify() error {
	for _, l := range p.Layers {
		for _, command := range config.Notify.In(l) {
			if l.FromProject() {
				p.note(hint.Errorf("%s: notify counts only in your own config, since it runs outside the box", config.Notify.Origin(l)).Hint("move it to %s", p.ConfigPath))
			} else if !p.Call.NoProject {
				p.Notify = command
				p.rule("notify", command, config.Notify.Origin(l))
			}
		}
	}
	// The same goes for a script that the user's command names, and a box could put a link in place of its log.
	expand := strings.NewReplacer("~/", p.Home+"/", "$HOME", p.Home, "${HOME}", p.Home, "$NSBOX_PROJECT/", p.Project.Path+"/")
	for _, path := range hostpath.Named(expand.Replace(p.Notify)) {
		if filepath.IsAbs(path) {
			if err := p.Outside().Check(path); err != nil {
				return fmt.Errorf("notify: %w", err)
			}
		}
	}
	return nil
}
