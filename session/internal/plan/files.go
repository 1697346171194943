package plan

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
	"syscall"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/account"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/follow"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
	"github.com/nsbox/nsbox/session/internal/repo"
	"github.com/nsbox/nsbox/session/internal/toolchain"
)

// files are the host's files that the box sees, and those that are kept from it.
type files struct {
	layout        *layout.Layout
	needs         []follow.Need // what the settings name, and what has become of each
	masks         Masks
	sockets       []string // the paths in the box at which it may connect to the host's Unix sockets
	snapshot      bool
	missingConfig string
	remote        Remote
	remoteMounts  []layout.Entry
}

// planFiles lays out the box's file tree, and adds the variables that go with it to env. It first shows, and
// then takes away. Of two mounts at one target, the later wins.
func planFiles(in *Inputs, s *site, programs Programs, system []mounts.Mount, needs []follow.Need, a access, tmpSize int64, env *Environment, r *reporter) (*files, error) {
	l := &layout.Layout{View: layout.View{Home: s.home.Mounts[0], Made: s.home.Create, Apart: s.home.Apart, Fork: s.work.fork}}
	add := func(more additions) {
		env.add(more)
		l.AddEntries(more.mounts)
	}
	isAgents := in.Request.Agent || in.Request.Profile != "" && len(in.Profile.Find) > 0
	f := &files{layout: l, snapshot: choose(r, in.Layers, config.Snapshot, isAgents) && in.Project.Path != "" && !in.Call.NoProject}
	paths, err := resolvePaths(in, s)
	if err != nil {
		return nil, err
	}

	l.Add(layout.By("the sandbox home"), append(s.home.links, l.Home)...)
	l.Add(layout.By(in.ByProfile()), s.home.Mounts[1:]...)
	l.AddEntries(a.mounts)
	add(systemFiles(in, programs.tools.Mounts(system), s.home.target))
	add(planPnpmStore(in, s, programs.tools, tmpSize, env, r))
	workTargets := addProject(l, in.Project, s.git)
	f.sockets = addPaths(l, paths)
	f.needs = showNeeds(in, s.home, programs.tools.Partials(), needs, l, r)
	add(planGoModules(in, s, a.network, &l.View, env, r))
	if a.network.Mode.Relayed() {
		// The engine fills these in, so that its relay answers for every name.
		by := layout.By("net " + config.Net.Last(in.Layers).Value)
		if a.network.Mode == nsbox.NetAllow { // in public mode, the user may bring a hosts file
			l.Add(by, mounts.File("/etc/hosts", ""))
		}
		l.Add(by, mounts.File("/etc/resolv.conf", ""), mounts.File("/etc/nsswitch.conf", ""))
	}
	if !programs.Allowlist.Value {
		addVar(l, tmpSize)
	}

	if s.git != nil {
		protectGit(l, s.git, config.Git.Last(in.Layers).Value)
		askForAlternates(&in.User, s.git, s.private, &l.View, r)
	}
	for _, named := range paths {
		if !named.Writable {
			l.PinParents(layout.By("holds a read-only path"), named.Target)
		}
	}
	for _, target := range workTargets {
		l.ReadOnlyParents(layout.By("a parent of the project"), target, s.home.toolsWrite)
	}
	protectUnrecorded(l, in.unrecorded)
	if f.missingConfig, err = protectConfig(in, l); err != nil {
		return nil, err
	}
	for _, dir := range s.private {
		l.Hide(layout.By(byState), dir)
	}
	if in.Fork != nil {
		l.HideOriginal(layout.By("--fork"))
	}
	for _, file := range a.keyFiles {
		l.Hide(layout.By("holds a --secret"), file)
	}
	hidden, err := hide(in, s, l, r)
	if err != nil {
		return nil, err
	}
	if f.masks, err = maskEnvFiles(in, maskedFolders(s.work, paths, f.snapshot || in.Fork != nil), hidden, l, r); err != nil {
		return nil, err
	}
	askForPorts(a.network, f.masks.ports, r)

	if !in.Call.NoProject {
		askForWholeFiles(s.home.Copies, env, l, r)
	}
	if forRemote := s.remote.additions(in, &l.View); forRemote.mounts != nil {
		f.remote, f.remoteMounts = s.remote, forRemote.mounts
		env.add(forRemote)
	}
	return f, nil
}

// systemFiles returns the system's folders and the user's programs, and the files of /etc that nsbox writes.
func systemFiles(in *Inputs, system []toolchain.Mount, homeTarget string) (a additions) {
	hostProc := config.HostProc.Last(in.Layers)
	a.mounts = make([]layout.Entry, 0, len(system)+8)
	for _, m := range system {
		switch {
		case m.Kind == mounts.KindDev:
			m.Source = in.Host.Terminal // as /dev/console, so that it has a name in the box
		case m.Kind == mounts.KindProc && hostProc.Value:
			m.Mount, m.Reason = mounts.ReadOnly("/proc", "/proc"), hostProc.Origin+": the host's processes and their command lines show"
		case m.Target == homeTarget:
			continue
		}
		a.mount(m.Reason, m.Mount)
	}
	a.mount(bySystem, mounts.File("/etc/passwd", ""), mounts.File("/etc/group", in.Account.Groups()))
	if in.NetMode() != nsbox.NetAllow {
		name := in.Profile.Hostname
		if name == "" {
			name, _ = os.Hostname()
		}
		hosts, _ := os.ReadFile("/etc/hosts") // without one, these two names are all
		a.mount(bySystem, mounts.File("/etc/hosts", account.Hosts(string(hosts), "localhost", name)))
	}
	for _, dir := range in.Profile.Policy {
		a.mount(in.ByProfile(), mounts.Mount{Source: dir, Target: dir, Optional: true})
	}
	return a
}

// addVar adds what programs expect in /var, unless the user has put something there.
func addVar(l *layout.Layout, tmpSize int64) {
	// A link would move whatever is mounted beneath it.
	if above, beneath := l.Near("/var/run"); !above && !beneath {
		l.Add(layout.By(bySystem), mounts.Symlink("../run", "/var/run"))
	}
	if above, _ := l.Near("/var/tmp"); !above {
		l.Add(layout.By(bySystem), mounts.Mount{Kind: mounts.KindTmpfs, Target: "/var/tmp", Writable: true, Mode: os.ModeSticky | 0o777, Size: tmpSize})
	}
}

// addProject shows the project and its git directory, and returns their targets.
func addProject(l *layout.Layout, project Project, git *repo.Plan) (targets []string) {
	if project.Path == "" {
		return nil
	}
	origin := layout.By("the project, from " + project.origin)
	l.Add(origin, mounts.Mount{Source: project.Path, Target: project.Path, Writable: true, NoFollow: true})
	l.Add(origin, project.links...)
	for _, m := range git.Mounts {
		if m.Writable {
			l.Add(layout.By("the project's git directory"), m)
			targets = append(targets, m.Target)
		}
	}
	return append(targets, project.Path)
}

// protectConfig hides the user's config: it may hold keys, and a box that could write or create it
// would widen the next one. In a project, such as the user's dotfiles, git has to read it, so there
// it is read-only. Missing is its real path if it has to be made before it can be hidden.
func protectConfig(in *Inputs, l *layout.Layout) (missing string, err error) {
	origin := layout.Origin{Text: "nsbox's config", Kind: layout.UserConfig}
	if machine := in.Config.Outer; machine != nil && machine.Data != nil {
		l.MakeReadOnly(origin, in.Real(machine.Path)) // it may be a link into a checkout
	}
	file, err := in.resolveOwn(origin.Text, in.ConfigPath, "XDG_CONFIG_HOME")
	if errors.Is(err, syscall.ENOTDIR) { // as with XDG_CONFIG_HOME=/dev/null
		return "", nil
	} else if err != nil {
		return "", err
	}
	inProject := hostpath.Within(in.Project.Path, file.Real)
	switch isThere := in.Config.Data != nil; {
	case !isThere && !in.boxWrites(file.Real):
	case !isThere && inProject:
		return "", hint.Errorf("the box could create %q, which is where nsbox looks for your config", file.Real).
			Hint("mkdir -p %s && touch %s", hostpath.Quote(filepath.Dir(file.Real)), hostpath.Quote(file.Real))
	case inProject:
		l.MakeReadOnly(origin, file.Real)
	case !isThere:
		missing = file.Real
		fallthrough
	default:
		l.Hide(origin, file.Real)
	}
	return missing, nil
}

// finishTree puts the mounts in their order, and fills in what depends on the result: the shell, and git's system settings.
func finishTree(in *Inputs, boxHome string, f *files, env *Environment, r *reporter) (tree layout.Tree, shell string, err error) {
	if tree, err = f.layout.Arrange(); err != nil {
		return nil, "", err
	}
	shell = "/bin/sh"
	candidates := []string{in.Host.Getenv("SHELL"), "/bin/bash"}
	if at := slices.IndexFunc(candidates, func(path string) bool { return path != "" && tree.Lookup(path).Executable() }); at >= 0 {
		shell = candidates[at]
	}
	if !env.isExplicit("SHELL") {
		env.set(Variable{Name: "SHELL", Value: shell, Origin: byNsbox, Plain: true})
	}
	for i, e := range tree {
		if e.Kind == mounts.KindFile && e.Target == "/etc/passwd" {
			tree[i].Data = in.Account.Passwd(boxHome, shell)
		}
	}
	filterSystemGit(in, tree, r)
	return append(tree, f.remoteMounts...), shell, nil
}
