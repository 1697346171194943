package plan

import (
	"cmp"
	"path/filepath"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/boxes"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// addGuest gives the box its README, the nsbox program and that program's
// channel, and has the agent told about them.
func (p *planner) addGuest() error {
	origin := layout.By(byNsbox)
	if p.Host.Embedded && !p.Request.Agent && !p.HasServices() {
		p.Host.Program = ""
	}
	text := p.Brief()
	p.Layout.Add(origin, mounts.File(guest.Readme, text))
	if err := p.addEditorLock(); err != nil {
		return err
	}
	if p.Host.Program == "" && p.HasServices() {
		return hint.Errorf("nsbox cannot find its own executable, which the box needs for your keys or clipboard").Hint("run it from where it is installed")
	}
	if p.Host.Program == "" {
		return nil
	}
	// A read-only mount keeps the box from opening the executable for writing.
	p.Layout.Add(origin,
		mounts.Mount{Source: p.Host.Program, Target: guest.Program, NoFollow: true, Optional: true},
		mounts.Mount{Source: boxes.ChannelPath(p.State, p.boxID()), Target: guest.Channel, NoFollow: true, Optional: true})
	p.addKeys()
	if len(p.Spec.Executable) > 0 {
		p.Spec.Executable = append(p.Spec.Executable, guest.Program)
	}
	// It comes last, so that an nsbox of the user's can still start a nested box.
	if path := p.Env.Find("PATH"); path != nil && !path.Explicit {
		path.Value += ":" + guest.BinDir
		if p.agentIsShadowed {
			path.Value = guest.AgentDir + ":" + path.Value
		}
	}
	if p.agentIsShadowed || p.agent != "" && p.Spec.NoNesting { // an agent that starts itself is in its box already
		p.Layout.Add(layout.By(p.ByProfile()), mounts.Symlink(p.agent, guest.AgentDir+"/"+p.Profile.Command()))
	}
	if !p.Request.Agent || !p.Call.Chats || choose(p, config.NoBrief, false) {
		return nil
	}
	return p.briefAgent(text)
}

func (p *planner) briefAgent(text string) error {
	brief, origin := p.Profile.Brief, layout.By(p.ByProfile()+", for the brief")
	p.MarksTurns = brief.MarksTurns
	p.Command = append(p.Command[:1:1], brief.AddTo(p.Command[1:], text)...)
	for _, entry := range brief.Env {
		p.addBriefVariable(entry, origin.Text)
	}
	var folders []string
	for _, file := range brief.Files {
		target := file.Path
		if rest, inHome := strings.CutPrefix(target, "~"); inHome {
			// In a folder of their own, the files leave no mount points in the sandbox home.
			target = p.Layout.Home.Target + rest
			if dir := filepath.Dir(target); !hostpath.WithinAny(folders, dir) {
				if err := p.Layout.MakeRoom(target); err != nil {
					return hint.Default(err, "do without the brief, by --no-brief")
				}
				p.Layout.Add(origin, mounts.Mount{Kind: mounts.KindTmpfs, Target: dir})
				folders = append(folders, dir)
			}
		}
		p.Layout.Add(origin, mounts.File(target, strings.ReplaceAll(file.Content, "{text}", text)))
	}
	return nil
}

// addBriefVariable never replaces a value of the user's.
func (p *planner) addBriefVariable(entry, origin string) {
	name, value, _ := strings.Cut(entry, "=")
	alone := strings.TrimLeft(value, ":,")
	switch own := p.Env.Find(name); {
	case own == nil || own.Value == "":
		p.Env.set(Variable{Name: name, Value: alone, Origin: origin, Plain: true})
	case alone != value:
		own.Value += value
	default:
		p.note(hint.Errorf("%s is not told about its box, since you set %s yourself", p.Profile.Name, name).
			Hint("add %s to its instructions, and --no-brief to silence this", guest.Readme))
	}
}

func (p *Plan) boxID() string { return cmp.Or(p.BoxID, "ID") }

// AllowCommand returns the line with which the user widens this box.
func (p *Plan) AllowCommand(arguments string) string {
	return strings.TrimSpace("nsbox allow --box " + p.boxID() + p.optionToFindState() + " " + arguments)
}
