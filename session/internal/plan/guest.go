package plan

import (
	"cmp"
	"fmt"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// addGuest gives the box its README, the nsbox program, and that program's ways to the outside. The layout
// must hide the state folder already, since those lie in it.
func addGuest(in *Inputs, programs Programs, s Services, readme string, l *layout.Layout, mayNest bool, env *Environment) error {
	origin := layout.By(byNsbox)
	l.Add(origin, mounts.File(guest.Readme, readme))
	if s.Editor != nil {
		// The lock's copy is in a folder of its own. That covers the other windows' locks, even where the user has mounted them.
		dir := filepath.Join(l.Home.Target, in.Profile.IDE.Locks)
		if err := l.MakeRoom(dir); err != nil {
			return err
		}
		l.Add(layout.By(config.IDE.Last(in.Layers).Origin), mounts.Mount{Kind: mounts.KindTmpfs, Target: dir}, mounts.File(dir+"/"+s.Editor.Name, s.Editor.Lock))
	}
	if in.Host.Program == "" && s.HasServices() {
		return hint.Errorf("nsbox cannot find its own executable, which the box needs for your keys or clipboard").Hint("run it from where it is installed")
	} else if in.Host.Program == "" {
		return nil
	}
	// A read-only mount keeps the box from opening the executable for writing.
	l.Add(origin,
		mounts.Mount{Source: in.Host.Program, Target: guest.Program, NoFollow: true, Optional: true},
		mounts.Mount{Source: boxes.ChannelPath(in.State, in.boxID()), Target: guest.Channel, NoFollow: true, Optional: true})
	if s.HasServices() {
		l.Add(origin, mounts.Mount{Source: boxes.ServicesPath(in.State, in.boxID()), Target: guest.Services, NoFollow: true})
	}
	addSSHConfig(l, s.SSH)
	if env.has(gitSettings) && !env.isExplicit(gitSettings) {
		// This helper says which option is missing. Git asks its helpers in order, so it runs only if the user's have no answer.
		env.add(additions{gitConfig: []string{"'credential.https://github.com.helper=" + guest.Program + " credential'"}})
	}
	search := cmp.Or(env.Find("PATH"), &Variable{})
	if s.Clipboard != nil {
		search.Value = guest.ClipboardDir + ":" + search.Value
	}
	if !search.Explicit {
		search.Value += ":" + guest.BinDir // it comes last, so that an nsbox of the user's can still start a nested box
	}
	if !search.Explicit && programs.shadowed {
		search.Value = guest.AgentDir + ":" + search.Value
	}
	if programs.shadowed || programs.agent != "" && !mayNest { // an agent that starts itself is in its box already
		l.Add(layout.By(in.ByProfile()), mounts.Symlink(programs.agent, guest.AgentDir+"/"+in.Profile.Command()))
	}
	return nil
}

// addSSHConfig points the box's ssh at the services. For any other host, it says which option is missing.
func addSSHConfig(l *layout.Layout, hosts []*keys.SSHHost) {
	const knownHosts, sshConfig = guest.Dir + "/known_hosts", "/etc/ssh/ssh_config"
	origin := layout.By(byNsbox)
	// Ssh puts the name into a shell command, so one with a quote is left out.
	sections, known, others := "", "", `*,!*'*`
	for i, host := range hosts {
		sections += host.Config(knownHosts, guest.Program+" connect "+SSHService(i)+" %p")
		known += host.KnownHost()
		others += ",!" + host.Alias
		for _, file := range host.SystemConfigs {
			if end, _ := l.Reach(file); file != sshConfig && end != sshConfig {
				l.Add(origin, mounts.File(end, "Include "+sshConfig+"\n"))
			}
		}
	}
	if known != "" {
		l.Add(origin, mounts.File(knownHosts, known))
	}
	sections += fmt.Sprintf("Match originalhost %q exec \"%s ssh '%%n:%%p'\"\nHost *\n", others, guest.Program)
	l.Prepend(origin, sshConfig, sections)
}

// planCommand returns what the box runs, which is empty for a shell. An agent that chats is told
// about its box: by flags, variables or files, as its profile says.
func planCommand(in *Inputs, agent, readme string, l *layout.Layout, env *Environment, r *reporter) (command []string, marksTurns bool, err error) {
	if !in.Request.Agent {
		return in.Request.Args, false, nil
	}
	if in.Host.Program == "" || !in.Call.Chats || choose(r, in.Layers, config.NoBrief, false) {
		return append([]string{agent}, in.Call.Args...), false, nil
	}
	brief, origin := in.Profile.Brief, layout.By(in.ByProfile()+", for the brief")
	for _, entry := range brief.Env {
		// A value that starts with a separator is added to the user's. None replaces the user's.
		name, value, _ := strings.Cut(entry, "=")
		switch own, alone := env.Find(name), strings.TrimLeft(value, ":,"); {
		case own == nil || own.Value == "":
			env.set(Variable{Name: name, Value: alone, Origin: origin.Text, Plain: true})
		case alone != value:
			own.Value += value
		default:
			r.note(hint.Errorf("%s is not told about its box, since you set %s yourself", in.Profile.Name, name).
				Hint("add %s to its instructions, and --no-brief to silence this", guest.Readme))
		}
	}
	var folders []string
	for _, file := range brief.Files {
		target := file.Path
		if rest, inHome := strings.CutPrefix(target, "~"); inHome {
			// In a folder of their own, the files leave no mount points in the sandbox home.
			target = l.Home.Target + rest
			if dir := filepath.Dir(target); !hostpath.WithinAny(folders, dir) {
				if err := l.MakeRoom(target); err != nil {
					return nil, false, hint.Default(err, "do without the brief, by --no-brief")
				}
				l.Add(origin, mounts.Mount{Kind: mounts.KindTmpfs, Target: dir})
				folders = append(folders, dir)
			}
		}
		l.Add(origin, mounts.File(target, strings.ReplaceAll(file.Content, "{text}", readme)))
	}
	return append([]string{agent}, brief.AddTo(slices.Clone(in.Call.Args), readme)...), brief.MarksTurns, nil
}
