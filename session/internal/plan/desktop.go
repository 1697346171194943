package plan

import (
	"fmt"
	"path/filepath"
	"strconv"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/nsbox"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/editor"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/keys"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// demand returns the failure of an option that was a flag. One from a config
// cannot be met in every terminal, so the box starts without it, and says so.
func (p *planner) demand(isFlag bool, err error) error {
	if isFlag {
		return err
	}
	p.note(hint.Of(err))
	return nil
}

// isFlag reports whether the command line turns a switch on.
func (p *planner) isFlag(option *config.Option[bool]) bool {
	for _, l := range p.Layers {
		if l.Flags && !l.Grants && option.Last(config.Layers{l}).Value {
			return true
		}
	}
	return false
}

func (p *planner) planClipboard() (err error) {
	choice := config.Clipboard.Last(p.Layers)
	if !choice.Value || p.Call.NoProject {
		return nil
	}
	if !p.found.settled {
		if p.found.clipboard, err = keys.FindClipboard(p.Outside()); err != nil {
			return p.demand(p.isFlag(config.Clipboard), fmt.Errorf("clipboard (%s): %w", choice.Origin, err))
		}
	}
	if p.Clipboard = p.found.clipboard; p.Clipboard == nil {
		return nil
	}
	p.rule("clipboard", p.Clipboard, choice.Origin)
	p.Layout.Add(layout.By(choice.Origin),
		mounts.Symlink(guest.Program, guest.ClipboardDir+"/xclip"), mounts.Symlink(guest.Program, guest.ClipboardDir+"/wl-paste"))
	if path := p.Env.Find("PATH"); path != nil {
		path.Value = guest.ClipboardDir + ":" + path.Value
	}
	// Gemini CLI looks for an image only in a session of a known type.
	p.Env.set(Variable{Name: "XDG_SESSION_TYPE", Value: "x11", Origin: choice.Origin, Plain: true})
	return nil
}

// planEditor gives the agent the way to one window of the user's editor.
func (p *planner) planEditor() (err error) {
	choice := config.IDE.Last(p.Layers)
	if !choice.Value || p.Call.NoProject || p.Profile.IDE.Locks == "" && !p.isFlag(config.IDE) {
		return nil
	}
	if !p.found.settled {
		if p.found.window, err = p.findWindow(); err != nil {
			return p.demand(p.isFlag(config.IDE), fmt.Errorf("ide (%s): %w", choice.Origin, err))
		}
	}
	window := p.found.window
	if window == nil {
		return nil
	}
	port := strconv.Itoa(window.Port)
	p.rule("ide", "the window at port "+port, choice.Origin)
	if name := p.Profile.IDE.PortVariable; name != "" {
		p.Env.set(Variable{Name: name, Value: port, Origin: choice.Origin, Plain: true})
	}
	if n := &p.Spec.Network; n.Mode.Relayed() {
		n.HostPorts = append(n.HostPorts, window.Port)
	}
	p.Editor = window
	return nil
}

func (p *planner) findWindow() (*editor.Window, error) {
	ide := p.Profile.IDE
	switch {
	case ide.Locks == "":
		return nil, hint.Errorf("the profile %s has no link to an editor", p.Profile.Name).Hint("claude has one; for your own agent, set ide.locks")
	case p.Spec.Network.Mode == nsbox.NetNone:
		return nil, hint.Errorf("it needs a network").Hint("add --net public")
	}
	dir := p.Profile.HostPath(p.Host.Getenv, ide.Locks)
	if dir == "" {
		dir = filepath.Join(p.Home, ide.Locks)
	}
	// A forged lock would open any port of the host.
	place, err := p.resolver.Resolve(dir)
	if err == nil && (place.Loose != "" || p.resolver.Writable(place.Real) != "") {
		return nil, hint.Errorf("a box can write the editor's locks in %q", dir).Hint("leave out the option that makes them writable")
	}
	port, _ := strconv.Atoi(p.Host.Getenv(ide.PortVariable)) // only the editor's own terminals have it
	if window := editor.Find(p.Real(dir), p.Cwd, p.Project.Path, port); window != nil {
		return window, nil
	}
	return nil, hint.Errorf("no editor window has %q open, by the locks in %q", p.Project.Path, dir).
		Hint("open the project in an editor that has the agent's extension")
}

// addEditorLock shows a copy of the window's lock, in a folder of its own. That
// covers the other windows' locks, even where the user has mounted them.
func (p *planner) addEditorLock() error {
	if p.Editor == nil {
		return nil
	}
	dir := filepath.Join(p.Layout.Home.Target, p.Profile.IDE.Locks)
	if err := p.Layout.MakeRoom(dir); err != nil {
		return err
	}
	p.Layout.Add(layout.By(config.IDE.Last(p.Layers).Origin),
		mounts.Mount{Kind: mounts.KindTmpfs, Target: dir}, mounts.File(dir+"/"+p.Editor.Name, p.Editor.Lock))
	return nil
}
