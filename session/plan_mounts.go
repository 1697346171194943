package session

import (
	"os"
	"strconv"

	"golang.org/x/term"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/config"
)

const (
	bySystem  = "system"
	byParents = "a parent of the project"
)

// planMounts adds what the earlier steps have not. At one target, the later
// line wins.
func (p *plan) planMounts() error {
	p.addSystem()
	for _, dir := range p.profile.Policy {
		p.layout.Add(p.byProfile(), mounts.Mount{Source: dir, Target: dir, Optional: true})
	}
	open := p.addProject()
	readOnly, err := p.addPaths()
	if err != nil {
		return err
	}
	if p.git != nil {
		for _, m := range p.git.Mounts {
			if !m.Writable {
				p.layout.Add("git "+p.layers.Git().Value, m)
			}
		}
	}
	for _, target := range readOnly {
		p.layout.Anchor("holds a read-only path", target)
	}
	for _, target := range open {
		p.layout.SealParents(byParents, target, p.toolsWrite)
	}
	if err := p.protect(); err != nil {
		return err
	}
	if p.tree, err = p.layout.Arrange(); err != nil {
		return err
	}
	p.addShell()
	p.spec.Mounts = p.tree.Mounts()
	return nil
}

func (p *plan) addSystem() {
	hostProc := config.Last(p.layers, "host-proc", false, func(s *config.Settings) *bool { return s.HostProc })
	for _, m := range p.tools.Mounts(mounts.System()) {
		switch {
		case m.Kind == mounts.KindDev:
			m.Source = terminalPath()
		case m.Kind == mounts.KindProc && hostProc.Value:
			m.Mount, m.Reason = mounts.ReadOnly("/proc", "/proc"), hostProc.Origin+": the host's processes and their command lines show"
		case m.Target == p.layout.Home.Target:
			continue
		}
		p.layout.Add(m.Reason, m.Mount)
	}
	p.layout.Add(bySystem, mounts.File("/etc/passwd", ""), mounts.File("/etc/group", p.account.Groups()))

	// In allow mode the engine answers for every name.
	if p.spec.Hostname = p.profile.Hostname; p.spec.Network.Mode != nsbox.NetAllow {
		name := p.spec.Hostname
		if name == "" {
			name, _ = os.Hostname()
		}
		hosts, _ := os.ReadFile("/etc/hosts") // without one, these two names are all
		p.layout.Add(bySystem, mounts.File("/etc/hosts", account.Hosts(string(hosts), "localhost", name)))
	}
}

// terminalPath returns the caller's terminal, which the box shows as
// /dev/console so that it has a name there.
func terminalPath() string {
	for fd := range 3 {
		if term.IsTerminal(fd) {
			path, _ := os.Readlink("/proc/self/fd/" + strconv.Itoa(fd))
			return path
		}
	}
	return ""
}

// addProject returns the targets of the project and of its git directory.
func (p *plan) addProject() (targets []string) {
	if p.project.path == "" {
		return nil
	}
	origin := "the project, from " + p.project.origin
	p.layout.Add(origin, mounts.Mount{Source: p.project.path, Target: p.project.path, Writable: true, NoFollow: true})
	p.layout.Add(origin, p.project.links...)
	for _, m := range p.git.Mounts {
		if m.Writable {
			p.layout.Add("the project's git directory", m)
			targets = append(targets, m.Target)
		}
	}
	return append(targets, p.project.path)
}

// addShell picks the user's shell if the finished tree has it.
func (p *plan) addShell() {
	shell := "/bin/sh"
	for _, candidate := range []string{os.Getenv("SHELL"), "/bin/bash"} {
		if candidate != "" && p.tree.Lookup(candidate).Executable() {
			shell = candidate
			break
		}
	}
	if v := p.env.find("SHELL"); v == nil || !v.explicit {
		p.env.set(variable{name: "SHELL", value: shell, origin: byNsbox, plain: true})
	}
	if len(p.command) == 0 {
		p.command = []string{shell}
	}
	for i, e := range p.tree {
		if e.Kind == mounts.KindFile && e.Target == "/etc/passwd" {
			p.tree[i].Data = p.account.Passwd(p.boxHome, shell)
		}
	}
}
