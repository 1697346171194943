package session

import (
	"cmp"
	"os"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/gitguard"
	"github.com/nsbox/nsbox/session/internal/snapshot"
	"github.com/nsbox/nsbox/session/internal/state"
)

// store returns a folder's snapshots, with the limits in force.
func (in *inputs) store(project string, options snapshot.Options) *snapshot.Store {
	options.KeepSessions = int(config.Last(in.layers, "keep-sessions", 0, func(s *config.Settings) *int64 { return s.KeepSessions }).Value)
	options.KeepSize = config.Last(in.layers, "keep-size", 0, func(s *config.Settings) *int64 { return s.KeepSize }).Value
	options.MaxFileSize = config.Last(in.layers, "max-file-size", 0, func(s *config.Settings) *int64 { return s.MaxFileSize }).Value
	if in.Progress != nil {
		options.Progress = func(p snapshot.Progress) { in.Progress(p.Files, p.Bytes, p.Done) }
	}
	return snapshot.New(in.state, project, options)
}

// afterwards is store for a project as a box left it. A broken config or
// repository must not stand in the way of an undo.
func (in *inputs) afterwards(project string) (*snapshot.Store, error) {
	own, _ := in.trustedConfig(project)
	if err := in.stack(own); err != nil {
		return nil, err
	}
	var options snapshot.Options
	if git, err := gitguard.NewPlan(project, os.Getenv("HOME"), gitguard.ReadWrite, nil); err == nil {
		options.Risky, options.Shared = hooksOf(git), git.Shared()
	}
	return in.store(project, options), nil
}

func hooksOf(git *gitguard.Plan) []string {
	if git.HooksPath == "" {
		return nil
	}
	return []string{git.HooksPath}
}

// beginHistory is begin for the commands that look back.
func beginHistory(request Request) (*inputs, error) {
	in, err := begin(request)
	if err != nil {
		return nil, err
	}
	in.state = cmp.Or(in.real(in.state), in.state)
	return in, state.Check(in.state)
}

// findRecorded sets the project to the one that was named, or else to the
// nearest folder at or above the current one that has sessions, within a repository.
func (in *inputs) findRecorded() (err error) {
	if in.Project != "" || os.Getenv("PROJECT_DIR") != "" {
		in.project, err = in.findProject()
		return err
	}
	start := in.cwd
	if start == "" {
		// The box deleted the current folder. $PWD would not do: a link in its place could lead to another project.
		link, _ := os.Readlink("/proc/self/cwd")
		start = strings.TrimSuffix(link, " (deleted)")
	}
	for dir := start; filepath.IsAbs(dir) && dir != "/"; dir = filepath.Dir(dir) {
		if sessions, err := snapshot.New(in.state, dir, snapshot.Options{}).Sessions(); len(sessions) > 0 || err != nil {
			in.cwd, in.project = start, project{path: dir}
			return nil
		}
		if info, err := os.Lstat(filepath.Join(dir, ".git")); err == nil && info.IsDir() {
			break
		}
	}
	in.project, err = in.findProject()
	return err
}
