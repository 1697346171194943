package plan

import (
	"cmp"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/chats"
	"github.com/nsbox/nsbox/session/internal/home"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/profile"
	"github.com/nsbox/nsbox/session/internal/requests"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// sandboxHome is the folder that the box has as its home, with what is copied into it or shared through it.
type sandboxHome struct {
	*home.Plan
	path     string         // $HOME in the box
	target   string         // where it is mounted
	links    []mounts.Mount // these lead from the path to the target
	source   string         // where the host has it
	writable []string       // that, and the shared folders, as real host paths
	chats    *chats.Store

	managerFiles []string // the package managers' settings, relative to the home
}

func planHome(in *Inputs, work workspace, writable, private []string, r *reporter) (h sandboxHome, err error) {
	agent, getenv := in.Profile, in.Host.Getenv
	realHome, _ := in.resolver.Resolve(in.Home) // a home that does not exist has nothing to copy
	c := home.Config{
		Real:     cmp.Or(realHome.Real, in.Home),
		Dir:      home.Folder(in.State, agent.Name, work.project, agent.Account(getenv, in.Home)),
		Writable: writable,
		Private:  private,
		Project:  work.project,
		Entries:  agent.Entries(getenv, work.dirs...),
		Allowed: func(s home.Secret) bool {
			return !in.Call.NoProject && (!s.OfSomeProject || work.has(".mcp.json")) && askForSecret(agent, s, r)
		},
	}
	if shared := cmp.Or(getenv(agent.Vars.State), agent.State); shared != "" {
		if shared, err = in.Absolute(shared, in.Cwd); err != nil {
			return h, err
		}
		c.Dir = filepath.Join(shared, "home")
	}
	h = sandboxHome{path: in.Home, target: c.Real, links: realHome.Links}
	if own := cmp.Or(getenv(agent.Vars.HomePath), agent.HomePath); own != "" {
		h = sandboxHome{path: filepath.Clean(own), target: filepath.Clean(own)}
	}
	if c.Target = h.target; !filepath.IsAbs(c.Target) || c.Target == "/" {
		return h, hint.Errorf("the box's home cannot be %q", c.Target).Hint("set %s to a folder such as /home/agent", cmp.Or(agent.Vars.HomePath, "HOME"))
	}

	// The package managers' files come too, unless the profile has an entry for them.
	ofProfile := c.Entries
	for i := range toolchain.Managers {
		for _, file := range toolchain.Managers[i].FilesOn(getenv) {
			h.managerFiles = append(h.managerFiles, file.Path)
			if !slices.ContainsFunc(ofProfile, func(e home.Entry) bool { return hostpath.Within("/"+e.Path, "/"+file.Path) }) {
				c.Entries = append(c.Entries, home.Entry{Kind: home.Settings, Path: file.Path, Host: file.Host})
			}
		}
	}
	for _, e := range ofProfile {
		if e.Rules != nil && e.Rules.ByFolder != nil && work.project != "" && !hostpath.Within(work.mainWorktree(), c.Real) {
			e.Rules.Project = append(slices.Clip(work.dirs), work.mainWorktree())
		}
	}
	c.Entries, h.chats = shareChats(in, work, c, r)
	if c.Fork = work.fork.Chats; in.Fork != nil {
		c.Entries = forkChats(agent, work, c.Entries, h.chats)
	}
	if h.Plan, err = c.Plan(); err != nil {
		return h, err
	}
	if h.source = h.Mounts[0].Source; in.Fork != nil && hostpath.Within(work.project, h.source) {
		return h, hint.Errorf("the sandbox home %q is in the project, which a fork must not change", h.source).Hint("keep it elsewhere")
	}
	for _, m := range h.Mounts {
		if m.Writable {
			h.writable = append(h.writable, m.Source)
		}
	}
	return h, nil
}

// askForSecret reports whether the user lets the box have a secret from an agent's settings.
func askForSecret(agent *profile.Profile, s home.Secret, r *reporter) bool {
	subject := s.Setting + " in " + s.File
	allowed := requests.Allowed == r.ask(requests.New(requests.Request{
		Kind: requests.Secret, Subject: subject, Everywhere: !s.OfSomeProject,
		Text: subject + " may hold a secret",
	}))
	if !allowed && agent.IsGuard(s.Setting) {
		r.differ(true, hint.Errorf("%s may hold a secret, so the box would lack a hook that can block", subject).Hint("run nsbox allow"))
	}
	return allowed
}

// holdsCopy reports whether a path in the box is a copied file, or a folder above one.
func (h sandboxHome) holdsCopy(target string) bool {
	return slices.ContainsFunc(h.Copies, func(c home.Copy) bool { return hostpath.Within(target, c.Target) })
}

// isManagers reports whether a copy holds a package manager's settings.
func (h sandboxHome) isManagers(c home.Copy) bool {
	return c.Kind == home.Settings && slices.Contains(h.managerFiles, c.Path)
}

// toolsWrite reports whether a folder in the box's home is one where programs
// keep their own files, so that it stays writable with the project beneath it.
func (h sandboxHome) toolsWrite(dir string) bool {
	name, inHome := strings.CutPrefix(dir, h.target+"/")
	dotFolder := strings.HasPrefix(name, ".") && !strings.Contains(name, "/")
	return inHome && (dotFolder || h.holdsCopy(dir) || slices.Contains([]string{"go", ".local/share", ".local/state"}, name))
}
