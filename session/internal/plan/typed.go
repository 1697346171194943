package plan

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
)

// grantTyped treats a path that the user gave to a flag of the agent as one given
// to --ro or --rw.
func (p *planner) grantTyped() error {
	if p.typedGranted {
		return nil // a second layer would come after nsbox's own flags, and overrule them
	}
	p.typedGranted = true
	layer := &config.Layer{Settings: config.Settings{}, Dir: p.Cwd}
	for i, name := range slices.Concat(p.Profile.WriteFlags, p.Profile.ReadFlags) {
		option := config.RW
		if i >= len(p.Profile.WriteFlags) {
			option = config.RO
		}
		for _, path := range p.typedPaths(name) {
			found, err := p.resolver.Resolve(path)
			switch {
			case !filepath.IsAbs(path) || hostpath.Within("/dev", path) || hostpath.Within(p.Project.Path, found.Real):
			case hostpath.Within(p.Project.Path, path) && err == nil:
				p.typedInVain = append(p.typedInVain, typed{name, option.Name, found.Real, "a box could have made the link to it"})
			case err != nil && option == config.RW:
				p.differ(false, hint.Errorf("%q (%s) does not exist, so what the agent writes there stays in the box", path, name).Hint("create it first"))
			case err != nil:
			case p.resolver.OffLimits(p.Real(p.Home), found.Real):
				p.typedInVain = append(p.typedInVain, typed{name, option.Name, path, "it is, or holds, a place for credentials or sockets"})
			case option == config.RO && p.givenWritable(layer, found.Real):
			default:
				if err := layer.Set(option.Name, path, "the agent's "+name); err != nil {
					return err
				}
			}
		}
	}
	if len(layer.Settings) > 0 {
		p.Layers = slices.Insert(p.Layers, len(p.Layers)-1, layer) // nsbox's own flags stay last
	}
	return nil
}

// typed is a path that a flag of the agent names, and the option that would grant it.
type typed struct{ flag, option, path, why string }

// givenWritable keeps a flag that only reads from making a writable path read-only.
func (p *planner) givenWritable(own *config.Layer, real string) bool {
	for _, l := range append(slices.Clip(p.Layers), own) {
		for _, text := range config.RW.In(l) {
			if list, err := p.hostMount(l, config.RW, text); err == nil && list != nil && hostpath.Within(list[0].Target, real) {
				return true
			}
		}
	}
	return false
}

func (p *planner) flagValues(flag string) []string {
	if !p.Request.Agent {
		return nil
	}
	return p.Profile.FlagValues(p.Request.Args, flag)
}

// typedPaths returns the absolute paths that the user gave to a flag of the agent.
func (p *planner) typedPaths(flag string) (paths []string) {
	for _, value := range p.flagValues(flag) {
		list := []string{value}
		if _, err := os.Lstat(p.typedPath(value)); err != nil {
			list = strings.Split(value, ",")
		}
		for _, item := range list {
			paths = append(paths, p.typedPath(item))
		}
	}
	return paths
}

func (p *planner) typedPath(text string) string {
	path, _ := p.Absolute(text, p.Cwd) // a value that is no path names nothing
	return filepath.Clean(path)
}
