package plan

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// findWritable lists what the box can write before any other path is followed:
// a link in one of these places may be an earlier box's.
func (p *planner) findWritable() error {
	if p.Project.Path != "" {
		p.addWritable(p.Project.Path)
	}
	for _, l := range p.Layers {
		for _, text := range config.RW.In(l) {
			list, err := p.hostMount(l, config.RW, text)
			if err != nil {
				return err
			}
			if list != nil {
				p.addWritable(list[0].Source)
			}
		}
	}
	return nil
}

func (p *planner) addWritable(real string) {
	p.Writable = append(p.Writable, real)
	p.resolver.AddWritable(real)
}

// addPaths adds --ro and --rw. Within a layer, read-only wins a tie.
func (p *planner) addPaths() (readOnly []string, err error) {
	p.closeSockets()
	for _, l := range p.Layers {
		writable := config.RW.In(l)
		for i, text := range slices.Concat(writable, config.RO.In(l)) {
			option := config.RW
			if i >= len(writable) {
				option = config.RO
			}
			list, err := p.hostMount(l, option, text)
			if err != nil {
				return nil, err
			}
			if list == nil {
				continue
			}
			if source := list[0].Source; hostpath.WithinAny(p.private, source) {
				return nil, hint.Errorf("%q (%s) is part of nsbox's state, which no box may see", source, option.Origin(l)).Hint("copy out what the box needs")
			}
			p.Layout.Add(layout.By(option.Origin(l)), list...)
			p.openIfSocket(list[0])
			if option == config.RO {
				readOnly = append(readOnly, list[0].Target)
			}
		}
	}
	return readOnly, nil
}

// hostMount turns PATH or SRC:DST into a bind, followed by the links that make
// PATH lead to it. It returns nothing for an optional path that is missing.
func (p *planner) hostMount(l *config.Layer, option *config.Option[string], text string) ([]mounts.Mount, error) {
	text, optional := cutOptional(text, l.Dir)
	whole, err := p.Absolute(text, l.Dir)
	if err != nil {
		return nil, err
	}
	source, target := whole, ""
	if at := strings.LastIndexByte(text, ':'); at > 0 {
		if _, err := os.Lstat(whole); err != nil { // a name may have a colon in it
			if source, err = p.Absolute(text[:at], l.Dir); err != nil {
				return nil, err
			}
			target = text[at+1:]
			if rest, ok := strings.CutPrefix(target, "~/"); ok {
				target = p.BoxHome + "/" + rest
			}
			if !filepath.IsAbs(target) {
				return nil, hint.Errorf("%q (%s) is neither a path that exists, nor SRC:DST with an absolute DST", text, option.Origin(l)).Hint("write it like data:/mnt/data")
			}
		}
	}
	found, err := p.resolverFor(l).Resolve(source)
	if _, planted := errors.AsType[*hostpath.EscapeError](err); planted {
		return nil, err
	} else if optional && errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, hint.Errorf("cannot mount %q (%s): %s", filepath.Clean(source), option.Origin(l), cause(err).Error()).
			Hint("check the path, or leave it out; if it may be missing, write %s", strconv.Quote("?"+text))
	}
	m := mounts.Mount{Source: found.Real, Target: found.Real, Writable: option == config.RW, NoFollow: true, Devices: hostpath.Within("/dev", found.Real)}
	if target != "" {
		m.Target, found.Links = filepath.Clean(target), nil
	}
	if m.Target == "/" || m.Source == "/" {
		return nil, hint.Errorf("cannot mount the root folder (%s), which holds the sockets in /run", option.Origin(l)).Hint("name the folders that the box needs")
	}
	return append([]mounts.Mount{m}, found.Links...), nil
}

// cutOptional takes off the ? that marks a path as optional, unless dir has a file of that very name.
func cutOptional(text, dir string) (path string, optional bool) {
	path, optional = strings.CutPrefix(text, "?")
	if !optional || path == "" {
		return text, false
	}
	name, _, _ := strings.Cut(text, ":")
	if _, err := os.Lstat(dir + "/" + name); err == nil {
		return text, false
	}
	return path, true
}
