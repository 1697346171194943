package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
)

// site is the part of the host that a box can write. It is planned first, because a link or a file
// there may be an earlier box's, and no later step may trust it.
type site struct {
	work     workspace
	home     sandboxHome
	git      *repo.Plan // nil without a project
	remote   Remote
	writable []string // the real paths of the project, each --rw and the git directories
	private  []string // real paths that no box sees
}

// planSite tells the user's resolver of each writable folder as soon as it is known, and
// replaces the path of the state folder by the real one.
func planSite(in *Inputs, r *reporter) (s *site, err error) {
	s = &site{}
	addWritable := func(real string) {
		s.writable = append(s.writable, real)
		in.resolver.AddWritable(real)
	}
	if s.work, err = findWorkspace(in, r); err != nil {
		return nil, err
	}
	if in.Project.Path != "" {
		addWritable(in.Project.Path)
	}
	for l, text := range each(in.Layers, config.RW) {
		if named, err := resolvePath(in, in.Home, l, config.RW, text); err != nil {
			return nil, err
		} else if named != nil {
			addWritable(named.Source)
		}
	}

	own, err := in.resolveOwn(byState, in.State, "XDG_STATE_HOME")
	if err != nil {
		return nil, err
	}
	in.State, s.private = own.Real, []string{own.Real}
	// A box that has its state elsewhere could otherwise widen the boxes that use the usual place.
	usual, err := in.resolver.Resolve(filepath.Join(in.Home, stateInHome, "nsbox"))
	if err == nil && !hostpath.Overlap(usual.Real, in.State) && !hostpath.Within(usual.Real, in.Project.Path) {
		s.private = append(s.private, usual.Real)
	}

	if s.home, err = planHome(in, s.work, s.writable, s.private, r); err != nil {
		return nil, err
	}
	for _, dir := range s.home.writable {
		in.resolver.AddWritable(dir)
	}
	if in.Project.Path == "" {
		return s, nil
	}
	// A git directory in the sandbox home could be forged too.
	if s.git, err = planGit(in, s.work, slices.Concat(s.home.writable, s.work.onHost(s.writable)), r); err != nil {
		return nil, err
	}
	if in.Fork != nil && config.Git.Last(in.Layers).Value != config.GitRO {
		s.remote = planRemote(in.Project.Path, s.git, s.writable)
	}
	for _, m := range s.git.Mounts {
		if m.Writable {
			addWritable(m.Source)
		}
	}
	return s, nil
}

// workDir returns the caller's folder if that is in the project, or else the project, or else the box's home.
func (s *site) workDir() string {
	if len(s.work.dirs) == 0 {
		return s.home.target
	}
	return s.work.dirs[len(s.work.dirs)-1]
}

// startDir is [site.workDir], unless the box works on a fork that lacks that folder.
func (s *site) startDir() string {
	if s.work.fork.Files != "" && !isDir(s.work.toFiles(s.workDir())) {
		return s.work.project
	}
	return s.workDir()
}

// workspace is the project as the box will have it. With a fork, the plan is made as for the project, whose
// config, trust and grants hold. The layout then shows the fork wherever a rule asks for a part of the project.
type workspace struct {
	project string   // real, or "" if there is none
	dirs    []string // the project, and the caller's folder if that lies in it
	files   string   // where to read the project's files: in the project, or in its fork
	fork    layout.Fork

	mainWorktree func() string // agents keep a worktree's data under the name of its repository
}

func findWorkspace(in *Inputs, r *reporter) (w workspace, err error) {
	project := in.Project.Path
	w = workspace{project: project, files: project, mainWorktree: sync.OnceValue(func() string { return repo.MainWorktree(project) })}
	if project != "" {
		w.dirs = []string{project}
	}
	if in.Cwd != project && hostpath.Within(project, in.Cwd) {
		w.dirs = append(w.dirs, in.Cwd)
	}
	if in.Fork == nil {
		return w, nil
	}
	r.rule(config.Fork.Name, in.Fork.Name, "--"+config.Fork.Name)
	w.fork = layout.Fork{Project: project, Files: in.Fork.Files(), Chats: in.Fork.Chats(in.Profile.Name)}
	complete, err := in.Fork.Complete()
	if complete { // under --dry-run it may not exist, and would be like the project
		w.files = w.fork.Files
	}
	return w, err
}

// has reports whether the project or the working folder has one of these files, whose names have spaces between them.
func (w workspace) has(names string) bool {
	for name := range strings.FieldsSeq(names) {
		for _, dir := range w.dirs {
			if _, err := os.Lstat(dir + "/" + name); err == nil {
				return true
			}
		}
	}
	return false
}

// toFiles returns where to read what the box will have for a real path.
func (w workspace) toFiles(real string) string {
	return layout.Fork{Project: w.project, Files: w.files}.OnHost(real)
}

// onHost returns the host's folders that stand behind these real paths in the box.
func (w workspace) onHost(paths []string) (list []string) {
	for _, dir := range paths {
		list = append(list, w.fork.OnHost(dir))
	}
	return list
}
