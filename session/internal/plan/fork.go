package plan

import (
	"cmp"
	"os"
	"path/filepath"
	"slices"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/fork"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// With a fork, the plan is made as for the project, whose config, trust and grants hold. The layout then shows the
// fork wherever a rule asks for a part of the project.

// ForkName returns the value of --fork, or "".
func (r Request) ForkName() (name string, err error) {
	for _, o := range r.Options {
		if o.Name == config.Fork.Name {
			if name = o.Value; fork.CheckName(name) != nil {
				_, err = fork.Named("", "", name)
				return "", err
			}
		}
	}
	return name, nil
}

// From returns the value of --from, or "".
func (r Request) From() (ref string) {
	for _, o := range r.Options {
		if o.Name == config.From.Name {
			ref = o.Value
		}
	}
	return ref
}

func (in *Inputs) findFork() error {
	name, err := in.Request.ForkName()
	if name == "" && err == nil && in.Request.From() != "" {
		return hint.Errorf("--from says where a new fork starts").Hint("add --fork NAME")
	} else if name == "" || in.Project.Path == "" {
		return err
	}
	state := cmp.Or(in.Real(in.State), in.State)
	if hostpath.Within(in.Project.Path, state) {
		return hint.Errorf("the project holds nsbox's state, where its fork would be").Hint("set XDG_STATE_HOME to a folder outside the project")
	}
	in.Fork, err = fork.Named(state, in.Project.Path, name)
	return err
}

// Files returns the host's folder that the box works in: the project, or its fork.
func (in *Inputs) Files() string {
	if in.Fork != nil {
		return in.Fork.Files()
	}
	return in.Project.Path
}

func (p *planner) beginFork() error {
	p.files = p.Files()
	if p.Fork == nil {
		return nil
	}
	p.rule(config.Fork.Name, p.Fork.Name, "--"+config.Fork.Name)
	p.Layout.Fork = layout.Fork{Project: p.Project.Path, Files: p.Fork.Files(), Chats: p.Fork.Chats(p.Profile.Name)}
	complete, err := p.Fork.Complete()
	if !complete { // as for --dry-run: it will be like the project
		p.files = p.Project.Path
	}
	return err
}

// forkedGit moves the repository's mounts, which are at the host's paths, to the project's place.
func (p *planner) forkedGit() {
	p.Git.Mounts = slices.DeleteFunc(p.Git.Mounts, func(m mounts.Mount) bool { return !hostpath.Within(p.files, m.Target) })
	for i, m := range p.Git.Mounts {
		p.Git.Mounts[i].Target = p.Project.Path + m.Target[len(p.files):]
	}
	p.planRemote()
}

// onHost returns the host's folders for those that the box can write.
func (p *planner) onHost(writable []string) []string {
	list := make([]string, len(writable))
	for i, dir := range writable {
		list[i] = p.Layout.Fork.OnHost(dir)
	}
	return list
}

// forkChats gives the fork its own folders for chats. All forks have one path, by which agents find the latest chat.
func (p *planner) forkChats(c *home.Config, dirs []string) {
	c.Fork = p.Layout.Fork.Chats
	paths := slices.Clone(p.Profile.Chats.PerFork)
	// The project's part of such a folder, as Cursor has one, is the fork's own too.
	c.Entries = slices.DeleteFunc(c.Entries, func(e home.Entry) bool {
		return e.Kind == home.Share && slices.Contains(paths, filepath.Dir(e.Path))
	})
	if root, name := p.Profile.ChatFolders(); name != nil {
		for _, dir := range dirs {
			paths = append(paths, filepath.Join(root, name(dir)))
		}
		if p.Chats != nil {
			p.Chats.Host.Root = filepath.Join(c.Fork, root)
			p.Chats.Mounted, p.Chats.Contested = dirs, nil
		}
	}
	for _, path := range paths {
		c.Entries = slices.DeleteFunc(c.Entries, func(e home.Entry) bool { return e.Path == path })
		c.Entries = append(c.Entries, home.Entry{Kind: home.Share, Path: path, Host: filepath.Join(c.Fork, path)})
	}
}

func (p *planner) finishFork() error {
	if p.Fork == nil {
		return nil
	}
	if hostpath.Within(p.Project.Path, p.Layout.Home.Source) {
		return hint.Errorf("the sandbox home %q is in the project, which a fork must not change", p.Layout.Home.Source).Hint("keep it elsewhere")
	}
	if info, err := os.Stat(p.files + p.Spec.Dir[len(p.Project.Path):]); err != nil || !info.IsDir() {
		p.Spec.Dir = p.Project.Path
	}
	p.mountRemote()
	p.Writable = p.onHost(p.Writable)
	p.Spec.Network.NextFreePort = true
	return nil
}
