package session

import (
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hint"
	"github.com/nsbox/nsbox/session/internal/plan"
	"github.com/nsbox/nsbox/session/internal/state"
)

// Trust reads the project's config, and records that exact content if approve,
// given the file and what in it widens the box, returns nil. In a subfolder of a
// repository it does so for each config from the top down.
func Trust(request Request, approve func(path, content string, widenings []string) error) error {
	in, err := plan.ReadUser(request.host(), request.wish())
	if err != nil {
		return err
	}
	if err := in.FindProject(); err != nil {
		return err
	}
	own, err := in.ProjectConfig(in.Project.Path)
	if err != nil {
		return err
	}
	if own.Data == nil && own.Outer == nil {
		return hint.Errorf("there is no %q to trust", own.Path).Hint("cd into the project, or name it with --project DIR")
	}
	for _, file := range own.Chain() {
		if file.Data == nil {
			continue
		}
		var widenings []string
		for _, w := range file.Settings.Widenings(in.Beneath(file).Settings) {
			widenings = append(widenings, w.String())
		}
		if err := approve(file.Path, string(file.Data), widenings); err != nil {
			return err
		}
		if err := state.Make(in.State); err != nil {
			return err
		}
		if err := config.Trust(in.State, file); err != nil {
			return err
		}
	}
	return nil
}

// Trusted reports whether [Trust] has already recorded that content at that path.
func Trusted(request Request, path, content string) bool {
	in, err := plan.ReadUser(request.host(), request.wish())
	return err == nil && config.Recorded(in.State, &config.File{Path: path, Data: []byte(content)})
}
