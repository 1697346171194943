package plan

import (
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/requests"
)

// checkProject speaks up where the project may not be the one that the user meant to hand over.
func (p *planner) checkProject() error {
	if p.Project.Path == "" {
		return nil
	}
	if err := p.IgnoredProjectVariable(); err != nil && p.ProjectByVariable() != p.Project.Path {
		p.note(hint.Of(err))
	}
	project := p.Project.Path
	if p.Fork != nil {
		project = p.Fork.Project
	}
	folder := p.settingsAround(project)
	if folder == "" || p.isWorktreeOfOtherWork(project, folder) {
		return nil
	}
	risk := fmt.Sprintf("with %q as its project, the box could read and change keys or settings in %q", project, folder)
	r := requests.New(requests.Request{Kind: requests.Project, Subject: project, Text: risk})
	if p.ask(r) != requests.Allowed {
		p.Refusal = hint.Errorf("not starting: %s", risk).
			Hint("if you mean it, run: nsbox allow --project %s%s --yes %s", hostpath.Quote(project), p.optionToFindState(), r.ID)
	}
	return nil
}

// isWorktreeOfOtherWork reports whether dir, which lies in a folder of settings, is a linked
// worktree of a repository that lies in none. Agents' apps make one there for each task.
func (in *Inputs) isWorktreeOfOtherWork(dir, folder string) bool {
	return !hostpath.Within(dir, folder) && in.settingsAround(repo.MainWorktree(dir)) == ""
}

// settingsAround returns a folder of keys or settings that is dir, holds it or lies in it.
// No list of them is complete, so every hidden folder of the home counts, wherever it leads.
func (in *Inputs) settingsAround(dir string) string {
	overlaps := func(folder string) bool {
		return folder != "" && (hostpath.Within(folder, dir) || hostpath.Within(dir, folder))
	}
	folders := []string{"/etc"}
	for _, home := range slices.Compact([]string{in.Real(in.Home), in.Real(in.Host.Getenv("HOME"))}) {
		entries, _ := os.ReadDir(home) // what cannot be listed is not known to hold anything
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), ".") {
				continue
			}
			path := filepath.Join(home, entry.Name())
			if entry.Type() == fs.ModeSymlink {
				path, _ = filepath.EvalSymlinks(path)
			}
			folders = append(folders, path)
		}
	}
	for _, variable := range in.Host.Env {
		name, value, _ := strings.Cut(variable, "=")
		if !filepath.IsAbs(value) || !strings.HasSuffix(name, "HOME") && !strings.HasSuffix(name, "_DIR") || name == "HOME" || !overlaps(in.Real(value)) {
			continue
		}
		if name == "GNUPGHOME" || name == "XDG_CONFIG_HOME" {
			folders = append(folders, in.Real(value))
		}
		for _, moved := range profile.MovedBy(name, in.Host.Getenv, in.Config.Profiles) {
			folders = append(folders, in.Real(moved))
		}
	}
	for _, folder := range folders {
		if overlaps(folder) {
			if info, err := os.Stat(folder); err == nil && info.IsDir() {
				return folder
			}
		}
	}
	return ""
}
