package follow

import (
	"bytes"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/nsbox/nsbox/mounts"
	"github.com/nsbox/nsbox/session/internal/hostpath"
	"github.com/nsbox/nsbox/session/internal/safefs"
)

const (
	becauseCredential = "it seems to hold a credential"
	becauseData       = "it is data, and no program or instructions"
)

// locate returns the place of an absolute path, or of one that starts from the home.
func (s *search) locate(path string) (place, bool) {
	for _, home := range []string{"~", "$HOME", "${HOME}", "{env:HOME}"} {
		if rest, ok := strings.CutPrefix(path, home); ok && (rest == "" || rest[0] == '/') {
			return place{s.Home, s.BoxHome}.join(rest), true
		}
	}
	return place{filepath.Clean(path), filepath.Clean(path)}, filepath.IsAbs(path)
}

func (s *search) exists(path string) bool {
	if s.lookups++; s.lookups > maxLookups {
		return false
	}
	_, err := s.resolver.Resolve(path)
	return !safefs.Missing(err)
}

// glob returns the places that exist for a path, which may hold a *.
func (s *search) glob(pattern place) (list []place) {
	if s.exists(pattern.host) {
		return []place{pattern}
	}
	if s.lookups > maxLookups {
		return nil
	}
	for _, m := range hostpath.Glob(pattern.host, pattern.box) {
		list = append(list, place{m[0], m[1]})
	}
	return list
}

func (s *search) offLimits(path string, found hostpath.Path) bool {
	private := slices.ContainsFunc(s.Private, func(dir string) bool { return hostpath.Overlap(dir, found.Real) })
	return private || s.resolver.OffLimits(s.Home, found.Real) || s.resolver.OffLimits(s.Home, path)
}

func (n *Need) refuse(why, option string) { n.Real, n.Refused, n.Option = "", why, option }

// look applies the rules that hold for every path. It is not ok if the host has
// nothing there, or the box has its own.
func (s *search) look(from source, at place) (need Need, found hostpath.Path, ok bool) {
	boxHasOwn := at.host == "/" || at.host == "/tmp" || hostpath.WithinAny([]string{"/dev", "/proc", "/sys"}, at.host) && !hostpath.Within(s.Home, at.host)
	if boxHasOwn || !s.exists(at.host) {
		return need, found, false
	}
	found, err := s.resolver.Resolve(at.host)
	if _, unreachable := errors.AsType[*fs.PathError](err); unreachable {
		return need, found, false
	}
	need = Need{By: from.host, Path: at.host, Target: at.box, Real: found.Real}
	ownProse := isProse(found.Real) && hostpath.Within(from.confined, found.Real)
	switch {
	case err != nil:
		need.refuse(err.Error(), "")
	case s.offLimits(at.host, found):
		need.refuse("it is, or holds, a place for credentials, sockets or nsbox's state", "")
	case from.hostile:
		need.refuse("a box can write those settings", "--ro")
	case from.confined != "" && !ownProse:
		need.refuse("a clone or an earlier box may have written that", "--ro")
	case from.clone != "" && !hostpath.Within(from.clone, found.Real):
		need.refuse("it leads out of a clone", "--ro")
	case found.Mode&fs.ModeIrregular != 0:
		need.refuse("it is neither a file nor a folder", "--ro")
	case found.Mode.IsDir() && (s.resolver.HoldsWritable(found.Real) || filepath.Dir(found.Real) == "/"):
		need.refuse(becauseData, "--ro")
	}
	return need, found, true
}

// data names a path to the user, and shows nothing.
func (s *search) data(from source, at place, option string) {
	if need, found, ok := s.look(from, at); ok {
		if !found.Mode.IsDir() && option == "--rw" {
			option = "--ro"
		}
		if need.Refused == "" {
			need.refuse(becauseData, option)
		}
		s.add(need)
	}
}

// file brings a file, or a folder with what the links in it lead to.
func (s *search) file(from source, at place) {
	need, found, ok := s.look(from, at)
	switch {
	case !ok:
		return
	case need.Refused != "":
	case !found.Mode.IsDir() && isCode(found):
		s.script(command{source: from}, at)
		return
	case !found.Mode.IsDir():
		need.unread, need.Real = need.Real, "" // see [Need.Judge]
	}
	s.add(need)
	if need.Refused == "" && found.Mode.IsDir() && !hostpath.WithinAny(s.Writable, found.Real) && s.first("list", found.Real) {
		entries, _ := os.ReadDir(found.Real) // the box cannot list it either
		if hostpath.IsClone(entries) {
			from.clone = found.Real
		}
		for _, e := range entries {
			if e.Type() == fs.ModeSymlink {
				s.file(from, at.join(e.Name()))
			}
		}
	}
}

// Judge reads a named file, and then sets Real or Refused. It is a step of its own
// because the box often has the file anyway, and a bundle of certificates is large.
func (n *Need) Judge() {
	if n.unread == "" {
		return
	}
	n.Real, n.unread = n.unread, ""
	if isSecret(n.Real) {
		n.refuse(becauseCredential, "--ro")
	}
}

func hasExtension(path, list string) bool {
	return filepath.Ext(path) != "" && strings.Contains(list, filepath.Ext(path)+" ")
}

func isProse(path string) bool { return hasExtension(path, ".md .mdc .markdown ") }

func isConfig(path string) bool {
	return hasExtension(path, ".json .jsonc .toml .yaml .yml .ini .conf .cfg ")
}

// isReadable reports whether a command may take its settings or its text from such a file.
func isReadable(path string) bool {
	return isConfig(path) || isProse(path) || hasExtension(path, ".txt ")
}

func isSource(path string) bool {
	return hasExtension(path, ".sh .bash .zsh .fish .py .js .mjs .cjs .ts .mts .rb .pl .pm .php .lua .jar .jq .awk .nu ")
}

func isCode(found hostpath.Path) bool {
	return found.Mode.IsRegular() && (isSource(found.Real) || found.Mode&0o111 != 0 && !isConfig(found.Real) && !isProse(found.Real))
}

// isSecret judges a file that is read and not run. Code, prose and lists of
// ignored files speak of tokens without holding any, so the words in a file
// count only if its name suggests settings or secrets.
func isSecret(real string) bool {
	name := strings.ToLower(filepath.Base(real))
	named := func(word string) bool { return strings.Contains(name, word) }
	switch {
	case isProse(real):
		return false
	case isConfig(real) && slices.ContainsFunc([]string{"secret", "credential", "password"}, named):
		return true // its members may be named after services
	case isConfig(real), strings.HasSuffix(name, "rc"):
		return holdsCredential(real)
	case slices.ContainsFunc([]string{"env", "secret", "token", "credential", "key", "pass"}, named):
		return !isSource(real) || holdsCredential(real) // a bare token has no word to go by
	}
	file, _ := safefs.ReadFile(safefs.Cwd, real, maxSmall) // no key is larger
	return holdsPrivateKey(file.Data)
}

func holdsPrivateKey(data []byte) bool { return bytes.Contains(data, []byte("PRIVATE KEY-----")) }

// holdsCredential is also true of a file that cannot be read.
func holdsCredential(real string) bool {
	file, err := safefs.ReadFile(safefs.Cwd, real, maxSmall)
	return err != nil || holdsPrivateKey(file.Data) || mounts.HoldsCredential(string(file.Data))
}
