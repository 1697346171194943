package session

import (
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Trust reads the project's config, and records that exact content if approve,
// given the file and what in it widens the box, returns nil.
func Trust(request Request, approve func(path, content string, widenings []string) error) error {
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil {
		return err
	}
	if err := in.FindProject(); err != nil {
		return err
	}
	file, err := config.LoadProject(in.Project.Path)
	if err != nil {
		return err
	}
	if file.Data == nil {
		return hint.Errorf("there is no %q to trust", file.Path).Hint("cd into the project, or name it with --project DIR")
	}
	var widenings []string
	for _, w := range file.Settings.Widenings(in.Config.Settings) {
		widenings = append(widenings, w.String())
	}
	if err := approve(file.Path, string(file.Data), widenings); err != nil {
		return err
	}
	if err := state.Make(in.State); err != nil {
		return err
	}
	return config.Trust(in.State, file)
}
