package plan

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/mounts/hint"
	"github.com/nsbox/nsbox/session/internal/config"
	"github.com/nsbox/nsbox/session/internal/guest"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/layout"
)

// namedPath is a host path that --ro or --rw shows.
type namedPath struct {
	mounts.Mount
	links  []mounts.Mount // these make the user's spelling lead to it in the box too
	origin string
}

// resolvePaths returns each --ro and --rw. Within a layer read-only comes last, and so wins a tie.
func resolvePaths(in *Inputs, s *site) (list []*namedPath, err error) {
	for _, l := range in.Layers {
		for _, option := range []*config.Option[string]{config.RW, config.RO} {
			for _, text := range option.In(l) {
				switch named, err := resolvePath(in, s.home.path, l, option, text); {
				case err != nil:
					return nil, err
				case named == nil:
				case hostpath.WithinAny(s.private, named.Source):
					return nil, hint.Errorf("%q (%s) is part of nsbox's state, which no box may see", named.Source, named.origin).Hint("copy out what the box needs")
				default:
					list = append(list, named)
				}
			}
		}
	}
	return list, nil
}

// addPaths shows the paths, and returns where the box may connect to the host's Unix sockets: to nsbox's own, and to
// one that the user has named. Those in a folder stay closed, since a program that listens on one has all of the user's rights.
func addPaths(l *layout.Layout, paths []*namedPath) (sockets []string) {
	sockets = []string{guest.Dir}
	for _, named := range paths {
		l.Add(layout.By(named.origin), named.Mount)
		l.Add(layout.By(named.origin), named.links...)
		if info, err := os.Lstat(named.Source); err == nil && info.Mode().Type() == fs.ModeSocket {
			sockets = append(sockets, named.Target)
		}
	}
	return sockets
}

// resolvePath reads PATH or SRC:DST. It returns nil for an optional path that is missing.
func resolvePath(in *Inputs, boxHome string, l *config.Layer, option *config.Option[string], text string) (*namedPath, error) {
	origin := option.Origin(l)
	text, optional := cutOptional(text, l.Dir)
	source, err := in.Absolute(text, l.Dir)
	if err != nil {
		return nil, err
	}
	target := ""
	if at := strings.LastIndexByte(text, ':'); at > 0 {
		if _, err := os.Lstat(source); err != nil { // a name may have a colon in it
			if source, err = in.Absolute(text[:at], l.Dir); err != nil {
				return nil, err
			}
			target = text[at+1:]
			if rest, ok := strings.CutPrefix(target, "~/"); ok {
				target = boxHome + "/" + rest
			}
			if !filepath.IsAbs(target) {
				return nil, hint.Errorf("%q (%s) is neither a path that exists, nor SRC:DST with an absolute DST", text, origin).Hint("write it like data:/mnt/data")
			}
		}
	}
	found, err := in.resolverFor(l, in.Project.Path).Resolve(source)
	switch {
	case escapes(err):
		return nil, err
	case optional && errors.Is(err, fs.ErrNotExist):
		return nil, nil
	case err != nil:
		return nil, hint.Errorf("cannot mount %q (%s): %s", filepath.Clean(source), origin, cause(err).Error()).
			Hint("check the path, or leave it out; if it may be missing, write %q", "?"+text)
	}
	m := mounts.Mount{Source: found.Real, Target: found.Real, Writable: option == config.RW, NoFollow: true, Devices: hostpath.Within("/dev", found.Real)}
	if target != "" {
		m.Target, found.Links = filepath.Clean(target), nil
	}
	if m.Target == "/" || m.Source == "/" {
		return nil, hint.Errorf("cannot mount the root folder (%s), which holds the sockets in /run", origin).Hint("name the folders that the box needs")
	}
	return &namedPath{m, found.Links, origin}, nil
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

// ungranted is a path in a flag of the agent that nsbox does not show, and what to say if nothing else shows it.
type ungranted struct {
	path    string
	message hint.Message
}

// withTypedPaths returns the layers with one more, which treats a path that the user gave to a flag of
// the agent as one given to --ro or --rw.
func withTypedPaths(in *Inputs) (layers config.Layers, left []ungranted, err error) {
	typed := &config.Layer{Settings: config.Settings{}, Dir: in.Cwd}
	layers = slices.Insert(slices.Clone(in.Layers), len(in.Layers)-1, typed) // nsbox's own flags stay last, and win
	for i, flag := range slices.Concat(in.Profile.WriteFlags, in.Profile.ReadFlags) {
		option := config.RW
		if i >= len(in.Profile.WriteFlags) {
			option = config.RO
		}
		leaveOut := func(path, why string) {
			left = append(left, ungranted{path, hint.Errorf("%q (%s) stays out of the box: %s", path, flag, why).
				Hint("if you mean it, add --%s %s", option.Name, hostpath.Quote(path))})
		}
		for _, given := range typedPaths(in, flag) {
			found, err := in.resolver.Resolve(given)
			switch {
			case !filepath.IsAbs(given) || hostpath.Within("/dev", given) || hostpath.Within(in.Project.Path, found.Real):
			case hostpath.Within(in.Project.Path, given) && err == nil:
				leaveOut(found.Real, "a box could have made the link to it")
			case err != nil && option == config.RW:
				left = append(left, ungranted{given, hint.Errorf("%q (%s) does not exist, so what the agent writes there stays in the box", given, flag).Hint("create it first")})
			case err != nil:
			case in.resolver.OffLimits(in.Real(in.Home), found.Real):
				leaveOut(given, "it is, or holds, a place for credentials or sockets")
			case option == config.RO && makeWritable(in, layers, found.Real): // a flag that only reads must not make it read-only
			default:
				if err := typed.Set(option.Name, given, "the agent's "+flag); err != nil {
					return nil, nil, err
				}
			}
		}
	}
	return layers, left, nil
}

// makeWritable reports whether the layers have a --rw that covers a real path.
func makeWritable(in *Inputs, layers config.Layers, real string) bool {
	for l, text := range each(layers, config.RW) {
		if named, _ := resolvePath(in, in.Home, l, config.RW, text); named != nil && hostpath.Within(named.Target, real) {
			return true
		}
	}
	return false
}

// typedPaths returns the absolute paths that the user gave to a flag of the agent. A value may list several, with commas.
func typedPaths(in *Inputs, flag string) (paths []string) {
	absolute := func(text string) string {
		text, _ = in.Absolute(text, in.Cwd) // a value that is no path names nothing
		return filepath.Clean(text)
	}
	for _, value := range in.Request.flagValues(in.Profile, flag) {
		list := []string{value}
		if _, err := os.Lstat(absolute(value)); err != nil {
			list = strings.Split(value, ",")
		}
		for _, item := range list {
			paths = append(paths, absolute(item))
		}
	}
	return paths
}
